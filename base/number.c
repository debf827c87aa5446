/* Comparison, arithmetic and the plain form of exact decimals. */
#include "base/number.h"

#include <math.h>
#include <stdlib.h>

#include "base/big.h"
#include "base/cursor.h"
#include "base/limits.h"
#include "base/util.h"

typedef unsigned __int128 wide;

enum { QUOTIENT_DIGITS = 15 };

static wide power_of_ten(int64_t exponent)
{
    static const wide large[] = {1, 10000000000U, (wide)10000000000U * 10000000000U,
                                 (wide)10000000000U * 10000000000U * 10000000000U};
    return large[(uint64_t)exponent / 10] * (uint64_t)SHORT_POWERS[(uint64_t)exponent % 10];
}

static wide size_of(__int128 units)
{
    return units < 0 ? -(wide)units : (wide)units;
}

static __int128 with_sign(wide size, bool minus)
{
    return minus ? -(__int128)size : (__int128)size;
}

/* Zero has none. */
static int digits_in(wide size)
{
    uint64_t high = (uint64_t)(size >> 64);
    int bits = high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)size | 1);
    int guess = bits * 1233 >> 12;
    return guess + (size >= power_of_ten(guess));
}

static int next_tail_digit(struct text *tail)
{
    while (tail->len) {
        char byte = *cursor_skip(tail, 1).data;
        if (ascii_digit(byte))
            return byte - '0';
    }
    return 0;
}

/* Without their signs. Neither is zero. */
static int compare_sizes(const struct number *a, const struct number *b)
{
    wide x = size_of(a->units);
    wide y = size_of(b->units);
    int x_digits = digits_in(x);
    int y_digits = digits_in(y);
    if (x_digits - a->scale != y_digits - b->scale)
        return x_digits - a->scale < y_digits - b->scale ? -1 : 1;
    x *= power_of_ten(MAX_DIGITS - x_digits);
    y *= power_of_ten(MAX_DIGITS - y_digits);
    int order = (x > y) - (x < y);
    struct text x_tail = {a->tail, a->tail_len};
    struct text y_tail = {b->tail, b->tail_len};
    while (!order && (x_tail.len || y_tail.len))
        order = next_tail_digit(&x_tail) - next_tail_digit(&y_tail);
    return order;
}

static bool is_small(const struct number *number)
{
    return number->units == (int64_t)number->units && !number->tail_len;
}

int number_compare(const struct number *a, const struct number *b)
{
    if ((a->scale == b->scale && !a->tail_len && !b->tail_len) || !a->units || !b->units ||
        (a->units < 0) != (b->units < 0))
        return (a->units > b->units) - (a->units < b->units);
    const int64_t shift = (int64_t)a->scale - b->scale;
    if (is_small(a) && is_small(b) && llabs(shift) <= SHORT_DIGITS) {
        __int128 x = a->units * (__int128)power_of_ten(MAX(-shift, 0));
        __int128 y = b->units * (__int128)power_of_ten(MAX(shift, 0));
        return (x > y) - (x < y);
    }
    return a->units < 0 ? compare_sizes(b, a) : compare_sizes(a, b);
}

double number_estimate(const struct number *number)
{
    int32_t exponent = MAX(-700, MIN(-number->scale, 600));
    int32_t half = exponent / 2; /* two steps keep each power within a double */
    double estimate = (double)number->units * pow(10, half) * pow(10, exponent - half);
    return MAX(-1e300, MIN(estimate, 1e300));
}

int64_t number_units_at(const struct number *number, uint32_t scale, bool *exact)
{
    bool minus = number->units < 0;
    wide size = size_of(number->units);
    int64_t shift = (int64_t)scale - number->scale;
    *exact = !size;
    if (!size)
        return 0;
    if (digits_in(size) + shift > SHORT_DIGITS)
        return (int64_t)with_sign(2 * power_of_ten(SHORT_DIGITS), minus);
    wide divisor = power_of_ten(MAX(0, MIN(-shift, MAX_DIGITS)));
    size *= power_of_ten(MAX(shift, 0));
    *exact = size % divisor == 0 && !number->tail_len;
    return (int64_t)with_sign(size / divisor + (minus && !*exact), minus);
}

/* Moves to a scale that is no smaller. */
static bool widen(struct number *number, int64_t scale)
{
    int64_t shift = scale - number->scale;
    if (shift && number->units) {
        if (digits_in(size_of(number->units)) + shift > MAX_DIGITS)
            return false;
        number->units *= (__int128)power_of_ten(shift);
    }
    number->scale = (int32_t)scale;
    return true;
}

/* Gives a number that has a plain form, if there is one. */
static bool settle(__int128 units, int64_t scale, struct number *result)
{
    if (!units)
        scale = MAX(0, MIN(scale, NUMBER_MAX_PLACES));
    if (scale > NUMBER_MAX_PLACES || scale < -MAX_DIGITS ||
        size_of(units) >= power_of_ten(MAX_DIGITS))
        return false;
    struct number number = {.units = units, .scale = (int32_t)scale};
    if (scale < 0 && !widen(&number, 0))
        return false;
    *result = number;
    return true;
}

static bool align(struct number *a, struct number *b)
{
    int32_t scale = MAX(a->scale, b->scale);
    return !a->tail_len && !b->tail_len && widen(a, scale) && widen(b, scale);
}

