/* Rows that are numbered so that they can be put back in their order, or in its reverse. No row can
 * come between two with neighbouring numbers, so a run of those is sorted as one entry. */
#pragma once

#include "filters/pipeline.h"
#include "index/sort/sorter.h"

/* Adds a slot with each row's present number. Its cells are binary, and must get no heading. */
int numbered_add(struct pipeline *rows, uint32_t *slot, struct error *err);

/* The entries for a batch, from the numbers in its `slot` and a record for each selected row. */
int numbered_pack(struct batch *batch, uint32_t slot, bool descends, const struct text *records,
                  struct sort_entry **entries, uint32_t *count, struct error *err);
/* Replaces the payloads of such entries with the records that they hold. */
int numbered_unpack(struct arena *arena, const char ***payloads, uint32_t *count,
                    struct error *err);
