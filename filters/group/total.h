/* Running totals. They are exact and cannot overflow, so the order of additions never shows; only
 * a result can have too many digits. */
#pragma once

#include "base/number.h"
#include "filters/group/heap.h"

/* Room for 2^56 squares of numbers that have a plain form, times their count. */
enum { BIG_LIMBS = 17 };

/* limbs / 10^scale, in two's complement, lowest first. */
struct big {
    uint64_t limbs[BIG_LIMBS];
    uint64_t scale;
};

/* units / 10^scale + rest. All zeros is the total of nothing. */
struct __attribute__((packed, aligned(8))) total {
    void *rest; /* a struct big, with what did not fit in `units`; nearly always NULL */
    __int128 units;
    uint64_t scale : 8, count : 56;
};

extern const int64_t SHORT_POWERS[SHORT_DIGITS + 1];

/* A number that is added must have a plain form. */
void total_add(struct total *total, const struct number *number, struct heap *heap);
void total_add_square(struct total *total, const struct number *number, struct heap *heap);
void total_merge(struct total *total, const struct total *other, struct heap *heap);

static inline void total_add_short(struct total *total, struct short_number number,
                                   struct heap *heap)
{
    if (!total->count) {
        *total = (struct total){.units = number.units, .scale = (uint8_t)number.scale, .count = 1};
        return;
    }
    uint32_t shift = (uint32_t)total->scale - number.scale;
    __int128 sum;
    if (shift > SHORT_DIGITS ||
        __builtin_add_overflow(total->units, (__int128)number.units * SHORT_POWERS[shift], &sum)) {
        total_add(total, &(struct number){.units = number.units, .scale = (int32_t)number.scale},
                  heap);
        return;
    }
    total->units = sum;
    total->count++;
}

/* Each is false if the result has too many digits. A mean needs one number, a deviation two. */
bool total_sum(const struct total *total, struct number *sum);
bool total_mean(const struct total *total, struct number *mean);
bool total_deviation(const struct total *total, const struct total *squares,
                     struct number *deviation);
