/* The list of a long `in`, sorted so that a value is compared with only a few of its items. */
#pragma once

#include "expr/node.h"

struct choices {
    const struct node **others; /* the items that are not sorted; each must be compared */
    uint32_t other_count;
    struct choice_run *runs; /* the constants, a run for each way in which they compare */
    uint32_t run_count;
};

/* Gives a NODE_IN its choices, unless its list is short. */
int choices_prepare(struct arena *arena, struct node *node, struct error *err);
/* The items of one run that must be compared with `value`. The rest would add nothing to the
 * outcome. As a rule there is just one. */
const struct node *const *choices_near(const struct choices *choices, uint32_t run,
                                       struct workspace *space, struct value value,
                                       uint32_t *count);
