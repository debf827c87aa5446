/* `min_group`: a group is dropped unless enough subjects contribute to each of its aggregates. They
 * are counted by aggregates that have no name. */
#pragma once

#include "filters/aggregate/entry.h"
#include "filters/plan.h"

/* Adds those to a layout that has its own. */
int min_group_count(const struct plan *plan, struct pipeline *input, struct group_layout *layout,
                    struct error *err);
/* For the pipeline of the groups, whose last slots are the counts. */
int min_group_require(struct plan *plan, struct pipeline *groups, const struct group_layout *layout,
                      uint32_t first_count, struct error *err);
