/* A zone: what is known of one column in one block, so that a filter can pass the block by.
 * It is stored in the index as it stands, so it holds no pointer and no unset byte. */
#pragma once

#include "base/batch.h"
#include "base/number_unit.h"

enum zone_kind {
    ZONE_UNKNOWN,
    ZONE_NULLS,   /* every cell is null */
    ZONE_NUMBERS, /* every cell is null, a word for "missing", or a number within the bounds */
    ZONE_TIMES,   /* likewise, a time that has a date */
    ZONE_TEXT,    /* the first 16 bytes of every cell that is not null are within the bounds */
};

union zone_bound {
    double number;
    int64_t seconds;
    uint8_t prefix[16];
};

struct zone {
    union zone_bound low, high;
    uint8_t kind;
    uint8_t has_nulls;
    uint8_t has_missing_words; /* NA and its like, among numbers or times */
    uint8_t has_short_years;
    struct unit_span units;
    uint8_t unused[2];
};

extern const struct zone ZONE_OF_NULLS;

void zone_of(const struct cell *cells, uint32_t count, struct zone *zone);
/* Widens a zone so that it fits another's cells too. It may become ZONE_UNKNOWN. */
void zone_merge(struct zone *zone, const struct zone *other);
