#include "base/big.h"

#include "base/limits.h"
#include "base/util.h"

typedef unsigned __int128 wide;

const int64_t SHORT_POWERS[SHORT_DIGITS + 1] = {
    (int64_t)1e0,  (int64_t)1e1,  (int64_t)1e2,  (int64_t)1e3,  (int64_t)1e4,
    (int64_t)1e5,  (int64_t)1e6,  (int64_t)1e7,  (int64_t)1e8,  (int64_t)1e9,
    (int64_t)1e10, (int64_t)1e11, (int64_t)1e12, (int64_t)1e13, (int64_t)1e14,
    (int64_t)1e15, (int64_t)1e16, (int64_t)1e17, (int64_t)1e18};

struct big big_of(__int128 units, uint64_t scale)
{
    struct big big = {{(uint64_t)units, (uint64_t)((wide)units >> 64)}, scale};
    for (int i = 2; units < 0 && i < BIG_LIMBS; i++)
        big.limbs[i] = UINT64_MAX;
    return big;
}

void big_times(struct big *big, uint64_t factor)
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

void big_add(struct big *big, struct big other)
{
    big_widen(big, other.scale);
    big_widen(&other, big->scale);
    wide carry = 0;
    for (int i = 0; i < BIG_LIMBS; i++, carry >>= 64)
        big->limbs[i] = (uint64_t)(carry += (wide)big->limbs[i] + other.limbs[i]);
}

void big_negate(struct big *big)
{
    wide carry = 1;
    for (int i = 0; i < BIG_LIMBS; i++, carry >>= 64)
        big->limbs[i] = (uint64_t)(carry += ~big->limbs[i]);
}

bool big_drop_sign(struct big *big)
{
    bool minus = big->limbs[BIG_LIMBS - 1] >> 63;
    if (minus)
        big_negate(big);
    return minus;
}

struct big big_product(struct big a, struct big b)
{
    struct big product = {.scale = a.scale + b.scale};
    bool minus = big_drop_sign(&a) != big_drop_sign(&b);
    for (int i = 0; i < BIG_LIMBS; i++) {
        wide carry = 0;
        for (int j = 0; a.limbs[i] && i + j < BIG_LIMBS; j++, carry >>= 64) {
            carry += (wide)a.limbs[i] * b.limbs[j] + product.limbs[i + j];
            product.limbs[i + j] = (uint64_t)carry;
        }
    }
    if (minus)
        big_negate(&product);
    return product;
}

static int limbs_used(const struct big *big)
{
    int count = BIG_LIMBS;
    while (count && !big->limbs[count - 1])
        count--;
    return count;
}

uint64_t big_divide(struct big *big, uint64_t divisor)
{
    wide rest = 0;
    for (int i = limbs_used(big); i--; rest %= divisor) {
        rest = rest << 64 | big->limbs[i];
        big->limbs[i] = (uint64_t)(rest / divisor);
    }
    return (uint64_t)rest;
}

bool big_narrow(const struct big *big, __int128 *units)
{
    wide size = (wide)big->limbs[1] << 64 | big->limbs[0];
    *units = (__int128)size;
    return limbs_used(big) <= 2 && size < (wide)SHORT_POWERS[18] * (wide)SHORT_POWERS[18] * 100;
}

/* How many digits must go at the least, for one with no sign. */
static uint64_t excess_digits(const struct big *big)
{
    int used = limbs_used(big);
    int bits = used ? 64 * used - __builtin_clzll(big->limbs[used - 1]) : 1;
    int64_t digits = ((bits - 1) * 1233 >> 12) + 1;
    return (uint64_t)MAX(1, MAX(digits - MAX_DIGITS, (int64_t)big->scale - NUMBER_MAX_PLACES));
}

bool big_round(struct big big, struct number *number)
{
    bool minus = big_drop_sign(&big), goes_up = false;
    __int128 units;
    while (!big_narrow(&big, &units) || big.scale > NUMBER_MAX_PLACES) {
        uint64_t excess = excess_digits(&big), step = MIN(excess, SHORT_DIGITS);
        if (excess > big.scale)
            return false;
        goes_up =
            big_divide(&big, (uint64_t)SHORT_POWERS[step]) >= (uint64_t)SHORT_POWERS[step] / 2;
        big.scale -= limbs_used(&big) || goes_up ? step : excess;
    }
    if (goes_up) /* which may carry into one digit too many */
        return big_round(big_of(minus ? -units - 1 : units + 1, big.scale), number);
    *number = (struct number){.units = minus ? -units : units, .scale = (int32_t)big.scale};
    return true;
}
