/* A bar on standard error, if that is a terminal. The work comes in steps, each of some bytes. */
#pragma once

#include <stdatomic.h>

#include "base/thread.h"

/* The caller sets the first two. */
struct progress {
    const atomic_ullong *counter; /* of bytes, within a step */
    uint64_t total;
    uint64_t done; /* in the earlier steps */
    const char *name;
    uint64_t size, counter_at_start;
    struct ticker drawer;
};

/* Nothing else is to be printed until the step ends. */
void progress_begin_step(struct progress *progress, const char *name, uint64_t size);
void progress_end_step(struct progress *progress);
