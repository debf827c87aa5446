#include "base/profile.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/big.h"
#include "base/cursor.h"
#include "base/limits.h"
#include "base/number.h"
#include "base/util.h"

enum seen {
    SEEN_TEXT = 1 << 0,
    SEEN_NUMBER = 1 << 1,
    SEEN_BOOLEAN = 1 << 2,
    SEEN_MOMENT = 1 << 3,
    SEEN_KINDS = (1 << 4) - 1,
    SEEN_EXPONENT = 1 << 4, /* or `inf` */
    SEEN_INEXACT = 1 << 5,  /* a number that a float would change */
    SEEN_HUGE = 1 << 6,     /* one beyond 64 bits */
    SEEN_CLOCK = 1 << 7,    /* a date with a time */
    SEEN_ZONED = 1 << 8,
    SEEN_LOCAL = 1 << 9,
    SEEN_NANOSECONDS = 1 << 10,
    SEEN_BOUND = 1 << 11,   /* `low` and `high` are set */
    SEEN_UNBOUND = 1 << 12, /* some value has no place in them */
};

#define EXACT_FLOATS (INT64_C(1) << 53)
#define FLOAT_DIGITS SHORT_POWERS[17]

static bool scale_up(int64_t *units, uint32_t places)
{
    return !places || !*units ||
           (places <= SHORT_DIGITS && !__builtin_mul_overflow(*units, SHORT_POWERS[places], units));
}

static void widen_scale(struct profile *profile, uint32_t scale)
{
    if (!scale_up(&profile->low, scale - profile->scale) ||
        !scale_up(&profile->high, scale - profile->scale))
        profile->seen |= SEEN_UNBOUND;
    profile->scale = (uint8_t)scale;
}

static inline void add_bound(struct profile *profile, int64_t units, uint32_t scale)
{
    if (scale > profile->scale)
        widen_scale(profile, scale);
    if (!scale_up(&units, profile->scale - scale))
        profile->seen |= SEEN_UNBOUND;
    bool is_first = !(profile->seen & SEEN_BOUND);
    profile->low = is_first ? units : MIN(profile->low, units);
    profile->high = is_first ? units : MAX(profile->high, units);
    profile->seen |= SEEN_BOUND;
}

static bool is_inexact(__int128 units, int32_t scale)
{
    __int128 size = units < 0 ? -units : units;
    return size >= FLOAT_DIGITS || (scale == 0 && size > EXACT_FLOATS);
}

/* `007` and `+49` may be codes, `$5` has a unit, and `555 123` may be a telephone's. */
static bool is_only_a_number(struct text text)
{
    text.len -= cursor_take(&text, "(") && text.len;
    cursor_take(&text, "-");
    if (cursor_peek(text, 0) == '+' ||
        (cursor_peek(text, 0) == '0' && ascii_digit(cursor_peek(text, 1))))
        return false;
    for (size_t i = 0; i < text.len; i++)
        if (!ascii_digit(text.data[i]) && !strchr(".,eE+-", text.data[i]))
            return false;
    return true;
}

static void add_number(struct profile *profile, struct text text, const struct number *number)
{
    enum { FLOAT_EXPONENTS = 308 };
    profile->seen |= SEEN_NUMBER;
    if (number_is_infinite(number)) {
        profile->seen |= SEEN_EXPONENT | SEEN_UNBOUND;
        return;
    }
    int digits = 0;
    for (__int128 rest = number->units; rest; rest /= 10)
        digits++;
    bool has_exponent = memchr(text.data, 'e', text.len) || memchr(text.data, 'E', text.len);
    if (number->unit || number->tail_len || !is_only_a_number(text) ||
        (!has_exponent && (number->scale < 0 || number->scale > NUMBER_MAX_PLACES))) {
        profile->seen |= SEEN_TEXT;
        return;
    }
    profile->seen |= is_inexact(number->units, number->scale + has_exponent) ? SEEN_INEXACT : 0;
    if (has_exponent) {
        profile->seen |= abs(digits - number->scale) > FLOAT_EXPONENTS ? SEEN_INEXACT : 0;
        profile->seen |= SEEN_EXPONENT | SEEN_UNBOUND;
        return;
    }
    profile->whole_digits = (uint8_t)MAX(profile->whole_digits, digits - number->scale);
    profile->seen |= number->units == (int64_t)number->units ? 0 : SEEN_HUGE | SEEN_UNBOUND;
    add_bound(profile, (int64_t)number->units, (uint32_t)number->scale);
}

/* `Jan-2024` names no day. */
static bool has_three_parts(struct text text)
{
    int parts = 0;
    for (size_t i = 0, was = 0; i < text.len; i++) {
        size_t is = ascii_digit(text.data[i]) ? 1 : ascii_letter(text.data[i]) ? 2 : 0;
        parts += is && is != was;
        was = is;
    }
    return parts >= 3;
}

