/* Groups of a view that follows: each time bucket is handed over once later rows have closed it. */
#pragma once

#include "filters/aggregate/grouping.h"
#include "filters/plan.h"

/* The key that is a time bucket. */
struct timing {
    uint32_t slot;
    const struct expr *call; /* of bucket(); NULL if the cell is all that is known of the time */
    struct interval width;
};

struct time_buckets;

/* Ends the input with their stages. They live as long as the plan, and so must the layout. `slot`
 * is for the layout's last key. */
int time_buckets_add(struct plan *plan, struct pipeline *input, const struct group_layout *layout,
                     const struct timing *timing, struct time_buckets **buckets, uint32_t *slot,
                     struct error *err);
/* Runs the input until it waits, ends, or has closed buckets. With SUPPLY_READY, `closed` is a
 * finished grouping of those. The caller closes it, even if this fails. */
int time_buckets_next(struct time_buckets *buckets, struct job *job, struct grouping **closed,
                      enum supply *supply, struct error *err);
