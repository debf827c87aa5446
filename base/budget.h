/* A limit on bytes, of memory or of disk, that many threads draw on. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct budget {
    uint64_t limit;
    atomic_ullong used;
    /* Optional. Frees something that is only cached, and says whether there was anything. It is
     * called from budget_take(), on any thread. */
    bool (*reclaim)(void *context);
    void *context;
};

/* False if the bytes are not to be had, even after reclaiming. */
bool budget_take(struct budget *budget, uint64_t bytes);
void budget_give(struct budget *budget, uint64_t bytes);
