/* `min_group`: a group is dropped unless enough subjects contribute to each of its aggregates. They
 * are counted by aggregates that have no name. */
#pragma once

#include "filters/group/entry.h"
#include "filters/plan.h"

/* Adds those to a layout that has its own. */
int quorum_count(const struct plan *plan, struct flow *input, struct layout *layout,
                 struct error *err);
/* For the flow of the groups, whose last slots are the counts. */
int quorum_require(struct plan *plan, struct flow *groups, const struct layout *layout,
                   uint32_t first_count, struct error *err);
