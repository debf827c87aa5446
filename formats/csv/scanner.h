/* What the files of the scanner share, and what its tests need to try each kernel. */
#pragma once

#include "formats/csv/grid.h"
#include "formats/csv/kernel.h"

struct row_head {
    uint32_t first; /* how many fields the rows before it have */
    uint32_t start; /* in the source */
};

/* What a cell runs up to. */
enum cell_stop { STOP_SEPARATOR, STOP_LINE_END, STOP_NO_MORE, STOP_UNCLOSED, STOP_STRAY_TEXT };

struct cell_span {
    enum cell_stop stop;
    bool is_quoted;   /* its first and last bytes are no part of its value */
    bool has_escapes; /* backslashes to take out */
    size_t start;
    size_t end;  /* past the cell and its closing quote */
    size_t next; /* past its separator or line end; at the text, if that is stray */
};

/* The exact reading of the cell that begins at `at`, with no repair. */
struct cell_span walk_cell(struct text block, size_t at, const struct csv_dialect *dialect);
/* The unquoted cell from `start` to the first separator or line end from `at` on. */
struct cell_span walk_plain_cell(struct text block, size_t start, size_t at, char separator);
/* Passes quickly over some cells from `at` on that hold no quote or escape, and adds them to
 * `*count`. The last of them is not empty, and a separator follows it. Gives the offset past that.
 */
size_t pass_plain_cells(struct text block, size_t at, const struct csv_dialect *dialect,
                        uint32_t *count);
/* The quoted cell from `start`, if the quote before `end` closes it. */
struct cell_span close_cell(struct text block, size_t start, size_t end, char separator);
/* Writes a cell's value, which is no longer than its span. Gives the end of it. */
char *cell_value(struct text block, struct cell_span cell, const struct csv_dialect *dialect,
                 char *out);
/* Where a cell begins, given the offset past the separator before it. */
size_t cell_start(struct text block, size_t at, const struct csv_dialect *dialect);
/* Whether a well-formed row, without its line end, is one to skip. */
bool row_is_blank(struct text row, const struct csv_dialect *dialect);
/* The offset of the first such byte from `at` on, or the length. */
size_t find_line_end(struct text block, size_t at);
size_t find_quote_or_escape(struct text block, size_t at, const struct csv_dialect *dialect);
size_t count_bytes(struct text block, size_t from, size_t to, char byte);

enum { MOST_REPAIRS = 32 };

struct repair {
    size_t start, end;
    bool is_quoted;
};

/* The reading of one row. */
struct row_walk {
    struct cell_span last; /* its last cell, or the one with a malformed quote */
    uint32_t width;        /* up to and with that cell */
    uint32_t bare;         /* the separators at its end with nothing after them */
    bool is_comment;       /* then it has no cells, and `last` is its line */
    bool is_unsettled;     /* more text after the block could change all this */
    uint32_t repair_count;
    /* The rest is the walk's own. */
    struct text block;
    const struct csv_dialect *dialect;
    size_t start, at;
    bool skips_spaces, takes_escapes; /* where that puts a separator within a cell */
    bool met_spaces, met_escapes;     /* it did */
    uint32_t taken, repairs_taken;
    struct repair repairs[MOST_REPAIRS];
};

/* Settles how the row that begins at `at` is read, repairs included. If the dialect has no
 * `fields`, each malformed cell gets the shortest repair. */
void row_begin(struct row_walk *row, struct text block, size_t at,
               const struct csv_dialect *dialect);
/* Gives its cells in turn, up to and with `row->last`. False after that. */
bool row_next(struct row_walk *row, struct cell_span *cell);
/* Leaves out some of the next cells, which hold no quote or escape. */
void row_pass_plain_cells(struct row_walk *row);
/* Whether the line that begins at `at` starts as only a comment does. */
bool line_looks_like_comment(struct text block, size_t at, char separator);

static inline bool cell_is_broken(struct cell_span cell)
{
    return cell.stop == STOP_UNCLOSED || cell.stop == STOP_STRAY_TEXT;
}

