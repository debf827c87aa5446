/* What a cell is when nothing says how to read it: in a sort, in `min` and `max`, and beside
 * another cell. */
#pragma once

#include "base/moment.h"
#include "base/number.h"

enum reading_kind {
    READING_MISSING,
    READING_TEXT,
    READING_CLOCK, /* a time of day */
    READING_NUMBER,
    READING_TIME,
};

struct reading {
    enum reading_kind kind;
    bool is_in_doubt; /* a number or a time, but there is no telling which one */
    union {
        struct number number;
        struct moment moment;
    };
};

/* The cell is no fault. */
void reading_of(struct cell cell, struct reading *reading);

/* Whether it is a number or a time of either kind. */
static inline bool reading_is_value(enum reading_kind kind)
{
    return kind > READING_TEXT;
}

/* "a number", "a date" and so on. */
const char *reading_name(enum reading_kind kind);

/* What a run of cells has held, which is the same in any order. */
struct mix {
    uint8_t kinds;          /* a bit for each */
    bool has_other_numbers; /* than those of eight digits, which may be dates */
    uint8_t clock_forms;
    struct unit_span units;
};

static inline void mix_add_number(struct mix *mix, struct cell cell)
{
    mix->kinds |= 1 << READING_NUMBER;
    mix->has_other_numbers |= cell.len != 8;
}

static inline void mix_add(struct mix *mix, struct cell cell, const struct reading *reading)
{
    mix->kinds |= 1 << reading->kind;
    if (reading->kind == READING_NUMBER) {
        mix->has_other_numbers |= cell.len != 8 || reading->number.unit;
        unit_span_add(&mix->units, reading->number.unit);
    } else if (reading->kind == READING_CLOCK) {
        mix->clock_forms |= reading->moment.form;
    }
}

static inline void mix_merge(struct mix *mix, struct mix other)
{
    mix->kinds |= other.kinds;
    mix->has_other_numbers |= other.has_other_numbers;
    mix->clock_forms |= other.clock_forms;
    if (other.units.low)
        unit_span_merge(&mix->units, other.units);
}

/* EINVAL if its cells can each be read, but have no one order: by their units or clock forms. */
int mix_check(struct mix mix, struct error *err);

static inline bool mix_has(struct mix mix, enum reading_kind kind)
{
    return mix.kinds >> kind & 1;
}

/* Whether it has dates both as 20240131 and in another spelling. */
static inline bool mix_has_compact_dates(struct mix mix)
{
    return mix_has(mix, READING_TIME) && mix_has(mix, READING_NUMBER) && !mix.has_other_numbers;
}
