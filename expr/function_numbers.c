/* Arithmetic, and the functions of numbers. */
#include <math.h>

#include "expr/function_kinds.h"

/* The result has been left in the first argument, if it fits. */
static struct value computed(struct workspace *space, bool fits, struct value *args, unit_id unit)
{
    args[0].number.unit = unit;
    return fits ? value_of_number(args[0].number) : value_too_many_digits(space);
}

static bool has_infinity(const struct value *args)
{
    return number_is_infinite(&args[0].number) || number_is_infinite(&args[1].number);
}

/* Beside an infinite number, only its sign matters. */
static double rough(const struct value *value)
{
    double sign = (value->number.units > 0) - (value->number.units < 0);
    return number_is_infinite(&value->number) ? sign * INFINITY : sign;
}

/* `result` is infinite, zero, or no number at all, which is null. */
static struct value value_of_rough(double result)
{
    if (isnan(result))
        return value_null();
    return value_of_number(isinf(result) ? number_infinite(result < 0) : number_of(0));
}

CALL(add)
{
    unit_id a = args[0].number.unit, b = args[1].number.unit;
    if (units_clash(a, b))
        return value_clash(space, &args[0], &args[1]);
    if (has_infinity(args))
        return value_of_rough(rough(&args[0]) + rough(&args[1]));
    return computed(space, number_add(&args[0].number, &args[1].number, &args[0].number), args,
                    a | b);
}

CALL(subtract)
{
    args[count - 1].number.units = -args[count - 1].number.units;
    return count == 1 ? value_of_number(args[0].number) : add(space, args, count);
}

/* A percentage in a product or a quotient is only a factor. */
static unit_id currency_of(const struct value *value)
{
    return value->number.unit == UNIT_PERCENT ? 0 : value->number.unit;
}

CALL(multiply)
{
    if (has_infinity(args))
        return value_of_rough(rough(&args[0]) * rough(&args[1]));
    unit_id a = currency_of(&args[0]), b = currency_of(&args[1]);
    return computed(space, number_multiply(&args[0].number, &args[1].number, &args[0].number), args,
                    a && b ? 0 : a | b);
}

CALL(divide)
{
    if (!args[1].number.units)
        return value_null();
    if (has_infinity(args))
        return value_of_rough(rough(&args[0]) / rough(&args[1]));
    unit_id unit = currency_of(&args[1]) ? 0 : currency_of(&args[0]);
    return computed(space, number_divide(&args[0].number, &args[1].number, &args[0].number), args,
                    unit);
}

CALL(mod)
{
    if (!args[1].number.units || number_is_infinite(&args[0].number))
        return value_null();
    unit_id unit = args[0].number.unit;
    return computed(space,
                    has_infinity(args) ||
                        number_remainder(&args[0].number, &args[1].number, &args[0].number),
                    args, unit);
}

CALL(absolute)
{
    return args[0].number.units < 0 ? subtract(space, args, 1) : value_of_number(args[0].number);
}

CALL(round_off)
{
    struct number *number = &args[0].number;
    unit_id unit = number->unit;
    int32_t places = count > 1 ? (int32_t)whole_in(&args[1]) : 0;
    return computed(space, number_is_infinite(number) || number_round(number, places, number), args,
                    unit);
}

CALL(round_down)
{
    struct number *number = &args[0].number;
    unit_id unit = number->unit;
    return computed(space, number_is_infinite(number) || number_floor(number, number), args, unit);
}

CALL(bare_number)
{
    return computed(space, true, args, 0);
}

CALL(round_up)
{
    args[0] = subtract(space, args, 1);
    args[0] = round_down(space, args, 1);
    return args[0].kind == VALUE_NUMBER ? subtract(space, args, 1) : args[0];
}

CALL(square_root)
{
    struct number *number = &args[0].number;
    if (number->units < 0)
        return value_null();
    return computed(space, number_is_infinite(number) || number_root(number, number), args, 0);
}

CALL(logarithm)
{
    struct number *number = &args[0].number;
    if (number->units <= 0)
        return value_null();
    return computed(space, number_is_infinite(number) || number_logarithm(number, number), args, 0);
}

static bool has_fraction(const struct number *number)
{
    struct number whole;
    return number->scale > 0 && number_floor(number, &whole) && number_compare(number, &whole);
}

/* Beside an infinite number, only a base's sign matters, and how its size compares with 1. */
static double rough_base(const struct value *base)
{
    struct number size = base->number, one = number_of(1);
    size.units = size.units < 0 ? -size.units : size.units;
    const int order = number_compare(&size, &one);
    return rough(base) * (order > 0 ? 2 : order < 0 ? 0.5 : 1);
}

/* Likewise an exponent's sign, and whether it is odd. */
static double rough_exponent(const struct value *exponent)
{
    struct number two = number_of(2), rest;
    const bool is_odd = !number_is_infinite(&exponent->number) &&
                        number_remainder(&exponent->number, &two, &rest) && rest.units;
    return rough(exponent) * (is_odd ? 1 : 2);
}

CALL(power)
{
    struct number *base = &args[0].number, *exponent = &args[1].number;
    if ((!base->units && exponent->units < 0) || (base->units < 0 && has_fraction(exponent)))
        return value_null();
    if (!has_infinity(args))
        return computed(space, number_power(base, exponent, base), args, 0);
    double limit = pow(rough_base(&args[0]), rough_exponent(&args[1]));
    return limit == 1 ? value_of_whole(1) : value_of_rough(limit);
}

const struct function NUMBER_FUNCTIONS[] = {
    {"+", "nn", add, 2, .kind = NODE_CALL},
    {"-", "nn", subtract, 1, .kind = NODE_CALL},
    {"*", "nn", multiply, 2, .kind = NODE_CALL},
    {"/", "nn", divide, 2, .kind = NODE_CALL},
    {"div", "nn", divide, 2, .kind = NODE_CALL},
    {"number", "n", bare_number, 1, .kind = NODE_CALL},
    {"abs", "n", absolute, 1, .kind = NODE_CALL},
    {"round", "ni", round_off, 1, .kind = NODE_CALL},
    {"floor", "n", round_down, 1, .kind = NODE_CALL},
    {"mod", "nn", mod, 2, .kind = NODE_CALL},
    {"ceil", "n", round_up, 1, .kind = NODE_CALL},
    {"sqrt", "n", square_root, 1, .kind = NODE_CALL},
    {"ln", "n", logarithm, 1, .kind = NODE_CALL},
    {"pow", "nn", power, 2, .kind = NODE_CALL},
    {0},
};
