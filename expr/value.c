#include "expr/value.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/limits.h"
#include "base/util.h"

enum {
    SPELLING = CELL_DECIMAL_COMMA | CELL_DECIMAL_DOUBT | CELL_DAY_FIRST | CELL_MONTH_FIRST,
    MOST_SCRATCH = 4 * MAX_ROW_BYTES,
};

struct value value_of_cell(const struct workspace *space, struct cell cell, const char *column)
{
    const struct fault *fault = cell_fault(cell);
    if (fault)
        return space->bad_is_null && fault->code == EINVAL ? value_null() : value_of_fault(fault);
    if (cell_is_null(cell))
        return value_null();
    return (struct value){.kind = VALUE_CELL, .column = column, .cell = cell};
}

struct value value_of_truth(bool holds)
{
    static const char words[2][8 + PADDING] = {"false", "true"};
    return (struct value){.kind = VALUE_CELL, .cell = {words[holds], holds ? 4 : 5, CELL_BARE}};
}

struct value value_out_of_memory(struct workspace *space)
{
    static const struct fault fault = {ENOMEM, "out of memory"};
    space->out_of_memory = true;
    return value_of_fault(&fault);
}

struct value value_fault(struct workspace *space, int code, const char *format, ...)
{
    if (code == EINVAL && space->bad_is_null)
        return value_null();
    struct error text;
    va_list args;
    va_start(args, format);
    vsnprintf(text.message, sizeof text.message, format, args);
    va_end(args);
    struct fault *fault = ARENA_NEW(&space->scratch, struct fault, 1);
    const char *message = arena_string(&space->scratch, text.message);
    if (!fault || !message)
        return value_out_of_memory(space);
    *fault = (struct fault){code, message};
    return value_of_fault(fault);
}

struct value value_unreadable(struct workspace *space, const struct value *value,
                              const char *wanted)
{
    if (space->bad_is_null)
        return value_null();
    struct value written = *value;
    value_to_text(space, &written);
    struct shown shown = text_shown(cell_text(written.cell));
    if (!value->column)
        return value_fault(space, EINVAL, "'%s' is not %s", shown.string, wanted);
    return value_fault(space, EINVAL,
                       "'%s' in column '%s' is not %s (bad=null takes such cells as empty)",
                       shown.string, text_shown(text_of(value->column)).string, wanted);
}

struct value value_too_many_digits(struct workspace *space)
{
    return value_fault(space, E2BIG, "arithmetic is limited to %d digits", MAX_DIGITS);
}

char *value_room(struct workspace *space, size_t len, struct value *failure)
{
    if (len > MAX_ROW_BYTES || space->computed > MOST_SCRATCH) {
        *failure =
            value_fault(space, E2BIG, "computed text is limited to %d MiB", MAX_ROW_BYTES >> 20);
        return NULL;
    }
    space->computed += len;
    char *room = arena_alloc(&space->scratch, len);
    if (!room)
        *failure = value_out_of_memory(space);
    return room;
}

void value_set_text(struct value *value, struct text text)
{
    value->cell = (struct cell){text.data, (uint32_t)text.len, value->cell.flags & SPELLING};
}

/* Whether the value has a reading. If not, it becomes null or a fault. */
static bool accept(struct workspace *space, struct value *value, enum readout readout,
                   enum value_kind kind)
{
    const char *wanted = kind == VALUE_NUMBER ? "a number" : "a date or time";
    if (readout == READOUT_IN_DOUBT)
        wanted = kind == VALUE_NUMBER
                     ? "clear about its decimal mark: set `decimal` under `read` in the policy"
                     : "clear about day and month: set `dates` under `read` in the policy";
    if (readout != READOUT_OK)
        *value = readout == READOUT_MISSING ? value_null() : value_unreadable(space, value, wanted);
    return readout == READOUT_OK;
}

void value_to_number(struct workspace *space, struct value *value)
{
    if (value->kind <= VALUE_FAULT || value->kind == VALUE_NUMBER)
        return;
    if (accept(space, value, number_read(value->cell, &value->number), VALUE_NUMBER))
        value->kind = VALUE_NUMBER;
}

void value_to_time(struct workspace *space, struct value *value)
{
    if (value->kind == VALUE_TIME)
        return;
    value_to_text(space, value);
    if (value->kind > VALUE_FAULT &&
        accept(space, value, moment_read(value->cell, &value->moment), VALUE_TIME))
        value->kind = VALUE_TIME;
}

static void write_number(struct workspace *space, struct value *value)
{
    char *room = value_room(space, NUMBER_TEXT_SIZE, value);
    if (!room)
        return;
    size_t len = number_format(&value->number, room);
    if (len)
        value->cell = (struct cell){room, (uint32_t)len, CELL_NUMBER | CELL_BARE};
    else
        *value = value_too_many_digits(space);
}