static __attribute__((noinline)) bool add_long(const struct number *a, const struct number *b,
                                               struct number *result)
{
    struct number x, y;
    if (a->tail_len || b->tail_len || !settle(a->units, a->scale, &x) ||
        !settle(b->units, b->scale, &y))
        return false;
    struct big sum = big_of(x.units, (uint64_t)x.scale);
    big_add(&sum, big_of(y.units, (uint64_t)y.scale));
    return big_round(sum, result);
}

bool number_add(const struct number *a, const struct number *b, struct number *result)
{
    struct number x = *a;
    struct number y = *b;
    __int128 sum;
    return (align(&x, &y) && !__builtin_add_overflow(x.units, y.units, &sum) &&
            settle(sum, x.scale, result)) ||
           add_long(a, b, result);
}

/* Its units, with any tail rounded into them. */
static struct big big_units(const struct number *number)
{
    bool goes_up = next_tail_digit(&(struct text){number->tail, number->tail_len}) >= 5;
    return big_of(with_sign(size_of(number->units) + goes_up, number->units < 0), 0);
}

static __attribute__((noinline)) bool multiply_long(const struct number *a, const struct number *b,
                                                    struct number *result)
{
    int64_t scale = (int64_t)a->scale + b->scale;
    if (scale < 0 || (a->tail_len && a->scale < 0) || (b->tail_len && b->scale < 0))
        return false;
    struct big product = big_product(big_units(a), big_units(b));
    product.scale = (uint64_t)scale;
    return big_round(product, result);
}

bool number_multiply(const struct number *a, const struct number *b, struct number *result)
{
    __int128 product;
    return (!a->tail_len && !b->tail_len && !__builtin_mul_overflow(a->units, b->units, &product) &&
            settle(product, (int64_t)a->scale + b->scale, result)) ||
           multiply_long(a, b, result);
}

/* Drops at least one digit, with halves going up. */
static wide drop_digits(wide size, int64_t count)
{
    return count > MAX_DIGITS ? 0 : (size / power_of_ten(count - 1) + 5) / 10;
}

/* One step of long division. Gives how many digits it put after the quotient. */
static int extend_quotient(wide *quotient, wide *rest, wide divisor)
{
    int count = MIN(QUOTIENT_DIGITS + 1 - digits_in(*quotient), MAX_DIGITS - digits_in(divisor));
    if (count) {
        *rest *= power_of_ten(count);
        *quotient = *quotient * power_of_ten(count) + *rest / divisor;
        *rest %= divisor;
        return count;
    }
    /* Ten times the rest would overflow, so go by two and by five. */
    wide twice = *rest * 2;
    wide half = twice % divisor * 2;
    wide whole = half % divisor * 2 + twice % divisor;
    *quotient = *quotient * 10 + twice / divisor * 5 + half / divisor * 2 + whole / divisor;
    *rest = whole % divisor;
    return 1;
}

bool number_divide(const struct number *a, const struct number *b, struct number *result)
{
    if (a->tail_len || b->tail_len)
        return false;
    wide divisor = size_of(b->units);
    wide quotient = size_of(a->units) / divisor;
    wide rest = size_of(a->units) % divisor;
    int64_t scale = (int64_t)a->scale - b->scale;
    while (rest && digits_in(quotient) <= QUOTIENT_DIGITS)
        scale += extend_quotient(&quotient, &rest, divisor);
    int excess = MAX(0, digits_in(quotient) - QUOTIENT_DIGITS);
    uint64_t units = (uint64_t)(excess ? drop_digits(quotient, excess) : quotient);
    for (scale -= excess; units && units % 10 == 0; scale--)
        units /= 10;
    return settle(with_sign(units, (a->units < 0) != (b->units < 0)), units ? scale : 0, result);
}

bool number_remainder(const struct number *a, const struct number *b, struct number *result)
{
    struct number x = *a;
    struct number y = *b;
    return align(&x, &y) && y.units && settle(x.units % y.units, x.scale, result);
}

bool number_round(const struct number *number, int32_t places, struct number *result)
{
    if (number->scale <= places)
        return !number->tail_len && settle(number->units, number->scale, result);
    wide size = drop_digits(size_of(number->units), (int64_t)number->scale - places);
    return settle(with_sign(size, number->units < 0), places, result);
}

bool number_floor(const struct number *number, struct number *result)
{
    struct number nearest;
    if (!number_round(number, 0, &nearest))
        return false;
    return settle(nearest.units - (number_compare(&nearest, number) > 0), 0, result);
}

size_t number_format(const struct number *number, char out[NUMBER_TEXT_SIZE])
{
    struct number plain;
    if (number_is_infinite(number))
        return (size_t)(stpcpy(out, number->units < 0 ? "-inf" : "inf") - out);
    if (number->tail_len || !settle(number->units, number->scale, &plain))
        return 0;
    wide size = size_of(plain.units);
    int digits = MAX(digits_in(size), plain.scale + 1);
    size_t len = (size_t)digits + (plain.units < 0) + (plain.scale > 0);
    char *at = out + len;
    *at = '\0';
    out[0] = '-';
    for (int i = 0; i < digits; i++) {
        if (i && i == plain.scale)
            *--at = '.';
        wide tenth = size >> 64 ? size / 10 : (uint64_t)size / 10;
        *--at = (char)('0' + (int)(size - tenth * 10));
        size = tenth;
    }
    return len;
}

struct cell number_cell(const struct number *number, char room[NUMBER_TEXT_SIZE])
{
    uint32_t flags = CELL_BARE | (number_is_infinite(number) ? 0 : CELL_NUMBER);
    return (struct cell){room, (uint32_t)number_format(number, room),
                         flags | (uint32_t)number->unit << CELL_UNIT_SHIFT};
}
