#include "formats/parquet/render.h"

#include <math.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/moment.h"
#include "base/util.h"
#include "base/vector.h"
#include "formats/converter.h"
#include "formats/writers.h"

/* What a leaf's values mean. An annotation that does not suit their type is ignored. */
enum meaning { BYTES, BOOLEAN, INTEGER, DECIMAL, REAL, DATE, CLOCK, TIME, UUID, INTERVAL };

static enum meaning meaning_of(const struct element *leaf)
{
    switch (leaf->physical) {
    case PHYSICAL_BOOLEAN:
        return BOOLEAN;
    case PHYSICAL_INT96:
        return TIME;
    case PHYSICAL_FLOAT:
    case PHYSICAL_DOUBLE:
        return REAL;
    case PHYSICAL_INT32:
    case PHYSICAL_INT64:
        return leaf->logical == LOGICAL_DECIMAL                                    ? DECIMAL
               : leaf->logical == LOGICAL_DATE && leaf->physical == PHYSICAL_INT32 ? DATE
               : leaf->logical == LOGICAL_TIME                                     ? CLOCK
               : leaf->logical == LOGICAL_TIMESTAMP                                ? TIME
                                                                                   : INTEGER;
    default:
        return leaf->logical == LOGICAL_DECIMAL                        ? DECIMAL
               : leaf->physical != PHYSICAL_FIXED                      ? BYTES
               : leaf->logical == LOGICAL_UUID && leaf->length == 16   ? UUID
               : leaf->is_interval && leaf->length == 12               ? INTERVAL
               : leaf->logical == LOGICAL_FLOAT16 && leaf->length == 2 ? REAL
                                                                       : BYTES;
    }
}

struct column_type render_type(const struct element *leaf)
{
    static const uint8_t KINDS[] = {
        [BYTES] = COLUMN_TEXT,      [BOOLEAN] = COLUMN_BOOLEAN, [INTEGER] = COLUMN_INTEGER,
        [DECIMAL] = COLUMN_DECIMAL, [REAL] = COLUMN_FLOAT,      [DATE] = COLUMN_DATE,
        [CLOCK] = COLUMN_TEXT,      [TIME] = COLUMN_TIME,       [UUID] = COLUMN_TEXT,
        [INTERVAL] = COLUMN_TEXT};
    const uint8_t kind = KINDS[meaning_of(leaf)];
    const uint8_t scale = kind == COLUMN_DECIMAL ? MIN(leaf->scale, MAX_DIGITS) : 0;
    return (struct column_type){kind, scale, kind == COLUMN_TIME && leaf->has_zone,
                                scale > SHORT_DIGITS || kind == COLUMN_FLOAT};
}

static int64_t integer_of(const struct element *leaf, struct text value)
{
    const uint64_t word = word_at(value.data);
    return value.len == 8      ? (int64_t)word
           : leaf->is_unsigned ? (int64_t)(uint32_t)word
                               : (int32_t)(uint32_t)word;
}

static void add_short(struct buf *out, int64_t units, uint32_t scale)
{
    char room[SHORT_TEXT_SIZE + NUMBER_MAX_PLACES], *end = room + sizeof room;
    const char *start = numbers_write(units, scale, '.', end);
    buf_add(out, start, (size_t)(end - start));
}

/* Two's complement, highest byte first. False if it has over 256 bits. */
static bool add_long_decimal(struct buf *out, struct text value, uint32_t scale)
{
    enum { MOST_BYTES = 32, MOST_DIGITS = 78 };
    const bool minus = value.len && (value.data[0] & 0x80);
    while (value.len > 1 && value.data[0] == (minus ? -1 : 0) && !(value.data[1] & 0x80) == !minus)
        value = (struct text){value.data + 1, value.len - 1};
    if (value.len <= 8) {
        uint64_t units = -(uint64_t)minus;
        for (size_t i = 0; i < value.len; i++)
            units = units << 8 | (uint8_t)value.data[i];
        add_short(out, (int64_t)units, scale);
        return true;
    }
    if (value.len > MOST_BYTES)
        return false;
    uint8_t digits[MOST_DIGITS + NUMBER_MAX_PLACES] = {0};
    for (size_t i = 0; i < value.len; i++) {
        unsigned carry = (uint8_t)(minus ? ~value.data[i] : value.data[i]);
        carry += minus && i + 1 == value.len;
        for (size_t d = 0; d < MOST_DIGITS; d++, carry /= 10)
            digits[d] = (uint8_t)((carry += 256U * digits[d]) % 10);
    }
    size_t count = sizeof digits;
    while (count > scale + 1 && !digits[count - 1])
        count--;
    buf_add(out, "-", minus);
    while (count--) {
        buf_add_char(out, (char)('0' + digits[count]));
        buf_add(out, ".", count && count == scale);
    }
    return true;
}

