/* A block of CSV, split into rows and fields.
 *
 * A regular block (every row ended and of the expected width, nothing to skip or repair) is split
 * in place by the vector scanner. Most others are first copied into a regular one, and the rest are
 * walked a cell at a time. All mean the same:
 *
 * - LF, CRLF and CR end a row. The last row needs no line end.
 * - A quote opens a cell only at its start; elsewhere in an unquoted cell it is an ordinary byte.
 *   Spaces and tabs are kept, except between a closing quote and the end of its cell, and spaces
 *   before a cell that is quoted within one line.
 * - Any other text after a closing quote, and a quote that is never closed, is malformed, unless
 *   the row can be repaired: see row.c.
 * - Lines of nothing but ASCII white space, and rows whose fields are all empty, are no rows. With
 *   `keep_quoted_empty`, such a row that has a `""` is one. Nor are comments rows. */
#pragma once

#include "base/batch.h"

struct csv_dialect {
    char separator; /* any byte but a quote, CR or LF */
    bool keep_quoted_empty;
    bool is_lines;  /* each line, even a blank one, is a row of one cell, and quotes mean nothing */
    bool is_spaced; /* a space after a separator is in no cell, nor are several before a quote */
    char quote;     /* 0 for the usual one */
    bool is_unquoted;     /* no byte is a quote */
    bool has_backslashes; /* a backslash escapes a quote, a separator or another backslash */
    bool is_escape_told;  /* by the policy, so backslashes are not suggested */
    bool is_quoting_told; /* by the policy, so no other reading of the quotes is suggested */
    bool is_guarded;      /* no reading is guessed that moves or drops a cell */
    bool finds_comments;  /* a line that plainly is one is no row */
    char comment[8];      /* a line that starts so is no row; "" for none */
    uint32_t fields;      /* expected in each row; 0 if that is not known */
    uint32_t trailing;    /* up to this many separators at the end of a row begin no field */
};

/* Another way to read the whole file, which would mend a block's fault. */
enum csv_hint { HINT_NONE, HINT_BACKSLASHES, HINT_NO_QUOTES, HINT_NEW_KEY };

struct grid {
    enum csv_hint hint;  /* set only when grid_split() fails */
    uint32_t comments;   /* lines that were skipped as such */
    uint32_t short_rows; /* with fewer fields than expected */
    uint32_t long_rows;  /* with more */
    uint32_t rows;
    uint32_t shape; /* 0 unless regular, or made so; to be passed back for the same bytes */
    /* The rest is the scanner's own. */
    struct csv_dialect dialect;
    const struct kernel *kernel;
    struct text source;
    const char *text; /* a regular block; else the cells, unquoted, a byte apart */
    uint32_t len;
    uint32_t lines;
    const uint32_t *ends;         /* where each field ends, row by row; ends[-1] + 1 is 0 */
    const struct row_head *heads; /* unless split in place: one for each row, and one more */
    char *undoubled;              /* room for cells with doubled quotes, at their own offsets */
    uint64_t size_with_commas;
};

/* The length of the whole rows at the start of `data`, which begins at a row: 0 if there is none.
 * A CR that is the last byte ends no row, since an LF may follow. If a quote is malformed, the
 * length covers it, so that grid_split() finds the fault. */
size_t csv_whole_rows(const char *data, size_t len, const struct csv_dialect *dialect);
/* For text that has no whole row, and after which nothing more will be read: the length of its
 * first row, if a repair ends that at a line end after all; else 0. */
size_t csv_repaired_row(struct text text, const struct csv_dialect *dialect);
/* Fails as grid_split() would for text whose first row has a malformed quote; else gives 0. */
int csv_check_first_row(struct text text, const struct csv_dialect *dialect, enum csv_hint *hint,
                        struct error *err);

