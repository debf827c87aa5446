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
/* Sets a row's first cells, and a bit of `*quoted` for each that was. Gives how many. */
uint32_t outline_cells(struct text text, const struct outline *row,
                       const struct csv_dialect *dialect, struct text *cells, uint32_t most,
                       uint64_t *quoted);
/* Whether a table of that dialect would skip the row. */
bool outline_is_comment(struct text text, const struct outline *row,
                        const struct csv_dialect *dialect);
/* How many of the columns that the policy names are cells of this row. */
size_t outline_known_names(const struct outlines *outlines, const struct outline *row,
                           const struct table_spec *spec);

/* The offset past the line end that follows `at`. */
size_t past_line_end(struct text text, size_t at);

static inline bool outline_is_spaced(const struct outline *row)
{
    return row->spaced && !row->tight;
}

/* Whether a row has the header's columns, separators at the end aside. */
static inline bool outline_agrees(const struct outline *row, const struct outline *header)
{
    return !row->is_broken && row->width >= header->reach && row->reach <= header->width;
}
