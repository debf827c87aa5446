/* Sorting, for an operator that needs it along the way. */
#pragma once

#include "filters/plan.h"

struct sort_key {
    struct field field;
    bool descends;
};

/* From an item of a list such as `town,-total`. */
int sort_key_find(struct pipeline *pipeline, struct text item, struct sort_key *key,
                  struct error *err);
/* As sort_add(), but the order will not show. So no row takes its keys' labels, and the rows that a
 * later `where` drops are dropped first. */
int sort_as_a_means(struct plan *plan, const struct sort_key *keys, uint32_t count,
                    struct pipeline **pipeline, struct error *err);
/* Likewise, by the numbers that numbered_add() has put in the slot. */
int sort_by_number(struct plan *plan, uint32_t slot, bool descends, struct pipeline **pipeline,
                   struct error *err);
/* For a row of a pipeline that sort_as_a_means() made, whose keys are used: appends bytes that are
 * the same just where rows tie. */
void sort_add_tie_key(const struct pipeline *sorted, const struct batch *batch, uint32_t row,
                      struct buf *key);
