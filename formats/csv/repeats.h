/* Lines that hold a table's headings again, as where exports were joined with `cat`. */
#pragma once

#include "formats/csv/layout.h"

/* A table's headings, laid out for looking up cells. */
struct repeats {
    const struct layout *layout;
    struct text *names; /* by field; NULL with no header, or one column */
    uint32_t *fields;   /* open addressing: 1 + the first field that has a name, or 0 */
    uint32_t size;      /* of that */
    uint32_t distinct;  /* names that are not empty */
    bool has_figures;   /* some name starts as a number or a date does */
    bool is_guarded;    /* something in the table may be hidden */
    uint64_t lengths[UINT8_MAX + 1]; /* by first byte: a bit for each length, modulo 64 */
    struct starts starts;            /* of any cell that may be a heading */
};

int repeats_bind(struct repeats *repeats, struct arena *arena, const struct layout *layout,
                 bool is_guarded, struct error *err);

/* Takes such lines out of a batch that selects the whole grid; if there are any, `(*dropped)[row]`
 * says which. EIO, with `*fault_line` set, for a header that differs from the table's, since the
 * rows beneath it would be misread. `is_cut` says that the last row has no line end. */
int repeats_drop(const struct repeats *repeats, const struct grid *grid, bool is_cut,
                 struct batch *batch, const uint8_t **dropped, uint32_t *fault_line,
                 struct error *err);
