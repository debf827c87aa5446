/* The unit of a number: a currency or the percent sign. A bare number goes with any unit. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* 0 is none. The index stores these. */
typedef uint8_t unit_id;

enum { UNIT_DOLLAR = 1, UNIT_PERCENT = 2, UNIT_POUND = 65, UNIT_EURO = 76 };

/* 0 unless the text is a unit's sign or code. */
unit_id unit_find(struct text name);
const char *unit_name(unit_id unit);

static inline bool units_clash(unit_id a, unit_id b)
{
    return a && b && a != b;
}

/* The lowest and highest of the units that were met, which is the same in any order. */
struct unit_span {
    unit_id low, high;
};

static inline void unit_span_add(struct unit_span *span, unit_id unit)
{
    if (unit && (!span->low || unit < span->low))
        span->low = unit;
    if (unit > span->high)
        span->high = unit;
}

static inline void unit_span_merge(struct unit_span *span, struct unit_span other)
{
    unit_span_add(span, other.low);
    unit_span_add(span, other.high);
}

/* EINVAL, naming both, if it has two units. */
int unit_span_check(struct unit_span span, struct error *err);
