/* Running totals. They are exact and cannot overflow, so the order of additions never shows; only
 * a result can have too many digits. */
#pragma once

#include "base/big.h"
#include "filters/aggregate/heap.h"

/* What few totals need. */
struct rest {
    struct big big;         /* what did not fit in `units` */
    struct unit_span units; /* once there are two */
    bool has_infinity[2];   /* the second is the negative one */
};

/* units / 10^scale + rest. All zeros is the total of nothing. */
struct __attribute__((packed, aligned(8))) total {
    void *rest; /* a struct rest, or NULL */
    __int128 units;
    uint64_t scale : 8, unit : 8, count : 48;
};

void total_add_unit(struct total *total, unit_id unit, struct heap *heap);
/* A number that is added must have a plain form, or be infinite. */
void total_add(struct total *total, const struct number *number, struct heap *heap);
void total_add_times(struct total *total, const struct number *number, uint32_t times,
                     struct heap *heap);
void total_add_product(struct total *total, const struct number *a, const struct number *b,
                       struct heap *heap);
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

/* EINVAL if its numbers have two units. */
int total_check(const struct total *total, struct error *err);
/* 1 or -1 if it has an infinity of that sign, 0 with none, and TOTAL_UNDEFINED with both. */
enum { TOTAL_UNDEFINED = 2 };
int total_infinity(const struct total *total);

/* For a finite total. Each is false if the result has too many digits. A mean needs one number, a
 * deviation two. */
bool total_sum(const struct total *total, struct number *sum);
bool total_mean(const struct total *total, struct number *mean);
bool total_deviation(const struct total *total, const struct total *squares,
                     struct number *deviation);
/* Of two finite totals. False if either has no spread. */
bool total_correlation(const struct total totals[2], const struct total squares[2],
                       const struct total *products, struct number *correlation);
