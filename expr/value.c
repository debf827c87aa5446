#include "expr/value.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/limits.h"
#include "base/util.h"

#define SPELLING (CELL_DECIMAL_COMMA | CELL_DECIMAL_DOUBT | CELL_DATE_SPELLING)

enum { MOST_SCRATCH = 4 * MAX_ROW_BYTES };

struct value value_of_cell(const struct workspace *space, struct cell cell, const char *column)
{
    const struct fault *fault = cell_fault(cell);
    if (fault)
        return space->bad_is_null && fault_is_bad_cell(fault) ? value_null()
                                                              : value_of_fault(fault);
    if (cell_is_null(cell))
        return value_null();
    return (struct value){.kind = VALUE_CELL, .column = column, .cell = cell};
}

struct value value_of_truth(bool holds)
{
    static const char words[2][8 + PADDING] = {"false", "true"};
    return (struct value){.kind = VALUE_CELL, .cell = {words[holds], holds ? 4 : 5, CELL_BARE}};
}

int cell_truth(struct cell cell)
{
    if (cell.len != 4 && cell.len != 5)
        return -1;
    return strncasecmp(cell.text, cell.len == 4 ? "true" : "false", cell.len) ? -1 : cell.len == 4;
}

struct value value_out_of_memory(struct workspace *space)
{
    static const struct fault fault = {.code = ENOMEM, .message = "out of memory"};
    space->out_of_memory = true;
    return value_of_fault(&fault);
}

const struct fault *fault_copy(struct arena *arena, const struct fault *fault)
{
    struct fault *copy = (void *)arena_copy(arena, fault, sizeof *fault);
    return copy && (copy->message = arena_string(arena, fault->message)) ? copy : NULL;
}

static struct value keep_fault(struct workspace *space, struct fault fault)
{
    const struct fault *kept = fault_copy(&space->scratch, &fault);
    return kept ? value_of_fault(kept) : value_out_of_memory(space);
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
    return keep_fault(space, (struct fault){.code = code, .message = text.message});
}

struct mention {
    char string[2 * sizeof(struct shown) + sizeof "'' in column ''"];
};

static struct mention mention(struct workspace *space, struct value value)
{
    struct mention said;
    value_to_text(space, &value);
    struct shown shown = text_shown(cell_text(value.cell));
    if (value.column)
        snprintf(said.string, sizeof said.string, "'%s' in column '%s'", shown.string,
                 text_shown(text_of(value.column)).string);
    else
        snprintf(said.string, sizeof said.string, "'%s'", shown.string);
    return said;
}

/* `reads` is the test that it failed, if `bad=null` is a way on where other cells pass that. */
static struct value refuse(struct workspace *space, const struct value *value, const char *wanted,
                           bool (*reads)(struct cell))
{
    if (space->bad_is_null)
        return value_null();
    struct error text;
    error_set(&text, EINVAL, "%s is not %s", mention(space, *value).string, wanted);
    return keep_fault(
        space, (struct fault){EINVAL, text.message, .column = value->column, .reads = reads});
}

struct value value_unreadable(struct workspace *space, const struct value *value,
                              const char *wanted)
{
    return refuse(space, value, wanted, NULL);
}

struct value value_clash(struct workspace *space, const struct value *a, const struct value *b)
{
    struct error text;
    if (a->kind == VALUE_TIME)
        error_set(&text, EINVAL,
                  "%s and %s have no one order: a time like 59:10 may be hours and minutes, or "
                  "minutes and seconds; write both like 0:59:10",
                  mention(space, *a).string, mention(space, *b).string);
    else
        error_set(&text, EINVAL, "%s and %s are in different units, %s and %s",
                  mention(space, *a).string, mention(space, *b).string, unit_name(a->number.unit),
                  unit_name(b->number.unit));
    return keep_fault(space, (struct fault){EINVAL, text.message, .is_clash = true});
}

struct value value_too_many_digits(struct workspace *space)
{
    return value_fault(space, E2BIG, "arithmetic is limited to %d digits and %d decimal places",
                       MAX_DIGITS, NUMBER_MAX_PLACES);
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

static bool reads_as_number(struct cell cell)
{
    struct number number;
    return number_read(cell, &number) == READOUT_OK;
}

static bool reads_as_time(struct cell cell)
{
    struct moment moment;
    return moment_read(cell, &moment) == READOUT_OK;
}

static bool reads_as_truth(struct cell cell)
{
    return cell_truth(cell) >= 0;
}

void value_to_number(struct workspace *space, struct value *value)
{
    if (value->kind <= VALUE_FAULT || value->kind == VALUE_NUMBER)
        return;
    enum readout readout = number_read(value->cell, &value->number);
    if (readout == READOUT_OK)
        value->kind = VALUE_NUMBER;
    else if (readout == READOUT_IN_DOUBT)
        *value = value_unreadable(
            space, value, "clear about its decimal mark: set `decimal` under `read` in the policy");
    else
        *value = readout == READOUT_MISSING ? value_null()
                                            : refuse(space, value, "a number", reads_as_number);
}

void value_to_time(struct workspace *space, struct value *value)
{
    if (value->kind == VALUE_TIME)
        return;
    value_to_text(space, value);
    if (value->kind <= VALUE_FAULT)
        return;
    enum readout readout = moment_read(value->cell, &value->moment);
    if (readout == READOUT_OK && space->in_rule &&
        moment_is_guessed(value->moment, value->cell.flags))
        *value = value_unreadable(
            space, value, "clear about its century: set `years_from` under `read` in the policy");
    else if (readout == READOUT_OK)
        value->kind = VALUE_TIME;
    else if (readout == READOUT_IN_DOUBT && !value->column)
        *value =
            value_unreadable(space, value, "clear about day and month: write a date as 2024-01-31");
    else if (readout == READOUT_IN_DOUBT)
        *value = value_unreadable(
            space, value, "clear about day and month: set `dates` under `read` in the policy");
    else
        *value = readout == READOUT_MISSING ? value_null()
                                            : refuse(space, value, "a date or time", reads_as_time);
}

void value_to_date(struct workspace *space, struct value *value)
{
    value_to_time(space, value);
    if (value->kind == VALUE_TIME && value->moment.is_clock)
        *value = value_unreadable(space, value, "a date, but a time of day");
}

static void write_number(struct workspace *space, struct value *value)
{
    char *room = value_room(space, NUMBER_TEXT_SIZE, value);
    if (!room)
        return;
    value->cell = number_cell(&value->number, room);
    if (!value->cell.len)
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
    value = refuse(space, &value, "true or false", reads_as_truth);
    return outcome_without(&value);
}

struct cell value_cell(struct workspace *space, struct value value)
{
    if (value.kind == VALUE_NUMBER)
        write_number(space, &value);
    return value.kind == VALUE_FAULT ? cell_of_fault(value.fault) : value.cell;
}
