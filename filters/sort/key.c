/* A key's first byte gives its class. For a number it also gives the sign and, unless that is
 * extreme, the place of the first digit; the digits follow in groups of SHORT_DIGITS, each in a
 * word whose lowest bit says that more follow. To negate or to descend is to invert the bytes. */
#include "filters/sort/key.h"

#include "base/big.h"
#include "base/cursor.h"
#include "base/limits.h"
#include "base/util.h"

enum {
    NEAR_PLACES = 40, /* a place nearer than this fits the first byte */
    KEY_ZERO = 0x60,  /* negative numbers mirror the positive ones below it */
    KEY_TIME = 0xF0,
    KEY_CLOCK = 0xF1,
    KEY_TEXT = 0xF2,
    KEY_MISSING = SORT_RANK_MISSING >> 56,
    TEXT_ESCAPE = 1,
};

/* The lowest `len` bytes, highest first. It writes eight. */
static inline char *put_bytes(char *out, uint64_t value, unsigned len)
{
    value = htobe64(value << (64 - 8 * len));
    memcpy(out, &value, sizeof value);
    return out + len;
}

static inline int first_byte(bool minus, int64_t place)
{
    int step = (int)MAX(-NEAR_PLACES, MIN(place, NEAR_PLACES)) + NEAR_PLACES + 1;
    return minus ? KEY_ZERO - step : KEY_ZERO + step;
}

/* The whole key of a short number, ascending. Zero is as long as the others. */
struct short_key {
    uint8_t first;
    uint64_t digits;
};

static inline struct short_key short_key(struct short_number number)
{
    if (!number.units)
        return (struct short_key){KEY_ZERO, 0};
    bool minus = number.units < 0;
    uint64_t size = (uint64_t)(minus ? -number.units : number.units);
    int digits = (64 - __builtin_clzll(size)) * 1233 >> 12;
    digits += size >= (uint64_t)SHORT_POWERS[digits];
    return (struct short_key){(uint8_t)first_byte(minus, digits - (int64_t)number.scale),
                              (size * (uint64_t)SHORT_POWERS[SHORT_DIGITS - digits] << 1) ^
                                  -(uint64_t)minus};
}

static char *put_short_key(struct short_key key, uint64_t flip, char *out)
{
    *out = (char)(key.first ^ flip);
    return put_bytes(out + 1, key.digits ^ flip, 8);
}

/* The significant digits of a number that is not zero: those of its units, then of its tail. */
struct digits {
    char head[MAX_DIGITS + 1];
    int head_len; /* the next digit is the last */
    struct text tail;
};

static void drop_marks(struct text *tail)
{
    for (; tail->len && !ascii_digit(*tail->data); tail->len--)
        tail->data++;
}

static uint64_t take_digit(struct digits *digits)
{
    if (digits->head_len)
        return (uint64_t)digits->head[--digits->head_len];
    drop_marks(&digits->tail);
    if (!digits->tail.len)
        return 0;
    digits->tail.len--;
    return (uint64_t)(*digits->tail.data++ - '0');
}

/* Whether any digit but 0 is left. A tail ends in one. */
static bool has_more(const struct digits *digits)
{
    for (int i = 0; i < digits->head_len; i++)
        if (digits->head[i])
            return true;
    return digits->tail.len != 0;
}

static char *put_number(const struct number *number, uint64_t flip, char *out)
{
    if (!number->units)
        return put_short_key((struct short_key){KEY_ZERO, 0}, flip, out);
    bool minus = number->units < 0;
    struct digits digits = {.tail = {number->tail, number->tail_len}};
    unsigned __int128 size = (unsigned __int128)(minus ? -number->units : number->units);
    for (; size >> 64; size /= 10)
        digits.head[digits.head_len++] = (char)(size % 10);
    for (uint64_t rest = (uint64_t)size; rest; rest /= 10)
        digits.head[digits.head_len++] = (char)(rest % 10);
    int64_t place = digits.head_len - (int64_t)number->scale;
    *out++ = (char)((uint64_t)first_byte(minus, place) ^ flip);
    flip ^= -(uint64_t)minus;
    if (place <= -NEAR_PLACES || place >= NEAR_PLACES)
        out = put_bytes(out, (uint64_t)(place + (INT64_C(1) << 39)) ^ flip, 5);
    for (bool more = true; more;) {
        uint64_t group = 0;
        for (int i = 0; i < SHORT_DIGITS; i++)
            group = group * 10 + take_digit(&digits);
        more = has_more(&digits);
        out = put_bytes(out, (group << 1 | more) ^ flip, 8);
    }
    return out;
}

