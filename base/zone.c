/* Works out the zone of a column. It tries numbers, then times, then text, and gives a kind up at
 * the first cell that does not fit. */
#include "base/zone.h"

#include <math.h>

#include "base/cursor.h"
#include "base/moment.h"
#include "base/number.h"
#include "base/util.h"

typedef unsigned __int128 wide;

const struct zone ZONE_OF_NULLS = {.kind = ZONE_NULLS, .has_nulls = true};

/* For a cell that could not be read: whether it fits a zone of numbers or times all the same. */
static bool note_gap(struct cell cell, enum readout readout, struct zone *zone)
{
    if (cell_is_null(cell))
        zone->has_nulls = true;
    else
        zone->has_missing_words = true;
    return readout == READOUT_MISSING;
}

/* More than the errors of two estimates together: a bound's, and that of what it is held to. */
static double slack(double estimate)
{
    return fabs(estimate) * 4e-15 + 1e-290;
}

static const double UNIT[SHORT_DIGITS] = {1,     1e-1,  1e-2,  1e-3,  1e-4,  1e-5,
                                          1e-6,  1e-7,  1e-8,  1e-9,  1e-10, 1e-11,
                                          1e-12, 1e-13, 1e-14, 1e-15, 1e-16, 1e-17};

static bool try_numbers(const struct cell *cells, uint32_t count, struct zone *zone, unsigned *seen)
{
    double low = INFINITY;
    double high = -INFINITY;
    uint32_t scales = 0;
    uint8_t last_bytes = UINT8_MAX; /* only digits have bit 4, not the marks */
    for (uint32_t i = 0; i < count; i++) {
        struct short_number plain;
        double estimate;
        if (__builtin_expect(number_read_short(cells[i], &plain), 1)) {
            estimate = (double)plain.units * UNIT[plain.scale];
            scales |= 1U << plain.scale;
            last_bytes &= (uint8_t)cells[i].text[cells[i].len - 1];
        } else {
            struct number number;
            enum readout readout = number_read_any(cells[i], &number);
            *seen |= cell_is_null(cells[i]) ? 0 : SEEN_OTHERS;
            if (readout != READOUT_OK) {
                if (!note_gap(cells[i], readout, zone))
                    return false;
                continue;
            }
            estimate = number_estimate(&number);
        }
        low = MIN(low, estimate);
        high = MAX(high, estimate);
    }
    if (low > high)
        return false;
    *seen |= (scales > 1 ? SEEN_PLACES : 0) | (scales & 1 << 3 ? SEEN_THREE_PLACES : 0) |
             (last_bytes & 0x10 ? 0 : SEEN_OTHERS);
    zone->low.number = low - slack(low);
    zone->high.number = high + slack(high);
    zone->kind = ZONE_NUMBERS;
    return true;
}

/* For a date such as 2024-01-28, whose day every month has: its digits, as a number that sorts as
 * it does. Else 0. */
static inline uint64_t sure_date(struct cell cell)
{
    uint64_t head = word_at(cell.text), digits = (head & 0xFFFFFFFF) |
                                                 (head >> 8 & 0xFFFF00000000U) |
                                                 word_at(cell.text + 8) << 48;
    uint64_t values = digits ^ 0x3030303030303030U, key = __builtin_bswap64(values);
    uint32_t month = key >> 16 & 0xFFFF, day = key & 0xFFFF;
    bool is_sure = (cell.len == 10) & !(cell.flags & (CELL_MISSING | CELL_FAULT)) &
                   ((head & 0xFF0000FF00000000U) == 0x2D00002D00000000U) &
                   !(((values + 0x7676767676767676U) | values) & 0x8080808080808080U) &
                   (month - 1 < 0x102) & (day - 1 < 0x208) & (key >> 56 != 0);
    return is_sure ? key : 0;
}

static bool add_time(struct cell cell, struct zone *zone, unsigned *seen)
{
    struct moment moment;
    enum readout readout = moment_read(cell, &moment);
    bool is_iso = readout == READOUT_OK && cell.text[4] == '-' && ascii_digit(cell.text[0]) &&
                  ascii_digit(cell.text[1]) && ascii_digit(cell.text[2]) &&
                  ascii_digit(cell.text[3]);
    *seen |= is_iso || cell_is_null(cell) ? 0 : SEEN_OTHERS;
    if (readout != READOUT_OK)
        return note_gap(cell, readout, zone);
    zone->low.seconds = MIN(zone->low.seconds, moment.seconds);
    zone->high.seconds = MAX(zone->high.seconds, moment.seconds);
    return true;
}

static bool try_times(const struct cell *cells, uint32_t count, struct zone *zone, unsigned *seen)
{
    uint64_t low = UINT64_MAX, high = 0;
    struct cell first = EMPTY_CELL, last = EMPTY_CELL;
    zone->low.seconds = INT64_MAX;
    zone->high.seconds = INT64_MIN;
    zone->kind = ZONE_TIMES;
    *seen = SEEN_WORDS;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t date = sure_date(cells[i]);
        if (!date && !add_time(cells[i], zone, seen))
            return false;
        if (date && date < low)
            low = date, first = cells[i];
        if (date > high)
            high = date, last = cells[i];
    }
    return (!high || (add_time(first, zone, seen) && add_time(last, zone, seen))) &&
           zone->low.seconds <= zone->high.seconds;
}

/* Up to 8 bytes, as a number that sorts as they do. */
static inline uint64_t sortable(const char *bytes, uint32_t len)
{
    unsigned half = 4 * MIN(len, 8);
    return __builtin_bswap64(word_at(bytes)) & ~(UINT64_MAX >> half >> half);
}

static void store_prefix(union zone_bound *bound, wide prefix)
{
    for (size_t i = sizeof bound->prefix; i--; prefix >>= 8)
        bound->prefix[i] = (uint8_t)prefix;
}

static bool try_text(const struct cell *cells, uint32_t count, struct zone *zone, unsigned *seen)
{
    wide low = ~(wide)0;
    wide high = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct cell cell = cells[i];
        if (__builtin_expect(!cell.len || (cell.flags & (CELL_FAULT | CELL_MISSING)), 0)) {
            if (cell.flags & CELL_FAULT)
                return false;
            zone->has_nulls = true;
            continue;
        }
        wide prefix = (wide)sortable(cell.text, cell.len) << 64 |
                      sortable(cell.text + 8, MAX(cell.len, 8) - 8);
        if (__builtin_expect(prefix < low, 0))
            low = prefix;
        if (__builtin_expect(prefix > high, 0))
            high = prefix;
    }
    *seen = low > high ? 0 : low >> 120 >= 'A' && high >> 120 <= 'z' ? SEEN_WORDS : SEEN_OTHERS;
    zone->kind = low > high ? ZONE_NULLS : ZONE_TEXT;
    store_prefix(&zone->low, low);
    store_prefix(&zone->high, high);
    return true;
}

unsigned zone_of(const struct cell *cells, uint32_t count, struct zone *zone)
{
    static bool (*const tries[])(const struct cell *, uint32_t, struct zone *,
                                 unsigned *) = {try_numbers, try_times, try_text};
    for (size_t i = 0; i < COUNT_OF(tries); i++) {
        unsigned seen = 0;
        memset(zone, 0, sizeof *zone);
        if (tries[i](cells, count, zone, &seen))
            return seen;
    }
    memset(zone, 0, sizeof *zone);
    return SEEN_OTHERS;
}
