#include "filters/group/total.h"

#include <math.h>

#include "base/util.h"

typedef unsigned __int128 wide;

enum { DEVIATION_DIGITS = 15 };

const int64_t SHORT_POWERS[SHORT_DIGITS + 1] = {
    (int64_t)1e0,  (int64_t)1e1,  (int64_t)1e2,  (int64_t)1e3,  (int64_t)1e4,
    (int64_t)1e5,  (int64_t)1e6,  (int64_t)1e7,  (int64_t)1e8,  (int64_t)1e9,
    (int64_t)1e10, (int64_t)1e11, (int64_t)1e12, (int64_t)1e13, (int64_t)1e14,
    (int64_t)1e15, (int64_t)1e16, (int64_t)1e17, (int64_t)1e18};

static struct big big_of(__int128 units, uint64_t scale)
{
    struct big big = {{(uint64_t)units, (uint64_t)((wide)units >> 64)}, scale};
    for (int i = 2; units < 0 && i < BIG_LIMBS; i++)
        big.limbs[i] = UINT64_MAX;
    return big;
}

static void big_times(struct big *big, uint64_t factor)
{
    wide carry = 0;
    for (int i = 0; i < BIG_LIMBS; i++, carry >>= 64)
        big->limbs[i] = (uint64_t)(carry += (wide)big->limbs[i] * factor);
}

/* Moves to a scale that is no smaller. */
static void big_widen(struct big *big, uint64_t scale)
{
    for (uint64_t step; big->scale < scale; big->scale += step) {
        step = MIN(scale - big->scale, SHORT_DIGITS);
        big_times(big, (uint64_t)SHORT_POWERS[step]);
    }
}

static void big_add(struct big *big, struct big other)
{
    big_widen(big, other.scale);
    big_widen(&other, big->scale);
    wide carry = 0;
    for (int i = 0; i < BIG_LIMBS; i++, carry >>= 64)
        big->limbs[i] = (uint64_t)(carry += (wide)big->limbs[i] + other.limbs[i]);
}

static void big_negate(struct big *big)
{
    wide carry = 1;
    for (int i = 0; i < BIG_LIMBS; i++, carry >>= 64)
        big->limbs[i] = (uint64_t)(carry += ~big->limbs[i]);
}

/* Says whether there was a minus. */
static bool big_drop_sign(struct big *big)
{
    bool minus = big->limbs[BIG_LIMBS - 1] >> 63;
    if (minus)
        big_negate(big);
    return minus;
}

static struct big big_square(struct big big)
{
    struct big square = {.scale = 2 * big.scale};
    big_drop_sign(&big);
    for (int i = 0; i < BIG_LIMBS; i++) {
        wide carry = 0;
        for (int j = 0; big.limbs[i] && i + j < BIG_LIMBS; j++, carry >>= 64) {
            carry += (wide)big.limbs[i] * big.limbs[j] + square.limbs[i + j];
            square.limbs[i + j] = (uint64_t)carry;
        }
    }
    return square;
}

/* These two are for one with no sign. The remainder is dropped. */
static void big_divide(struct big *big, uint64_t divisor)
{
    wide rest = 0;
    for (int i = BIG_LIMBS; i--; rest %= divisor) {
        rest = rest << 64 | big->limbs[i];
        big->limbs[i] = (uint64_t)(rest / divisor);
    }
}

static bool big_narrow(const struct big *big, __int128 *units)
{
    for (int i = 2; i < BIG_LIMBS; i++)
        if (big->limbs[i])
            return false;
    wide size = (wide)big->limbs[1] << 64 | big->limbs[0];
    *units = (__int128)size;
    return size < (wide)SHORT_POWERS[18] * (wide)SHORT_POWERS[18] * 100;
}

static struct big big_of_total(const struct total *total)
{
    struct big big = big_of(total->units, total->scale);
    if (total->rest)
        big_add(&big, *(const struct big *)total->rest);
    return big;
}

static void add_big(struct total *total, struct big big, struct heap *heap)
{
    if (total->rest)
        big_add(total->rest, big);
    else if ((total->rest = heap_alloc(heap, sizeof big)))
        *(struct big *)total->rest = big;
}

