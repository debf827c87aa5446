/* Some rows of a file as cells, for judging which of them are headings, units, totals or data. Only
 * the first columns are kept. */
#pragma once

#include "formats/csv/outline.h"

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
