/* A limit on bytes, of memory or of disk, or on open files, that many threads draw on. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct budget {
    uint64_t limit;
    atomic_ullong used;
    /* Optional. Frees something that is only cached, and says whether there was anything. It is
     * called from budget_take(), on any thread, with the budget that was asked. */
    bool (*reclaim)(void *context, const struct budget *asked);
    void *context;
    /* For one user's share: it draws on `whole`, has the same limit, and leaves this much of it. */
    struct budget *whole;
    uint64_t reserve;
    atomic_bool has_lent; /* to an account; see base/account.h */
};

/* False if the bytes are not to be had, even after reclaiming. */
bool budget_take(struct budget *budget, uint64_t bytes);
/* For bytes that are held already, and bounded in some other way. It may pass the limit. */
void budget_force(struct budget *budget, uint64_t bytes);
void budget_give(struct budget *budget, uint64_t bytes);
