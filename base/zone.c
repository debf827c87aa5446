/* Works out the zone of a column. It tries numbers, then times, then text, and gives a kind up at
 * the first cell that does not fit. */
#include "base/zone.h"

#include <math.h>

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

static bool try_numbers(const struct cell *cells, uint32_t count, struct zone *zone)
{
    static const double unit[SHORT_DIGITS] = {1,     1e-1,  1e-2,  1e-3,  1e-4,  1e-5,
                                              1e-6,  1e-7,  1e-8,  1e-9,  1e-10, 1e-11,
                                              1e-12, 1e-13, 1e-14, 1e-15, 1e-16, 1e-17};
    double low = INFINITY;
    double high = -INFINITY;
    for (uint32_t i = 0; i < count; i++) {
        struct short_number plain;
        double estimate;
        if (__builtin_expect(number_read_short(cells[i], &plain), 1)) {
            estimate = (double)plain.units * unit[plain.scale];
        } else {
            struct number number;
            enum readout readout = number_read_any(cells[i], &number);
            if (readout != READOUT_OK) {
                if (!note_gap(cells[i], readout, zone))
                    return false;
                continue;
            }
            bool is_short =
                number.units == (int64_t)number.units && (uint32_t)number.scale < SHORT_DIGITS;
            estimate = is_short ? (double)(int64_t)number.units * unit[number.scale]
                                : number_estimate(&number);
            unit_span_add(&zone->units, number.unit);
        }
        low = MIN(low, estimate);
        high = MAX(high, estimate);
    }
    if (low > high)
        return false;
    zone->low.number = low - slack(low);
    zone->high.number = high + slack(high);
    zone->kind = ZONE_NUMBERS;
    return true;
}

static bool try_times(const struct cell *cells, uint32_t count, struct zone *zone)
{
    int64_t low = INT64_MAX;
    int64_t high = INT64_MIN;
    for (uint32_t i = 0; i < count; i++) {
        struct moment moment;
        enum readout readout = moment_read(cells[i], &moment);
        if (readout == READOUT_OK && !moment.is_clock) {
            zone->has_short_years |= moment.has_short_year;
            low = MIN(low, moment.seconds);
            high = MAX(high, moment.seconds);
        } else if (!note_gap(cells[i], readout, zone)) {
            return false;
        }
    }
    zone->low.seconds = low;
    zone->high.seconds = high;
    zone->kind = ZONE_TIMES;
    return low <= high;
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

static bool try_text(const struct cell *cells, uint32_t count, struct zone *zone)
{
    wide low = ~(wide)0;
    wide high = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct cell cell = cells[i];
        if (cell.flags & CELL_FAULT)
            return false;
        if (cell_is_null(cell)) {
            zone->has_nulls = true;
            continue;
        }
        wide prefix = (wide)sortable(cell.text, cell.len) << 64 |
                      sortable(cell.text + 8, MAX(cell.len, 8) - 8);
        low = MIN(low, prefix);
        high = MAX(high, prefix);
    }
    zone->kind = low > high ? ZONE_NULLS : ZONE_TEXT;
    store_prefix(&zone->low, low);
    store_prefix(&zone->high, high);
    return true;
}

void zone_of(const struct cell *cells, uint32_t count, struct zone *zone)
{
    static bool (*const tries[])(const struct cell *, uint32_t,
                                 struct zone *) = {try_numbers, try_times, try_text};
    for (size_t i = 0; i < COUNT_OF(tries); i++) {
        memset(zone, 0, sizeof *zone);
        if (tries[i](cells, count, zone))
            return;
    }
    memset(zone, 0, sizeof *zone);
}

static bool precedes(uint8_t kind, const union zone_bound *a, const union zone_bound *b)
{
    return kind == ZONE_NUMBERS ? a->number < b->number
           : kind == ZONE_TIMES ? a->seconds < b->seconds
                                : memcmp(a->prefix, b->prefix, sizeof a->prefix) < 0;
}

void zone_merge(struct zone *zone, const struct zone *other)
{
    uint8_t has_nulls = zone->has_nulls | other->has_nulls;
    if (zone->kind == ZONE_NULLS) {
        *zone = *other;
    } else if (zone->kind == other->kind) {
        zone->low = precedes(zone->kind, &other->low, &zone->low) ? other->low : zone->low;
        zone->high = precedes(zone->kind, &zone->high, &other->high) ? other->high : zone->high;
        zone->has_missing_words |= other->has_missing_words;
        zone->has_short_years |= other->has_short_years;
        if (other->units.low)
            unit_span_merge(&zone->units, other->units);
    } else if (other->kind != ZONE_NULLS) {
        zone->kind = ZONE_UNKNOWN;
    }
    zone->has_nulls = has_nulls;
}