/* A row's width without the separators that may end each line. */
static inline uint32_t row_fields(const struct row_walk *row)
{
    return row->width - (row->bare < row->dialect->trailing ? row->bare : row->dialect->trailing);
}

/* Whether a row that is not broken is a comment, or blank. */
bool row_is_skipped(const struct row_walk *row);

/* These two are EIO with `grid->hint` and `*fault_line` set, if quotes are malformed or in doubt.
 * The first is for each row that was walked, and the second for a grid that has been split. */
int check_row(struct grid *grid, const struct row_walk *row, uint32_t *fault_line,
              struct error *err);
int check_swallowed_rows(struct grid *grid, uint32_t *fault_line, struct error *err);

/* Makes `grid->text` a regular copy of the source, and sets `heads` and the counts of rows. If the
 * block does not lend itself to that, `heads` is left NULL. */
int rewrite_block(struct grid *grid, struct arena *arena, uint32_t *fault_line, struct error *err);
/* Splits any source, a cell at a time. */
int split_irregular(struct grid *grid, struct arena *arena, uint32_t *fault_line,
                    struct error *err);
/* Where a row begins in the source. */
size_t grid_row_start(const struct grid *grid, uint32_t row);

size_t csv_whole_rows_with(const struct kernel *kernel, const char *data, size_t len,
                           const struct csv_dialect *dialect);
int grid_split_with(const struct kernel *kernel, struct grid *grid, struct arena *arena,
                    struct text block, const struct csv_dialect *dialect, uint32_t shape,
                    uint32_t *fault_line, struct error *err);

static inline bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* The offset past the line end that follows `at`. */
static inline size_t past_line_end(struct text text, size_t at)
{
    return walk_plain_cell(text, at, at, '\n').next;
}

/* Whether the line at `at` starts with the mark that the policy gives for comments. */
static inline bool has_comment_mark(struct text text, size_t at, const struct csv_dialect *dialect)
{
    size_t len = *dialect->comment ? strnlen(dialect->comment, sizeof dialect->comment) : 0;
    return len && text.len - at >= len && !memcmp(text.data + at, dialect->comment, len);
}

/* 0 if there is none. */
static inline char dialect_quote(const struct csv_dialect *dialect)
{
    return (char)(dialect->is_unquoted ? 0 : dialect->quote ? dialect->quote : '"');
}

static inline bool is_quote_at(struct text block, size_t at, const struct csv_dialect *dialect)
{
    return at < block.len && !dialect->is_unquoted && block.data[at] == dialect_quote(dialect);
}

/* Whether a row of this many cells has the table's width, with or without trailing separators. */
static inline bool is_table_width(size_t width, const struct csv_dialect *dialect)
{
    return width >= dialect->fields && width - dialect->fields <= dialect->trailing;
}

static inline struct syntax dialect_syntax(const struct csv_dialect *dialect)
{
    return (struct syntax){dialect->separator, dialect_quote(dialect), dialect->comment[0],
                           dialect->has_backslashes};
}

/* How many entries of `ends` each row of a regular grid has. */
static inline size_t grid_stride(const struct grid *grid)
{
    return (size_t)grid->dialect.fields + grid->dialect.trailing;
}

/* Where a row of a regular grid begins, given the span from the end before it to an end within it.
 * The first is at the CR of a CRLF, so an LF may be left to pass. */
static inline uint32_t past_lf(const char *text, uint32_t start, uint32_t end)
{
    return start + ((text[start] == '\n') & (start < end));
}

/* A row of a regular grid, without its line end. */
static inline struct text grid_row_text(const struct grid *grid, uint32_t row)
{
    const uint32_t *before = grid->ends + row * grid_stride(grid) - 1;
    uint32_t end = before[grid_stride(grid)];
    uint32_t start = past_lf(grid->text, *before + 1, end);
    return (struct text){grid->text + start, end - start};
}

/* Spares most rows the exact test. An empty field takes three bytes at most: `"",`. */
static inline bool may_be_blank(struct text row, size_t fields)
{
    return (uint8_t)row.data[0] <= ' ' || row.len < 3 * fields;
}
