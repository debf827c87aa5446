/* A key's first byte gives its class. For a number it also gives the sign and, unless that is
 * extreme, the place of the first digit; the digits follow in groups of SHORT_DIGITS, each in a
 * word whose lowest bit says that more follow. To negate or to descend is to invert the bytes. */
#include "filters/sort_key.h"

#include "base/cursor.h"
#include "base/limits.h"
#include "base/moment.h"
#include "base/number.h"
#include "base/util.h"

enum {
    NEAR_PLACES = 40, /* a place nearer than this fits the first byte */
    KEY_ZERO = 0x60,  /* negative numbers mirror the positive ones below it */
    KEY_TIME = 0xF0,
    KEY_TEXT = 0xF1,
    KEY_MISSING = SORT_RANK_MISSING >> 56,
    TEXT_ESCAPE = 1,
};

static const uint64_t TENS[SHORT_DIGITS + 1] = {1,
                                                10,
                                                100,
                                                1000,
                                                10000,
                                                100000,
                                                1000000,
                                                10000000,
                                                100000000,
                                                1000000000,
                                                10000000000,
                                                100000000000,
                                                1000000000000,
                                                10000000000000,
                                                100000000000000,
                                                1000000000000000,
                                                10000000000000000,
                                                100000000000000000,
                                                1000000000000000000};

/* A cell, as the sort takes it. Unreadable is text, and a fault is in doubt. */
struct reading {
    enum readout readout;
    bool is_time;
    struct number number;
    struct moment moment;
};

static bool has_digit(struct cell cell)
{
    for (uint32_t i = 0; i < cell.len; i++)
        if (ascii_digit(cell.text[i]))
            return true;
    return false;
}

/* Most text shows itself at once: only a month's name, or a word such as NA, begins with a letter
 * and is something else. */
static bool is_surely_text(struct cell cell)
{
    static const char starts[] = "jan feb mar apr may jun jul aug sep oct nov dec ";
    if (cell.len < 3 || !ascii_letter(cell.text[0]) || (cell.text[0] | 0x20) == 'n')
        return false;
    const char start[4] = {(char)(cell.text[0] | 0x20), (char)(cell.text[1] | 0x20),
                           (char)(cell.text[2] | 0x20), ' '};
    bool is_month = false;
    for (size_t at = 0; at < sizeof starts - 1; at += 4)
        is_month |= memcmp(start, starts + at, 4) == 0;
    return !is_month;
}

static enum readout read_cell(struct cell cell, struct reading *reading)
{
    reading->is_time = false;
    if (cell.flags & CELL_FAULT)
        return READOUT_IN_DOUBT;
    if (cell_is_null(cell))
        return READOUT_MISSING;
    if (is_surely_text(cell))
        return READOUT_UNREADABLE;
    if (!has_digit(cell))
        return readout_of_word(text_trim(cell_text(cell)));
    /* Shaped like 2024-01-31, it is no number; that is slow to find out by reading it as one. */
    bool is_iso =
        cell.len >= 10 && ascii_digit(cell.text[0]) && cell.text[4] == '-' && cell.text[7] == '-';
    enum readout readout = is_iso ? READOUT_UNREADABLE : number_read_any(cell, &reading->number);
    reading->is_time = readout == READOUT_UNREADABLE;
    return reading->is_time ? moment_read(cell, &reading->moment) : readout;
}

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
    digits += size >= TENS[digits];
    return (struct short_key){(uint8_t)first_byte(minus, digits - (int64_t)number.scale),
                              (size * TENS[SHORT_DIGITS - digits] << 1) ^ -(uint64_t)minus};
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
    *out = (char)(KEY_TIME ^ flip);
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

static char *put_reading(const struct reading *reading, struct text text, uint64_t flip, char *out)
{
    switch (reading->readout) {
    case READOUT_OK:
        return reading->is_time ? put_time(reading->moment, flip, out)
                                : put_number(&reading->number, flip, out);
    case READOUT_UNREADABLE:
        return put_text(text, flip, out);
    case READOUT_MISSING:
        *out = (char)KEY_MISSING;
        return out + 1;
    default:
        return NULL;
    }
}

char *sort_key_put(struct cell cell, bool descends, char *out)
{
    struct short_number number;
    if (number_read_short(cell, &number))
        return put_short_key(short_key(number), -(uint64_t)descends, out);
    struct reading reading;
    reading.readout = read_cell(cell, &reading);
    return put_reading(&reading, cell_text(cell), -(uint64_t)descends, out);
}

/* 0 if the cell has no key. */
static uint64_t rank_of_any(struct cell cell, uint64_t flip)
{
    struct reading reading;
    reading.readout = read_cell(cell, &reading);
    /* What is cut off here lies beyond the first eight bytes. */
    reading.number.tail_len = 0;
    char key[PADDING] = {0};
    char *end = put_reading(&reading, (struct text){cell.text, MIN(cell.len, 8)}, flip, key);
    return end ? __builtin_bswap64(word_prefix(key, (size_t)(end - key))) : 0;
}

uint32_t sort_key_ranks(const struct cell *cells, const uint32_t *rows, uint32_t count,
                        bool descends, uint64_t *ranks)
{
    uint64_t flip = -(uint64_t)descends;
    for (uint32_t i = 0; i < count; i++) {
        struct short_number number;
        if (number_read_short(cells[rows[i]], &number)) {
            struct short_key key = short_key(number);
            ranks[i] = ((uint64_t)key.first << 56 | key.digits >> 8) ^ flip;
        } else if (!(ranks[i] = rank_of_any(cells[rows[i]], flip))) {
            return i;
        }
    }
    return count;
}
