/* How two values compare: each side says something of how the other is to be read. */
#include "base/util.h"
#include "expr/value.h"

static void read_cell(struct cell cell, struct reading *reading)
{
    struct short_number plain;
    if (number_read_short(cell, &plain) && !(cell.flags & CELL_TEXT))
        *reading = (struct reading){
            READING_NUMBER, .number = {.units = plain.units, .scale = (int32_t)plain.scale}};
    else
        reading_of(cell, reading);
}

/* 20240131 */
static bool is_compact_date(struct cell cell)
{
    struct moment moment;
    return moment_read(cell, &moment) == READOUT_OK;
}

static enum value_kind kind_of(enum reading_kind kind)
{
    return kind == READING_NUMBER ? VALUE_NUMBER : reading_is_value(kind) ? VALUE_TIME : VALUE_TEXT;
}

/* Cells of different kinds are simply unequal. For an order, one that is a number or a time says
 * what the other must be, and a word such as NA is null. */
static enum value_kind kind_for_cells(struct value *a, struct value *b, bool is_ordered)
{
    if (((a->cell.flags | b->cell.flags) & CELL_TEXT) ||
        (!is_ordered && a->cell.flags == b->cell.flags &&
         text_equal(cell_text(a->cell), cell_text(b->cell))))
        return VALUE_TEXT;
    struct reading x, y;
    read_cell(a->cell, &x);
    read_cell(b->cell, &y);
    if (x.kind == READING_NUMBER && y.kind == READING_NUMBER && !x.is_in_doubt && !y.is_in_doubt) {
        a->kind = b->kind = VALUE_NUMBER; /* so that they are not read again */
        a->number = x.number;
        b->number = y.number;
    }
    enum reading_kind low = MIN(x.kind, y.kind), high = MAX(x.kind, y.kind);
    if (high == READING_MISSING)
        return is_ordered ? VALUE_NUMBER : VALUE_TEXT;
    if (is_ordered || low == high)
        return kind_of(high);
    bool are_dates = low == READING_NUMBER && is_compact_date(x.kind == low ? a->cell : b->cell);
    return are_dates ? VALUE_TIME : VALUE_TEXT;
}

static bool has_eight_digits(const struct number *number)
{
    return !number->scale && number->units >= 10000000 && number->units <= 99991231;
}

bool value_may_be_date(struct workspace *space, struct value number)
{
    if (!has_eight_digits(&number.number))
        return false;
    value_to_text(space, &number);
    return is_compact_date(number.cell);
}

static enum value_kind kind_beside_number(struct workspace *space, const struct value *cell,
                                          struct value number)
{
    struct reading reading;
    if (!has_eight_digits(&number.number))
        return VALUE_NUMBER;
    read_cell(cell->cell, &reading);
    return reading.kind == READING_TIME && value_may_be_date(space, number) ? VALUE_TIME
                                                                            : VALUE_NUMBER;
}

static enum value_kind common_kind(struct workspace *space, struct value *a, struct value *b,
                                   bool is_ordered)
{
    if (a->kind == VALUE_TEXT || b->kind == VALUE_TEXT)
        return VALUE_TEXT;
    if (a->kind == VALUE_CELL && b->kind == VALUE_CELL)
        return kind_for_cells(a, b, is_ordered);
    enum value_kind kind = MAX(a->kind, b->kind);
    if (kind == VALUE_NUMBER && MIN(a->kind, b->kind) == VALUE_CELL)
        return a->kind == VALUE_CELL ? kind_beside_number(space, a, *b)
                                     : kind_beside_number(space, b, *a);
    return kind > VALUE_TEXT ? kind : VALUE_TEXT;
}

/* A constant such as '03/04/24' is read as the column beside it is. */
static void lend_spelling(struct value *value, const struct value *other)
{
    if (!value->column && !value->cell.flags)
        value->cell.flags = other->cell.flags & CELL_DATE_SPELLING;
}

/* A cell that only looks like a date must not turn a rule's comparison into one of text. */
static void settle_spellings(const struct workspace *space, struct value *a, struct value *b)
{
    if (!((a->cell.flags | b->cell.flags) & CELL_DATE_SPELLING))
        return;
    if (space->in_rule) {
        a->cell.flags &= ~(uint32_t)CELL_CODES;
        b->cell.flags &= ~(uint32_t)CELL_CODES;
    }
    lend_spelling(a, b);
    lend_spelling(b, a);
}

