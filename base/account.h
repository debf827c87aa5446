/* Memory that can be neither spilled nor made again, such as a join's keys and a process's state.
 *
 * Sorts, groups and results take what the budget has and spill the rest, so on a busy mount it may
 * have nothing left. An account then borrows beyond it, if no other is doing so, or else waits for
 * other jobs to finish. The one that borrows never waits, so those that do cannot hold each other
 * up. */
#pragma once

#include "base/pool.h"

/* All zeros but the first two is an empty one. It must not move, and is for one thread at a time.
 */
struct account {
    struct budget *budget;
    struct job *job; /* of the thread that charges, which holds a core */
    size_t used, drawn, borrowed;
};

/* False if the account is too large for the budget, or if open files keep the memory. What is
 * refused still counts as used, until it is refunded or the account is closed. */
bool account_charge(struct account *account, size_t bytes);
/* After a refusal: whether it was for the first of those reasons. */
bool account_is_too_large(const struct account *account);
void account_refund(struct account *account, size_t bytes);
void account_close(struct account *account);
