#include "base/budget.h"

bool budget_take(struct budget *budget, uint64_t bytes)
{
    if (bytes > budget->limit)
        return false;
    for (;;) {
        unsigned long long used = budget->used;
        if (used + bytes <= budget->limit) {
            if (atomic_compare_exchange_weak(&budget->used, &used, used + bytes))
                return true;
        } else if (!budget->reclaim || !budget->reclaim(budget->context)) {
            return false;
        }
    }
}

void budget_give(struct budget *budget, uint64_t bytes)
{
    budget->used -= bytes;
}
