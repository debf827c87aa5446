/* How a table spells its numbers and dates. Each column's cells give clues, which only ever add
 * up, so the outcome does not depend on where in the file a clue lies. */
#pragma once

#include "base/batch.h"
#include "base/buf.h"
#include "formats/csv/layout.h"

/* A set of bits; those of several blocks are joined with `|`. The index stores them. */
typedef uint16_t clues;

/* Adds to what is `known` of a column. It ignores the cells' decimal and date flags, and skips
 * null cells. What is known may spare it work, but never changes the outcome. */
clues clues_of(const struct cell *cells, uint32_t count, clues known);

/* Whether a cell that starts with a letter can add nothing to them. */
bool clues_know_text(clues known);

/* Sets the decimal and date flags for the cells of each field. A column of whole numbers gets no
 * decimal flag. */
void spelling_settle(const struct layout *layout, const struct read_settings *read,
                     const clues *found, uint32_t *flags);

/* For the owner: a line, starting `FILE: `, for each thing that was settled from the cells, and for
 * each doubt, with the `read:` setting that would settle it. */
void spelling_describe(const struct layout *layout, const struct read_settings *read,
                       const clues *found, const char *file, struct buf *report);
