/* A loop whose rounds are independent, on all cores. */
#pragma once

#include "base/pool.h"

typedef int each_body(void *context, uint64_t number, struct arena *scratch, struct error *err);

/* Calls `body` for 0 to `count` - 1, and stops at a failure. Each round is about a block of work.
 * `in_order` keeps them on this thread, one after another. */
int job_each(struct job *job, uint64_t count, bool in_order, each_body *body, void *context,
             struct error *err);
