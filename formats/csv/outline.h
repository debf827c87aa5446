/* The top of a file as one separator would divide it: the outline of each row, without its cells.
 * It never fails on a bad quote, since the separator may be the wrong one, or the line a title. */
#pragma once

#include "formats/csv/grid.h"
#include "formats/spec.h"

#define SEPARATORS ",;\t|"

struct outline {
    uint32_t start, end;               /* with the line end */
    uint32_t width;                    /* in cells */
    uint32_t reach;                    /* the cells up to the last that holds a value */
    uint32_t bare;                     /* the separators at the end with nothing after them */
    uint32_t values, figures, years;   /* cells: not blank; a number or date; like 2024 */
    uint32_t spaced, tight;            /* separators before a space, and before unquoted text */
    uint32_t most_words;               /* in one cell */
    uint64_t figure_cells, word_cells; /* a bit for each of the first cells */
    bool is_broken; /* by a bad quote; then it is one line, and only has widths */
    bool is_unclosed, is_repaired;
    bool is_open;    /* it has no line end, so it may be half written */
    bool is_comment; /* it begins with # */
    bool has_key;    /* its first cell ends with a colon */
    bool after_gap;  /* a blank row comes before it */
};

struct outlines {
    struct text text;
    struct csv_dialect dialect; /* with no width */
    struct outline *rows;       /* all but the blank ones */
    size_t count;
};

struct outline outline_at(struct text text, size_t at, const struct csv_dialect *dialect);
/* With `is_cut`, the file goes on after the text, and a row that is not whole is left out. */
int outlines_read(struct outlines *outlines, struct arena *arena, struct text text, bool is_cut,
                  const struct csv_dialect *dialect, struct error *err);
/* Whether a table of that dialect would skip the row. */
bool outline_is_comment(struct text text, const struct outline *row,
                        const struct csv_dialect *dialect);
/* How many of the columns that the policy names are cells of this row. */
size_t outline_known_names(const struct outlines *outlines, const struct outline *row,
                           const struct table_spec *spec);

static inline bool outline_is_spaced(const struct outline *row)
{
    return row->spaced && !row->tight;
}

/* Whether a row has the header's columns, separators at the end aside. */
static inline bool outline_agrees(const struct outline *row, const struct outline *header)
{
    return !row->is_broken && row->width >= header->reach && row->reach <= header->width;
}

/* A sample is some rows of a file as cells, for judging which of them are headings, units, totals
 * or data. Only the first columns are kept. */
enum { SAMPLE_ROWS = 120, SAMPLE_COLUMNS = 64 };

/* What a cell looks like, in any spelling. Each is a bit, so that a column has a set of them. */
enum kind {
    KIND_NONE = 0, /* empty, or a word such as NA */
    KIND_WORD = 1 << 0,
    KIND_YEAR = 1 << 1,
    KIND_INTEGER = 1 << 2,
    KIND_DECIMAL = 1 << 3,
    KIND_TIME = 1 << 4,
    KIND_TRUTH = 1 << 5,
    KIND_NUMBER = KIND_YEAR | KIND_INTEGER | KIND_DECIMAL,
    KIND_FIGURE = KIND_NUMBER | KIND_TIME | KIND_TRUTH,
};

struct sample_row {
    struct outline outline;
    uint32_t count;
    struct text cells[SAMPLE_COLUMNS]; /* without quotes and outer spaces */
    uint8_t kinds[SAMPLE_COLUMNS];
    uint64_t words, figures, quoted; /* a bit for each cell */
};

/* A run of rows. */
struct sample {
    const struct sample_row *rows;
    size_t count;
};

/* `text` has PADDING. */
void sample_read_row(struct text text, const struct outline *outline,
                     const struct csv_dialect *dialect, struct sample_row *row);
/* False unless it is a number, with `comma` for its decimal mark. `*places` is how many it has. */
bool sample_number(struct text cell, bool comma, double *value, int *places);

static inline struct sample sample_after(struct sample sample, size_t row)
{
    return (struct sample){sample.rows + row + 1, sample.count - row - 1};
}

/* The kinds of a column's cells. */
unsigned sample_kinds(struct sample sample, uint32_t column);
/* A bit for each column that has figures, and no word. */
uint64_t sample_figure_columns(struct sample sample);

/* Whether a word of the cell is in a list, whose words are in lower case and parted by spaces. */
bool cell_has_word(struct text cell, const char *list);
/* Whether the row has a word that often heads a column. */
bool row_has_usual_heading(const struct sample_row *row);
/* Whether it has figures, and a label before them that calls them a total. */
bool row_says_total(const struct sample_row *row);
