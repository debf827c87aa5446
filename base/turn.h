/* Lets numbered pieces of parallel work through one at a time, in order from 0. Every number must
 * come by, even one that has nothing to do. All zeros is ready for number 0. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/pool.h"

struct turn {
    atomic_uint next;
    atomic_uint sleepers;
};

/* The caller holds a core, and gives it up for a wait that is longer than JOB_GRACE. */
void turn_wait(struct turn *turn, uint64_t number, struct job *job);
void turn_pass(struct turn *turn);