static double real_of(struct text value)
{
    const uint64_t word = word_at(value.data);
    if (value.len == 2) {
        const int exponent = word >> 10 & 0x1F, fraction = word & 0x3FF;
        const double size = exponent == 0x1F ? (fraction ? NAN : INFINITY)
                            : exponent       ? ldexp(fraction + 1024, exponent - 25)
                                             : ldexp(fraction, -24);
        return word & 0x8000 ? -size : size;
    }
    float single;
    double real;
    memcpy(&single, &(uint32_t){(uint32_t)word}, sizeof single);
    memcpy(&real, &word, sizeof real);
    return value.len == 4 ? single : real;
}

static int64_t tick_of(const struct element *leaf)
{
    return leaf->unit == UNIT_MILLIS ? MILLISECOND : leaf->unit == UNIT_NANOS ? 1 : 1000;
}

/* Nanoseconds, then a Julian day. Spark counts microseconds from that epoch in 64 bits, which
 * overflow for its latest times. The day is then far below zero, and the overflow is undone. */
static void add_int96(struct text value, struct buf *out)
{
    enum { JULIAN_1970 = 2440588 };
    const int64_t day = DAY_SECONDS * SECOND / 1000, nanoseconds = (int64_t)word_at(value.data);
    const int64_t days = (int64_t)(int32_t)(uint32_t)word_at(value.data + 8) - JULIAN_1970;
    const __int128 exact = (__int128)days * day + nanoseconds / 1000;
    const int64_t wrapped = (int64_t)(uint64_t)exact;
    if (exact < INT64_MIN && exact >= INT64_MIN - (__int128)JULIAN_1970 * day)
        converted_add_time(out, wrapped / day, wrapped % day * 1000, false);
    else
        converted_add_time(out, days, nanoseconds, false);
}

static void add_time(const struct element *leaf, struct text value, struct buf *out)
{
    if (leaf->physical == PHYSICAL_INT96) {
        add_int96(value, out);
        return;
    }
    const int64_t in_a_day = DAY_SECONDS * SECOND / tick_of(leaf);
    const int64_t since = integer_of(leaf, value);
    converted_add_time(out, since / in_a_day, since % in_a_day * tick_of(leaf), false);
    buf_add(out, "Z", leaf->has_zone);
}

static void add_uuid(struct text value, struct buf *out)
{
    for (size_t i = 0; i < value.len; i++)
        buf_printf(out, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "",
                   (uint8_t)value.data[i]);
}

/* Months, days and milliseconds. */
static void add_interval(struct text value, struct buf *out)
{
    buf_printf(out, "%u months %u days ", (uint32_t)word_at(value.data),
               (uint32_t)word_at(value.data + 4));
    converted_add_clock(out, (int64_t)(uint32_t)word_at(value.data + 8) * MILLISECOND);
}

static void add_bytes(struct text value, bool as_json, struct buf *out)
{
    if (!as_json) {
        converted_add_cell(out, value);
        return;
    }
    struct buf text = {0};
    converted_add_text(&text, value);
    const char *bytes = buf_string(&text);
    json_add_string(out, (struct text){bytes, text.failed ? 0 : text.len});
    out->failed |= text.failed;
    buf_free(&text);
}

static void add_as_text(const struct element *leaf, enum meaning meaning, struct text value,
                        struct buf *out)
{
    const uint64_t day = DAY_SECONDS * SECOND / tick_of(leaf);
    if (meaning == DATE)
        converted_add_time(out, integer_of(leaf, value), 0, true);
    else if (meaning == TIME)
        add_time(leaf, value, out);
    else if (meaning == UUID)
        add_uuid(value, out);
    else if (meaning == INTERVAL)
        add_interval(value, out);
    else if (meaning == REAL)
        converted_add_real(out, real_of(value), value.len < 8);
    else if ((uint64_t)integer_of(leaf, value) <= day)
        converted_add_clock(out, integer_of(leaf, value) * tick_of(leaf));
    else
        add_short(out, integer_of(leaf, value), 0);
}

void render_value(const struct element *leaf, struct text value, bool as_json, struct buf *out)
{
    const enum meaning meaning = meaning_of(leaf);
    if (meaning == BOOLEAN) {
        buf_add_string(out, *value.data ? "true" : "false");
    } else if (meaning == INTEGER && leaf->is_unsigned && integer_of(leaf, value) < 0) {
        buf_printf(out, "%llu", (unsigned long long)word_at(value.data));
    } else if (meaning == INTEGER || (meaning == DECIMAL && leaf->physical <= PHYSICAL_INT64)) {
        add_short(out, integer_of(leaf, value), meaning == DECIMAL ? leaf->scale : 0);
    } else if (meaning == BYTES || meaning == DECIMAL) {
        if (meaning == BYTES || !add_long_decimal(out, value, leaf->scale))
            add_bytes(value, as_json, out);
    } else {
        const bool is_quoted = as_json && (meaning != REAL || !isfinite(real_of(value)));
        buf_add(out, "\"", is_quoted);
        add_as_text(leaf, meaning, value, out);
        buf_add(out, "\"", is_quoted);
    }
}
