/* Roots, logarithms and powers. They are worked out in IEEE's 113 bits, far past the digits that
 * are kept, so that every machine gives the same. */
#include <tgmath.h>

#include "base/limits.h"
#include "base/number.h"
#include "base/util.h"

#if __HAVE_FLOAT128
typedef _Float128 real;
#else /* Clang, which only lints and fuzzes */
typedef long double real;
#endif

enum { KEPT_DIGITS = 15, ROOT_DIGITS = MAX_DIGITS / 2 };

/* value * 10^exponent */
static real shifted(real value, int64_t exponent)
{
    real factor = 1, square = 10;
    for (int64_t rest = exponent < 0 ? -exponent : exponent; rest; rest /= 2) {
        factor *= rest % 2 ? square : 1;
        square *= square;
    }
    return exponent < 0 ? value / factor : value * factor;
}

/* False if its exponent is out of range. */
static bool to_real(const struct number *number, real *value)
{
    *value = number->units ? shifted((real)number->units, -(int64_t)number->scale) : 0;
    return !number->units || isnormal(*value);
}

static struct number without_zeros(struct number number)
{
    for (; number.scale > 0 && number.units % 10 == 0; number.scale--)
        number.units /= 10;
    return number;
}

static bool from_real(real value, int digits, struct number *result)
{
    if (!(fabs(value) < 1e39))
        return false;
    int32_t scale = NUMBER_MAX_PLACES;
    if (fabs(value) > 1e-200)
        scale = MIN(scale, digits - 1 - (int32_t)floor(log10((long double)fabs(value))));
    struct number rounded = without_zeros(
        (struct number){.units = (__int128)round(shifted(value, scale)), .scale = scale});
    return number_round(&rounded, NUMBER_MAX_PLACES, result);
}

bool number_root(const struct number *number, struct number *result)
{
    struct number root, square;
    real value;
    if (!to_real(number, &value))
        return false;
    value = sqrt(value);
    if (!from_real(value, ROOT_DIGITS, &root) || !number_multiply(&root, &root, &square) ||
        number_compare(&square, number))
        return from_real(value, KEPT_DIGITS, result);
    *result = root;
    return true;
}

static bool is_near_one(real value)
{
    return fabs(value - 1) < 1e-6;
}

/* Near 1, all that matters is in digits which `value` may have lost. */
static real logarithm_of(const struct number *number, real value)
{
    struct number excess, minus_one = number_of(-1);
    real small;
    if (is_near_one(value) && number_add(number, &minus_one, &excess) && to_real(&excess, &small))
        return log1p(small);
    return log(value);
}

bool number_logarithm(const struct number *number, struct number *result)
{
    real value;
    return to_real(number, &value) && from_real(logarithm_of(number, value), KEPT_DIGITS, result);
}

/* False if it has no plain form. */
static bool power_exactly(const struct number *base, const struct number *exponent,
                          struct number *result)
{
    bool is_whole;
    int64_t count = number_units_at(exponent, 0, &is_whole);
    if (!is_whole || count < 0 || count > 4 * MAX_DIGITS || base->tail_len ||
        base->scale < -MAX_DIGITS || base->scale > NUMBER_MAX_PLACES)
        return false;
    struct number factor = without_zeros(*base), power = number_of(1);
    for (; count; count--, power.scale += factor.scale)
        if (__builtin_mul_overflow(power.units, factor.units, &power.units))
            return false;
    return number_round(&power, INT32_MAX, result);
}

bool number_power(const struct number *base, const struct number *exponent, struct number *result)
{
    real x, y;
    if (power_exactly(base, exponent, result))
        return true;
    return to_real(base, &x) && to_real(exponent, &y) &&
           from_real(is_near_one(x) ? exp(y * logarithm_of(base, x)) : pow(x, y), KEPT_DIGITS,
                     result);
}
