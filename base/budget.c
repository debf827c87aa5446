#include "base/budget.h"

static bool take(struct budget *budget, const struct budget *asked, uint64_t bytes)
{
    const struct budget *whole = asked->whole ? asked->whole : asked;
    const uint64_t most = budget->limit - budget->reserve;
    if (bytes > most)
        return false;
    for (;;) {
        unsigned long long used = budget->used;
        if (used + bytes <= most) {
            if (atomic_compare_exchange_weak(&budget->used, &used, used + bytes))
                return true;
        } else if (!whole->reclaim || !whole->reclaim(whole->context, asked)) {
            return false;
        }
    }
}

bool budget_take(struct budget *budget, uint64_t bytes)
{
    if (!take(budget, budget, bytes))
        return false;
    if (!budget->whole || take(budget->whole, budget, bytes))
        return true;
    budget->used -= bytes;
    return false;
}

void budget_force(struct budget *budget, uint64_t bytes)
{
    budget->used += bytes;
    if (budget->whole)
        budget->whole->used += bytes;
}

void budget_give(struct budget *budget, uint64_t bytes)
{
    budget->used -= bytes;
    if (budget->whole)
        budget->whole->used -= bytes;
}
