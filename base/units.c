/* Sizes and durations. The arithmetic is in integers, so 0.1s is exact. */
#include "base/units.h"

#include <string.h>
#include <strings.h>

#include "base/clock.h"

struct unit {
    const char *name;
    uint64_t worth;
};

static const struct unit SIZES[] = {
    {"", 1},
    {"B", 1},
    {"K", 1ULL << 10},
    {"KiB", 1ULL << 10},
    {"kB", 1000},
    {"M", 1ULL << 20},
    {"MiB", 1ULL << 20},
    {"MB", 1000000},
    {"G", 1ULL << 30},
    {"GiB", 1ULL << 30},
    {"GB", 1000000000},
    {"T", 1ULL << 40},
    {"TiB", 1ULL << 40},
    {"TB", 1000000000000},
    {NULL, 0},
};

static const struct unit DURATIONS[] = {
    {"ns", 1},
    {"us", 1000},
    {"ms", MILLISECOND},
    {"s", SECOND},
    {"m", 60 * SECOND},
    {"min", 60 * SECOND},
    {"h", 3600 * SECOND},
    {"d", 86400 * SECOND},
    {"w", 604800 * SECOND},
    {NULL, 0},
};

static const char DIGITS[] = "0123456789";

/* What is left below one of the smallest unit is dropped. */
static bool quantity_parse(const char *text, const struct unit *unit, uint64_t *result)
{
    size_t whole_len = strspn(text, DIGITS);
    bool has_point = text[whole_len] == '.';
    const char *fraction = text + whole_len + has_point;
    size_t fraction_len = strspn(fraction, DIGITS);
    if (has_point ? fraction_len == 0 : whole_len == 0)
        return false;

    const char *name = fraction + fraction_len;
    name += name[0] == ' ' && name[1];
    while (unit->name && strcasecmp(unit->name, name) != 0)
        unit++;
    if (!unit->name)
        return false;

    uint64_t whole = 0, part = 0;
    for (size_t i = 0; i < whole_len; i++)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, text[i] - '0', &whole))
            return false;
    while (fraction_len > 0)
        part = (part + (uint64_t)(fraction[--fraction_len] - '0') * unit->worth) / 10;
    return !__builtin_mul_overflow(whole, unit->worth, &whole) &&
           !__builtin_add_overflow(whole, part, result);
}

bool size_parse(const char *text, uint64_t *bytes)
{
    uint64_t value;
    if (!quantity_parse(text, SIZES, &value))
        return false;
    *bytes = value;
    return true;
}

bool duration_parse(const char *text, int64_t *nanoseconds)
{
    uint64_t value = 0;
    if (strcmp(text, "0") != 0 && (!quantity_parse(text, DURATIONS, &value) || value > INT64_MAX))
        return false;
    *nanoseconds = (int64_t)value;
    return true;
}
