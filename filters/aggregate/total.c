#include "filters/aggregate/total.h"

#include <math.h>

#include "base/util.h"

enum { DEVIATION_DIGITS = 15 };

static struct big big_of_total(const struct total *total)
{
    struct big big = big_of(total->units, total->scale);
    if (total->rest)
        big_add(&big, ((const struct rest *)total->rest)->big);
    return big;
}

/* NULL if memory is out. */
static struct rest *rest_of(struct total *total, struct heap *heap)
{
    if (!total->rest && (total->rest = heap_alloc(heap, sizeof(struct rest))))
        memset(total->rest, 0, sizeof(struct rest));
    return total->rest;
}

static void add_big(struct total *total, struct big big, struct heap *heap)
{
    struct rest *rest = rest_of(total, heap);
    if (rest)
        big_add(&rest->big, big);
}

void total_add_unit(struct total *total, unit_id unit, struct heap *heap)
{
    struct rest *rest = units_clash(total->unit, unit) ? rest_of(total, heap) : NULL;
    if (rest) {
        unit_span_add(&rest->units, total->unit);
        unit_span_add(&rest->units, unit);
    }
    if (unit)
        total->unit = unit;
}

static void merge_rest(struct total *total, const struct rest *other, struct heap *heap)
{
    struct rest *rest = rest_of(total, heap);
    if (!rest)
        return;
    big_add(&rest->big, other->big);
    unit_span_merge(&rest->units, other->units);
    for (size_t i = 0; i < COUNT_OF(rest->has_infinity); i++)
        rest->has_infinity[i] |= other->has_infinity[i];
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
    if (!number_is_infinite(number))
        add_units(total, number->units, (uint32_t)number->scale, heap);
    else if (rest_of(total, heap))
        rest_of(total, heap)->has_infinity[number->units < 0] = true;
    if (number->unit)
        total_add_unit(total, number->unit, heap);
    total->count++;
}

static struct big square_of(struct big big)
{
    return big_product(big, big);
}

void total_add_square(struct total *total, const struct number *number, struct heap *heap)
{
    int64_t units = (int64_t)number->units;
    if (number_is_infinite(number))
        return;
    if (units == number->units)
        add_units(total, (__int128)units * units, 2 * (uint32_t)number->scale, heap);
    else
        add_big(total, square_of(big_of(number->units, (uint64_t)number->scale)), heap);
}

void total_merge(struct total *total, const struct total *other, struct heap *heap)
{
    __int128 sum;
    if (total->scale == other->scale && !__builtin_add_overflow(total->units, other->units, &sum))
        total->units = sum;
    else
        add_units(total, other->units, (uint32_t)other->scale, heap);
    if (other->rest)
        merge_rest(total, other->rest, heap);
    if (other->unit)
        total_add_unit(total, other->unit, heap);
    total->count += other->count;
}

int total_check(const struct total *total, struct error *err)
{
    const struct rest *rest = total->rest;
    return rest ? unit_span_check(rest->units, err) : 0;
}

int total_infinity(const struct total *total)
{
    const struct rest *rest = total->rest;
    if (!rest)
        return 0;
    return rest->has_infinity[0] && rest->has_infinity[1]
               ? TOTAL_UNDEFINED
               : rest->has_infinity[0] - rest->has_infinity[1];
}

bool total_sum(const struct total *total, struct number *sum)
{
    if (!total->rest && total->units == (int64_t)total->units) {
        *sum = (struct number){.units = total->units, .scale = (int32_t)total->scale};
        return true;
    }
    return big_round(big_of_total(total), sum);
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
    struct big spread = big_of_total(squares), square = square_of(big_of_total(total));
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