static unsigned clock_form(struct text text)
{
    const char *clock = memchr(text.data, ':', text.len), *end = text.data + text.len;
    if (!clock)
        return SEEN_LOCAL;
    while (clock < end && !strchr("Zz+-UuGg", *clock))
        clock++;
    return SEEN_CLOCK | (clock < end ? SEEN_ZONED : SEEN_LOCAL);
}

static bool is_truth(struct text text, bool *holds)
{
    *holds = cursor_take(&text, "true");
    return (*holds || cursor_take(&text, "false")) && !text.len;
}

static bool is_nan(struct cell cell)
{
    return text_equal(cell_text(cell), text_of("nan"));
}

static __attribute__((noinline)) void add_other(struct profile *profile, struct cell cell)
{
    struct text text = text_trim(cell_text(cell));
    struct number number;
    struct moment moment;
    bool holds;
    enum readout readout = number_read_any(cell, &number);
    if (readout == READOUT_MISSING) {
        profile->words++;
        profile->nans += is_nan(cell);
    } else if (readout == READOUT_OK) {
        add_number(profile, text, &number);
    } else if (is_truth(text, &holds)) {
        profile->seen |= SEEN_BOOLEAN;
        add_bound(profile, holds, 0);
    } else if (moment_read(cell, &moment) == READOUT_OK && !moment.is_clock &&
               !moment_is_guessed(moment, cell.flags) && has_three_parts(text)) {
        profile->seen |= SEEN_MOMENT | clock_form(text);
        profile->seen |= moment.nanoseconds % 1000 ? SEEN_NANOSECONDS : 0;
        add_bound(profile, moment.seconds, 0);
    } else {
        profile->seen |= SEEN_TEXT;
    }
}

static inline void add_value(struct profile *profile, struct cell cell)
{
    struct short_number plain;
    const uint32_t minus = cell.text[0] == '-';
    if (cell.flags & CELL_TEXT) {
        profile->seen |= SEEN_TEXT;
    } else if (number_read_short(cell, &plain) && ascii_digit(cell.text[minus]) &&
               ascii_digit(cell.text[cell.len - 1]) &&
               (cell.text[minus] != '0' ||
                cell.len == minus + 1 + plain.scale + (plain.scale > 0))) {
        uint32_t whole = cell.len - minus - plain.scale - (plain.scale > 0);
        profile->whole_digits = (uint8_t)MAX(profile->whole_digits, whole);
        profile->seen |=
            SEEN_NUMBER | (is_inexact(plain.units, (int32_t)plain.scale) ? SEEN_INEXACT : 0);
        add_bound(profile, plain.units, plain.scale);
    } else {
        add_other(profile, cell);
    }
}

typedef unsigned __int128 prefix;

static inline prefix prefix_of(const void *bytes, uint32_t len)
{
    return (prefix)__builtin_bswap64(word_prefix(bytes, len)) << 64 |
           __builtin_bswap64(word_prefix((const char *)bytes + 8, MAX(len, 8) - 8));
}

static void put_prefix(uint8_t *bytes, prefix value)
{
    for (size_t i = PROFILE_PREFIX; i--; value >>= 8)
        bytes[i] = (uint8_t)value;
}

void profile_add(struct profile *shared, const struct cell *cells, const uint32_t *rows,
                 uint32_t count)
{
    struct profile profile = *shared;
    prefix least = profile.values ? prefix_of(profile.least, PROFILE_PREFIX) : ~(prefix)0;
    prefix most = prefix_of(profile.most, PROFILE_PREFIX);
    for (uint32_t i = 0; i < count; i++) {
        const struct cell cell = cells[rows[i]];
        if (cell_is_null(cell) || (cell.flags & CELL_FAULT))
            continue;
        const prefix start = prefix_of(cell.text, cell.len);
        least = MIN(least, start);
        most = MAX(most, start);
        profile.values++;
        profile.bytes += cell.len;
        if (!(profile.seen & SEEN_TEXT))
            add_value(&profile, cell);
    }
    put_prefix(profile.least, profile.values ? least : 0);
    put_prefix(profile.most, most);
    *shared = profile;
}

void profile_merge(struct profile *profile, const struct profile *other)
{
    if (!other->values)
        return;
    if (!profile->values || memcmp(other->least, profile->least, PROFILE_PREFIX) < 0)
        memcpy(profile->least, other->least, PROFILE_PREFIX);
    if (memcmp(other->most, profile->most, PROFILE_PREFIX) > 0)
        memcpy(profile->most, other->most, PROFILE_PREFIX);
    if (other->seen & SEEN_BOUND) {
        add_bound(profile, other->low, other->scale);
        add_bound(profile, other->high, other->scale);
    }
    profile->values += other->values;
    profile->words += other->words;
    profile->nans += other->nans;
    profile->bytes += other->bytes;
    profile->seen |= other->seen;
    profile->whole_digits = MAX(profile->whole_digits, other->whole_digits);
}

