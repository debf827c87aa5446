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

void total_add_times(struct total *total, const struct number *number, uint32_t times,
                     struct heap *heap)
{
    total_add(total, number, heap);
    if (times > 1)
        total_add_product(total, number, &(struct number){.units = times - 1}, heap);
    total->count += times - 1;
}

void total_add_product(struct total *total, const struct number *a, const struct number *b,
                       struct heap *heap)
{
    if (number_is_infinite(a) || number_is_infinite(b))
        return;
    if ((int64_t)a->units == a->units && (int64_t)b->units == b->units)
        add_units(total, (__int128)(int64_t)a->units * (int64_t)b->units,
                  (uint32_t)(a->scale + b->scale), heap);
    else
        add_big(
            total,
            big_product(big_of(a->units, (uint64_t)a->scale), big_of(b->units, (uint64_t)b->scale)),
            heap);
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

/* n Σxy − Σx Σy, in units of `*scale`. It is exact until the end, so nothing is lost when the two
 * nearly cancel. */
static long double spread_of(const struct total *x, const struct total *y,
                             const struct total *products, int32_t *scale)
{
    struct big spread = big_of_total(products),
               product = big_product(big_of_total(x), big_of_total(y));
    big_times(&spread, x->count);
    big_negate(&product);
    big_add(&spread, product);
    const bool minus = big_drop_sign(&spread);
    long double real = 0;
    for (int i = BIG_LIMBS; i--;)
        real = real * 0x1p64L + spread.limbs[i];
    *scale = (int32_t)spread.scale;
    return minus ? -real : real;
}

static bool round_real(long double real, int32_t scale, struct number *number)
{
    *number = (struct number){.scale = scale};
    if (real != 0) {
        int shift = DEVIATION_DIGITS - 1 - (int)floorl(log10l(fabsl(real)));
        number->units = llroundl(real * powl(10, shift));
        number->scale += shift;
    }
    struct number one = number_of(1); /* as a quotient, it has no trailing zeros */
    return number_divide(number, &one, number);
}

bool total_deviation(const struct total *total, const struct total *squares,
                     struct number *deviation)
{
    int32_t scale;
    const long double spread = spread_of(total, total, squares, &scale), count = total->count;
    return round_real(sqrtl(spread / (count * (count - 1))), scale / 2, deviation);
}

bool total_correlation(const struct total totals[2], const struct total squares[2],
                       const struct total *products, struct number *correlation)
{
    int32_t scales[3];
    const long double x = spread_of(&totals[0], &totals[0], &squares[0], &scales[0]);
    const long double y = spread_of(&totals[1], &totals[1], &squares[1], &scales[1]);
    const long double both = spread_of(&totals[0], &totals[1], products, &scales[2]);
    return x > 0 && y > 0 &&
           round_real(both / sqrtl(x * y), scales[2] - (scales[0] + scales[1]) / 2, correlation);
}