static char *put_time(struct moment moment, uint64_t flip, char *out)
{
    *out = (char)((moment.is_clock ? KEY_CLOCK : KEY_TIME) ^ flip);
    out = put_bytes(out + 1, (uint64_t)(moment.seconds + (INT64_C(1) << 39)) ^ flip, 5);
    return put_bytes(out, (uint64_t)moment.nanoseconds ^ flip, 4);
}

/* It ends in 0, so the bytes 0 and 1 become 1 1 and 1 2. */
static char *put_text(struct text text, uint64_t flip, char *out)
{
    *out++ = (char)(KEY_TEXT ^ flip);
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte <= TEXT_ESCAPE) {
            *out++ = (char)(TEXT_ESCAPE ^ flip);
            byte++;
        }
        *out++ = (char)(byte ^ flip);
    }
    *out = (char)flip;
    return out + 1;
}

/* False if the cell has no key. */
static bool read_cell(struct cell cell, struct sort_keying *keying, struct reading *reading)
{
    if (cell_fault(cell))
        return false;
    reading_of(cell, reading);
    if (reading->is_in_doubt)
        return false;
    mix_add(&keying->mix, cell, reading);
    if (reading->kind == READING_TEXT && keying->text_is_null)
        reading->kind = READING_MISSING;
    return true;
}

static inline bool read_short(struct cell cell, struct mix *mix, struct short_number *number)
{
    if (!number_read_short(cell, number) || (cell.flags & CELL_TEXT))
        return false;
    mix_add_number(mix, cell);
    return true;
}

static char *put_reading(const struct reading *reading, struct text text, uint64_t flip, char *out)
{
    switch (reading->kind) {
    case READING_NUMBER:
        return put_number(&reading->number, flip, out);
    case READING_TEXT:
        return put_text(text, flip, out);
    case READING_MISSING:
        *out = (char)KEY_MISSING;
        return out + 1;
    default:
        return put_time(reading->moment, flip, out);
    }
}

char *sort_key_put(struct cell cell, struct sort_keying *keying, char *out)
{
    uint64_t flip = -(uint64_t)keying->descends;
    struct short_number number;
    if (read_short(cell, &keying->mix, &number))
        return put_short_key(short_key(number), flip, out);
    struct reading reading;
    return read_cell(cell, keying, &reading) ? put_reading(&reading, cell_text(cell), flip, out)
                                             : NULL;
}

/* 0 if the cell has no key. */
static uint64_t rank_of_any(struct cell cell, struct sort_keying *keying)
{
    struct reading reading;
    if (!read_cell(cell, keying, &reading))
        return 0;
    /* What is cut off here lies beyond the first eight bytes. */
    if (reading.kind == READING_NUMBER)
        reading.number.tail_len = 0;
    char key[PADDING] = {0};
    char *end = put_reading(&reading, (struct text){cell.text, MIN(cell.len, 8)},
                            -(uint64_t)keying->descends, key);
    return __builtin_bswap64(word_prefix(key, (size_t)(end - key)));
}

uint32_t sort_key_ranks(const struct cell *cells, const uint32_t *rows, uint32_t count,
                        struct sort_keying *keying, uint64_t *ranks)
{
    uint64_t flip = -(uint64_t)keying->descends;
    struct mix mix = {0}; /* which stays in registers */
    uint32_t i = 0;
    for (; i < count; i++) {
        struct short_number number;
        if (read_short(cells[rows[i]], &mix, &number)) {
            struct short_key key = short_key(number);
            ranks[i] = ((uint64_t)key.first << 56 | key.digits >> 8) ^ flip;
        } else if (!(ranks[i] = rank_of_any(cells[rows[i]], keying))) {
            break;
        }
    }
    mix_merge(&keying->mix, mix);
    return i;
}