static const struct column_type TEXT = {.kind = COLUMN_TEXT};

static struct column_type type_of_numbers(const struct profile *profile, enum column_kind declared)
{
    const int digits = profile->whole_digits + profile->scale;
    const bool is_float = (profile->seen & SEEN_EXPONENT) || digits > MAX_DIGITS;
    if (declared == COLUMN_FLOAT || (is_float && !(profile->seen & SEEN_INEXACT)))
        return (struct column_type){COLUMN_FLOAT, .is_wide = declared == COLUMN_FLOAT};
    if (is_float)
        return TEXT;
    if (!profile->scale && !(profile->seen & SEEN_HUGE) && declared != COLUMN_DECIMAL)
        return (struct column_type){.kind = COLUMN_INTEGER};
    return (struct column_type){COLUMN_DECIMAL, profile->scale, .is_wide = digits > SHORT_DIGITS};
}

static struct column_type type_of_moments(const struct profile *profile)
{
    const int64_t most_seconds = INT64_MAX / 1000000000 - 1;
    const bool is_wide = profile->seen & SEEN_NANOSECONDS;
    if (!(profile->seen & SEEN_CLOCK))
        return (struct column_type){.kind = COLUMN_DATE};
    if (((profile->seen & SEEN_ZONED) && (profile->seen & SEEN_LOCAL)) ||
        (is_wide && (profile->low < -most_seconds || profile->high > most_seconds)))
        return TEXT;
    return (struct column_type){COLUMN_TIME, 0, profile->seen & SEEN_ZONED, is_wide};
}

bool profile_is_text(const struct profile *profile)
{
    const unsigned kinds = profile->seen & SEEN_KINDS;
    return (kinds & SEEN_TEXT) || (kinds & (kinds - 1));
}

struct column_type profile_type(const struct profile *profile, struct column_type declared)
{
    switch (declared.kind == COLUMN_TEXT ? SEEN_TEXT : profile->seen & SEEN_KINDS) {
    case 0:
        return declared.kind ? declared : TEXT;
    case SEEN_NUMBER:
        return type_of_numbers(profile, declared.kind);
    case SEEN_BOOLEAN:
        return (struct column_type){.kind = COLUMN_BOOLEAN};
    case SEEN_MOMENT:
        return type_of_moments(profile);
    default:
        return TEXT;
    }
}

/* The nearest there is. One division is exact enough where both its sides are. */
static double real_of(int64_t units, int32_t scale)
{
    if (llabs(units) <= EXACT_FLOATS && (uint32_t)scale <= SHORT_DIGITS)
        return (double)units / (double)SHORT_POWERS[scale];
    char text[48];
    snprintf(text, sizeof text, "%llde%d", (long long)units, -scale);
    return strtod(text, NULL);
}

static void put_number(struct column_type type, const struct number *number, union typed *value)
{
    if (type.kind == COLUMN_FLOAT) {
        value->real = number_is_infinite(number) ? (double)number->units * INFINITY
                                                 : real_of((int64_t)number->units, number->scale);
        return;
    }
    value->units = number->units;
    for (int32_t scale = number->scale; scale < type.scale; scale++)
        value->units *= 10;
}

bool typed_read(struct column_type type, struct cell cell, union typed *value)
{
    struct number number;
    bool holds;
    if (cell_is_null(cell))
        return false;
    if (type.kind == COLUMN_DATE || type.kind == COLUMN_TIME)
        return moment_read(cell, &value->moment) == READOUT_OK;
    if (type.kind == COLUMN_BOOLEAN) {
        bool is_read = is_truth(text_trim(cell_text(cell)), &holds);
        value->units = holds;
        return is_read;
    }
    if (number_read(cell, &number) != READOUT_OK) {
        value->real = NAN;
        return type_keeps_nan(type) && is_nan(cell);
    }
    put_number(type, &number, value);
    if (type.kind == COLUMN_FLOAT && cell.text[0] == '-')
        value->real = -fabs(value->real);
    return true;
}

bool profile_range(const struct profile *profile, struct column_type type, union typed *low,
                   union typed *high)
{
    if ((profile->seen & (SEEN_BOUND | SEEN_UNBOUND)) != SEEN_BOUND ||
        (type_keeps_nan(type) && profile->nans))
        return false;
    if (type.kind == COLUMN_DATE || type.kind == COLUMN_TIME) {
        low->moment = (struct moment){.seconds = profile->low};
        high->moment = (struct moment){.seconds = profile->high + (type.kind == COLUMN_TIME)};
        return true;
    }
    put_number(type, &(struct number){.units = profile->low, .scale = profile->scale}, low);
    put_number(type, &(struct number){.units = profile->high, .scale = profile->scale}, high);
    return true;
}