static bool shift_left(__int128 *units, uint32_t digits)
{
    for (uint32_t step; digits && *units; digits -= step) {
        step = MIN(digits, SHORT_DIGITS);
        if (__builtin_mul_overflow(*units, SHORT_POWERS[step], units))
            return false;
    }
    return true;
}

static inline void add_units(struct total *total, __int128 units, uint32_t scale, struct heap *heap)
{
    uint32_t had = (uint32_t)total->scale, common = MAX(had, scale);
    __int128 sum = total->units, addend = units;
    if (shift_left(&sum, common - had) && shift_left(&addend, common - scale) &&
        !__builtin_add_overflow(sum, addend, &sum)) {
        total->units = sum;
        total->scale = (uint8_t)common;
    } else {
        add_big(total, big_of(units, scale), heap);
    }
}

void total_add(struct total *total, const struct number *number, struct heap *heap)
{
    add_units(total, number->units, (uint32_t)number->scale, heap);
    total->count++;
}

void total_add_square(struct total *total, const struct number *number, struct heap *heap)
{
    int64_t units = (int64_t)number->units;
    if (units == number->units)
        add_units(total, (__int128)units * units, 2 * (uint32_t)number->scale, heap);
    else
        add_big(total, big_square(big_of(number->units, (uint64_t)number->scale)), heap);
}

void total_merge(struct total *total, const struct total *other, struct heap *heap)
{
    __int128 sum;
    if (total->scale == other->scale && !__builtin_add_overflow(total->units, other->units, &sum))
        total->units = sum;
    else
        add_units(total, other->units, (uint32_t)other->scale, heap);
    if (other->rest)
        add_big(total, *(const struct big *)other->rest, heap);
    total->count += other->count;
}

bool total_sum(const struct total *total, struct number *sum)
{
    if (!total->rest && total->units == (int64_t)total->units) {
        *sum = (struct number){.units = total->units, .scale = (int32_t)total->scale};
        return true;
    }
    struct big big = big_of_total(total);
    bool minus = big_drop_sign(&big);
    *sum = (struct number){.scale = (int32_t)big.scale};
    if (!big_narrow(&big, &sum->units))
        return false;
    sum->units = minus ? -sum->units : sum->units;
    return true;
}

bool total_mean(const struct total *total, struct number *mean)
{
    struct number divisor = number_of((int64_t)total->count);
    if (total_sum(total, mean))
        return number_divide(mean, &divisor, mean);
    /* The quotient has over 20 digits, so those that are dropped cannot change its rounding. */
    struct big big = big_of_total(total);
    bool minus = big_drop_sign(&big);
    *mean = (struct number){.scale = (int32_t)big.scale};
    for (big_divide(&big, total->count); !big_narrow(&big, &mean->units); mean->scale -= 9)
        big_divide(&big, (uint64_t)SHORT_POWERS[9]);
    divisor = number_of(minus ? -1 : 1);
    return number_divide(mean, &divisor, mean);
}

bool total_deviation(const struct total *total, const struct total *squares,
                     struct number *deviation)
{
    /* n Σx² − (Σx)² is exact, so nothing is lost when the two nearly cancel. */
    struct big spread = big_of_total(squares), square = big_square(big_of_total(total));
    big_times(&spread, total->count);
    big_negate(&square);
    big_add(&spread, square);
    long double root = 0, count = total->count;
    for (int i = BIG_LIMBS; i--;)
        root = root * 0x1p64L + spread.limbs[i];
    root = sqrtl(root / (count * (count - 1)));

    *deviation = (struct number){.scale = (int32_t)spread.scale / 2};
    if (root > 0) {
        int shift = DEVIATION_DIGITS - 1 - (int)floorl(log10l(root));
        deviation->units = llroundl(root * powl(10, shift));
        deviation->scale += shift;
    }
    struct number one = number_of(1); /* as a quotient, it has no trailing zeros */
    return number_divide(deviation, &one, deviation);
}