/* `data` has PADDING, is left as it is, and must outlive the grid, as must `arena`. `shape` is 0,
 * or that of an earlier grid of the very same bytes, which saves checking them again. A malformed
 * or doubtful quote is EIO, with `*fault_line` set to where its cell begins, as grid_line() counts;
 * the message quotes nothing. */
int grid_split(struct grid *grid, struct arena *arena, const char *data, size_t len,
               const struct csv_dialect *dialect, uint32_t shape, uint32_t *fault_line,
               struct error *err);

/* How many fields a row had in the block. */
uint32_t grid_width(const struct grid *grid, uint32_t row);
/* Why a row may have the wrong width: it would be right with backslash escapes, which is EIO with
 * `*hint` set; or it looks like a comment, which is EIO too. Else 0. */
int grid_explain_width(const struct grid *grid, uint32_t row, enum csv_hint *hint,
                       struct error *err);
/* How many line ends of the block, quoted or not, come before a row; for `rows`, all of them. Not
 * fast, except for `rows`. Only for a grid that was split with shape 0. */
uint32_t grid_line(const struct grid *grid, uint32_t row);

/* Sets `cells[row]`, unquoted, for each of `rows`. A field past the end of its row is empty. Each
 * cell gets `flags`, and CELL_BARE where that is known at no cost. */
void grid_cells(const struct grid *grid, uint32_t field, const uint32_t *rows, uint32_t count,
                uint32_t flags, struct cell *cells);

/* A set of ways in which a cell may start: for each first byte, a bit for each second byte modulo
 * 32, which leaves out its letter case. Past the end of a cell, the second byte may be any. */
struct starts {
    uint32_t seconds[UINT8_MAX + 1];
};
/* For a regular grid, and far faster than taking the cells: lists the rows in which any of `width`
 * fields from `field` on starts in such a way, and perhaps some others. Gives how many. */
uint32_t grid_sift(const struct grid *grid, uint32_t field, uint32_t width,
                   const struct starts *starts, uint32_t *rows);

/* Whether each run of fields stands in the block just as it would be written with `separator`. */
bool grid_has_spans(const struct grid *grid, char separator);
/* If so: sets `cells[row]` to `width` fields from `field` on, as one CELL_SPAN. */
void grid_spans(const struct grid *grid, uint32_t field, uint32_t width, const uint32_t *rows,
                uint32_t count, struct cell *cells);

/* What most of a field's cells look like. Within each, the order of cells is known without reading
 * them. */
enum look {
    LOOK_NONE,
    LOOK_NUMBER, /* digits, perhaps with a mark; all have as many places, and not three */
    LOOK_DATE,   /* 2024-01-28: a day that every month has */
    LOOK_TIME,   /* such a day and 10:15:00; all have the same zone, and as many places */
    LOOK_WORD,   /* it starts with a letter; in the order of the first 16 bytes */
};
/* For a regular grid: lists, in no order, the rows with the least and the greatest cell of the
 * usual look, an empty cell if there is one, and all others that look otherwise. `rows` has room
 * for three more than all. With `sets`, it does so for each of them, and needs three more for each.
 */
struct row_sets {
    const uint8_t *of_row;
    uint32_t count; /* 0 for none */
};
enum look grid_extremes(const struct grid *grid, uint32_t field, struct row_sets sets,
                        uint32_t *rows, uint32_t *count);

/* The size of a regular grid when written with this separator and LF, and quoted only where it
 * must be (a row of one empty cell is `""`). Only for a grid that was split with shape 0.
 * Plain lines are always regular; none of them is quoted. */
uint64_t grid_written_size(const struct grid *grid, char separator);

uint32_t count_line_ends(const char *data, size_t len);
/* XXH3 of the bytes, with the processor's widest vectors; the same on every processor. */
uint64_t block_checksum(const char *data, size_t len);
/* The offset of the first byte that is not ASCII or is NUL; `len` if there is none. */
size_t ascii_prefix(const char *data, size_t len);
/* Whether it is all valid UTF-8, with no NUL. */
bool is_utf8(const char *data, size_t len);