static void convert(struct workspace *space, struct value *value, enum value_kind kind)
{
    if (kind == VALUE_NUMBER) {
        value_to_number(space, value);
    } else if (kind == VALUE_TIME) {
        value_to_time(space, value);
    } else if (space->caseless) {
        value_fold(space, value, FOLD_CASE);
        value_set_text(value, text_unwrap(cell_text(value->cell)));
    } else {
        value_to_text(space, value);
    }
}

/* Makes the one with no date null or a fault, unless it is a constant and the other a cell. */
static void refuse_clock(struct workspace *space, struct value *a, struct value *b)
{
    struct value *clock = a->moment.is_clock ? a : b, *date = a->moment.is_clock ? b : a;
    if (clock->column || !date->column)
        value_to_date(space, clock);
    else
        *date = value_unreadable(space, date, "a time of day alone; hour(x) gives its hour");
}

static bool is_plain_cell(const struct value *value)
{
    return value->kind == VALUE_CELL && !(value->cell.flags & CELL_TEXT);
}

static struct outcome outcome_of_order(int order, unsigned orders)
{
    return (struct outcome){truth_of(orders & 1U << ((order >= 0) + (order > 0))), NULL};
}

static struct moment in_minutes(struct moment clock)
{
    clock.seconds /= clock.form & CLOCK_TWO_PARTS ? 60 : 1;
    return clock;
}

/* Beside 1:02:03, 59:10 has two readings. That matters only if they give two answers. */
static struct outcome compare_times(struct workspace *space, const struct value *a, unsigned orders,
                                    const struct value *b)
{
    struct outcome outcome = outcome_of_order(moment_compare(a->moment, b->moment), orders);
    if (!clock_forms_clash(a->moment.form | b->moment.form))
        return outcome;
    int other = moment_compare(in_minutes(a->moment), in_minutes(b->moment));
    if (outcome_of_order(other, orders).truths == outcome.truths)
        return outcome;
    struct value clash = value_clash(space, a, b);
    return outcome_without(&clash);
}

enum value_kind value_read_beside(struct workspace *space, struct value *value,
                                  struct value constant)
{
    settle_spellings(space, value, &constant);
    enum value_kind kind = common_kind(space, value, &constant, false);
    convert(space, value, kind);
    return kind;
}

int value_order(enum value_kind kind, const struct value *a, const struct value *b)
{
    return kind == VALUE_NUMBER ? number_compare(&a->number, &b->number)
           : kind == VALUE_TIME ? moment_compare(a->moment, b->moment)
                                : text_compare(cell_text(a->cell), cell_text(b->cell));
}

struct outcome value_compare(struct workspace *space, struct value a, unsigned orders,
                             struct value b)
{
    if (a.kind == VALUE_NUMBER && b.kind == VALUE_NUMBER &&
        !units_clash(a.number.unit, b.number.unit))
        return outcome_of_order(number_compare(&a.number, &b.number), orders);
    if (orders == ORDER_EQUAL && is_plain_cell(&a) && is_plain_cell(&b) &&
        cell_truth(a.cell) >= 0 && cell_truth(a.cell) == cell_truth(b.cell))
        return (struct outcome){MAY_BE_TRUE, NULL};
    settle_spellings(space, &a, &b);
    enum value_kind kind = common_kind(space, &a, &b, orders != ORDER_EQUAL);
    convert(space, &a, kind);
    convert(space, &b, kind);
    if (a.kind == VALUE_TIME && b.kind == VALUE_TIME && a.moment.is_clock != b.moment.is_clock)
        refuse_clock(space, &a, &b);
    if (a.kind == VALUE_NUMBER && b.kind == VALUE_NUMBER &&
        units_clash(a.number.unit, b.number.unit))
        a = value_clash(space, &a, &b);
    if (a.kind <= VALUE_FAULT || b.kind <= VALUE_FAULT)
        return outcome_without(a.kind <= b.kind ? &a : &b);
    if (kind == VALUE_TIME)
        return compare_times(space, &a, orders, &b);
    return outcome_of_order(value_order(kind, &a, &b), orders);
}