void value_to_text(struct workspace *space, struct value *value)
{
    if (value->kind == VALUE_NUMBER && !value->cell.len)
        write_number(space, value);
    if (value->kind > VALUE_TEXT)
        value->kind = VALUE_CELL;
}

void value_map(struct workspace *space, struct value *value, uint32_t (*map)(uint32_t))
{
    value_to_text(space, value);
    if (value->kind <= VALUE_FAULT)
        return;
    /* Another case may take more bytes, but only outside ASCII, and at most half as many again. */
    struct text rest = cell_text(value->cell);
    size_t high = 0;
    for (size_t i = 0; i < rest.len; i++)
        high += (uint8_t)rest.data[i] >> 7;
    char *room = value_room(space, rest.len + high / 2, value);
    if (!room)
        return;
    size_t len = 0;
    while (rest.len)
        len += utf8_put(room + len, map(utf8_next(&rest)));
    value_set_text(value, (struct text){room, len});
}

void value_fold(struct workspace *space, struct value *value, enum fold fold)
{
    value_to_text(space, value);
    if (value->kind <= VALUE_FAULT)
        return;
    char *room = value_room(space, fold_room(cell_text(value->cell)), value);
    if (room)
        value_set_text(value, fold_text(cell_text(value->cell), fold, room));
}

/* For a value that is null or a fault. */
static struct outcome outcome_without(const struct value *value)
{
    if (value->kind == VALUE_FAULT)
        return (struct outcome){MAY_BE_TRUE | MAY_BE_FALSE, value->fault};
    return (struct outcome){MAY_BE_NULL, NULL};
}

struct outcome value_test(struct workspace *space, struct value value)
{
    if (value.kind <= VALUE_FAULT || value_is_empty(&value))
        return outcome_without(&value);
    for (int holds = 0; holds < 2; holds++)
        if (value.cell.text == value_of_truth(holds).cell.text &&
            value.cell.len == value_of_truth(holds).cell.len)
            return (struct outcome){truth_of(holds), NULL};
    bool holds = text_same_name(cell_text(value.cell), text_of("true"));
    if (holds || text_same_name(cell_text(value.cell), text_of("false")))
        return (struct outcome){truth_of(holds), NULL};
    value = value_unreadable(space, &value, "true or false");
    return outcome_without(&value);
}

/* Whether two cells are to be compared in the way that gave these readouts. Beside a number or a
 * time, a word such as NA has no order, but it can differ. */
static bool both_read(enum readout a, enum readout b, unsigned orders)
{
    if (a == READOUT_UNREADABLE || b == READOUT_UNREADABLE)
        return false;
    if (a == READOUT_MISSING || b == READOUT_MISSING)
        return a != b && orders != ORDER_EQUAL;
    return true;
}

static enum value_kind kind_for_cells(struct cell a, struct cell b, unsigned orders)
{
    if (a.flags == b.flags && text_equal(cell_text(a), cell_text(b)))
        return VALUE_TEXT; /* equal however they are read */
    struct number number;
    enum readout first = number_read(a, &number);
    if (first != READOUT_UNREADABLE && both_read(first, number_read(b, &number), orders))
        return VALUE_NUMBER;
    struct moment moment;
    first = moment_read(a, &moment);
    if (first != READOUT_UNREADABLE && both_read(first, moment_read(b, &moment), orders))
        return VALUE_TIME;
    return VALUE_TEXT;
}

static enum value_kind common_kind(const struct value *a, const struct value *b, unsigned orders)
{
    if (a->kind == VALUE_TEXT || b->kind == VALUE_TEXT)
        return VALUE_TEXT;
    if (a->kind == VALUE_CELL && b->kind == VALUE_CELL)
        return kind_for_cells(a->cell, b->cell, orders);
    enum value_kind kind = MAX(a->kind, b->kind);
    return kind > VALUE_TEXT ? kind : VALUE_TEXT;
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

struct outcome value_compare(struct workspace *space, struct value a, unsigned orders,
                             struct value b)
{
    enum value_kind kind = common_kind(&a, &b, orders);
    convert(space, &a, kind);
    convert(space, &b, kind);
    if (a.kind <= VALUE_FAULT || b.kind <= VALUE_FAULT)
        return outcome_without(a.kind <= b.kind ? &a : &b);
    int order = kind == VALUE_NUMBER ? number_compare(&a.number, &b.number)
                : kind == VALUE_TIME ? moment_compare(a.moment, b.moment)
                                     : text_compare(cell_text(a.cell), cell_text(b.cell));
    unsigned found = 1U << ((order >= 0) + (order > 0));
    return (struct outcome){truth_of(orders & found), NULL};
}

struct cell value_cell(struct workspace *space, struct value value)
{
    if (value.kind == VALUE_NUMBER)
        write_number(space, &value);
    return value.kind == VALUE_FAULT ? cell_of_fault(value.fault) : value.cell;
}
