#include "expr/function.h"

#include "base/cursor.h"
#include "base/suggest.h"
#include "base/util.h"

/* The shape of every function, of which few need all three. */
#define CALL(name)                                                                                 \
    static struct value name(__attribute__((unused)) struct workspace *space, struct value *args,  \
                             __attribute__((unused)) uint32_t count)

static struct text text_in(const struct value *value)
{
    return cell_text(value->cell);
}

static int64_t whole_in(const struct value *value)
{
    return (int64_t)value->number.units;
}

static struct value value_of_whole(int64_t whole)
{
    return value_of_number(number_of(whole));
}

static struct value with_text(struct value value, struct text text)
{
    value_set_text(&value, text);
    return value;
}

bool text_holds(struct text text, struct text part, enum place place)
{
    if (part.len > text.len)
        return false;
    if (place == PLACE_ANYWHERE)
        return memmem(text.data, text.len, part.data, part.len);
    return !memcmp(text.data + (place == PLACE_END ? text.len - part.len : 0), part.data, part.len);
}

CALL(contains)
{
    return value_of_truth(text_holds(text_in(&args[0]), text_in(&args[1]), PLACE_ANYWHERE));
}

CALL(starts_with)
{
    return value_of_truth(text_holds(text_in(&args[0]), text_in(&args[1]), PLACE_START));
}

CALL(ends_with)
{
    return value_of_truth(text_holds(text_in(&args[0]), text_in(&args[1]), PLACE_END));
}

CALL(lower)
{
    value_map(space, &args[0], unicode_lower);
    return args[0];
}

CALL(upper)
{
    value_map(space, &args[0], unicode_upper);
    return args[0];
}

CALL(trim)
{
    return with_text(args[0], text_trim(text_in(&args[0])));
}

CALL(force_text)
{
    args[0].kind = VALUE_TEXT;
    return with_text(args[0], text_in(&args[0]));
}

static int64_t count_points(struct text text)
{
    int64_t points = 0;
    for (; text.len; points++)
        utf8_next(&text);
    return points;
}

/* The code points from `start` up to `end`, counted from 0. Either may lie outside the text. */
static struct value slice(struct value value, int64_t start, int64_t end)
{
    struct text rest = text_in(&value);
    int64_t at = 0;
    for (; at < start && rest.len; at++)
        utf8_next(&rest);
    struct text from = rest;
    for (; at < end && rest.len; at++)
        utf8_next(&rest);
    return with_text(value, (struct text){from.data, from.len - rest.len});
}

CALL(length)
{
    return value_of_whole(count_points(text_in(&args[0])));
}

CALL(left)
{
    return slice(args[0], 0, whole_in(&args[1]));
}

CALL(right)
{
    return slice(args[0], count_points(text_in(&args[0])) - whole_in(&args[1]), INT64_MAX);
}

CALL(substr)
{
    int64_t start = whole_in(&args[1]);
    start += start < 0 ? count_points(text_in(&args[0])) : -1;
    return slice(args[0], start, count > 2 ? start + whole_in(&args[2]) : INT64_MAX);
}

/* Gives the length of the result, which it writes if there is an `out`. */
static size_t substitute(struct text rest, struct text old, struct text new, char *out)
{
    size_t len = 0;
    for (const char *found; (found = memmem(rest.data, rest.len, old.data, old.len));) {
        struct text before = cursor_skip(&rest, (size_t)(found - rest.data));
        if (out)
            memcpy(mempcpy(out + len, before.data, before.len), new.data, new.len);
        len += before.len + new.len;
        cursor_skip(&rest, old.len);
    }
    if (out)
        memcpy(out + len, rest.data, rest.len);
    return len + rest.len;
}

CALL(replace)
{
    struct text whole = text_in(&args[0]);
    struct text old = text_in(&args[1]);
    struct text new = text_in(&args[2]);
    if (!old.len)
        return args[0];
    char *room = value_room(space, substitute(whole, old, new, NULL), &args[0]);
    if (!room)
        return args[0];
    return with_text(args[0], (struct text){room, substitute(whole, old, new, room)});
}

CALL(code)
{
    struct text rest = text_in(&args[0]);
    return rest.len ? value_of_whole(utf8_next(&rest)) : value_null();
}

/* The result has been left in the first argument, if it fits. */
static struct value computed(struct workspace *space, bool fits, const struct value *args)
{
    return fits ? value_of_number(args[0].number) : value_too_many_digits(space);
}

CALL(add)
{
    return computed(space, number_add(&args[0].number, &args[1].number, &args[0].number), args);
}

CALL(subtract)
{
    if (count == 1) {
        args[0].number.units = -args[0].number.units;
        return value_of_number(args[0].number);
    }
    return computed(space, number_subtract(&args[0].number, &args[1].number, &args[0].number),
                    args);
}

CALL(multiply)
{
    return computed(space, number_multiply(&args[0].number, &args[1].number, &args[0].number),
                    args);
}

CALL(divide)
{
    if (!args[1].number.units)
        return value_null();
    return computed(space, number_divide(&args[0].number, &args[1].number, &args[0].number), args);
}

CALL(mod)
{
    if (!args[1].number.units)
        return value_null();
    return computed(space, number_remainder(&args[0].number, &args[1].number, &args[0].number),
                    args);
}

CALL(absolute)
{
    return args[0].number.units < 0 ? subtract(space, args, 1) : value_of_number(args[0].number);
}

CALL(round_off)
{
    int32_t places = count > 1 ? (int32_t)whole_in(&args[1]) : 0;
    return computed(space, number_round(&args[0].number, places, &args[0].number), args);
}

CALL(round_down)
{
    return computed(space, number_floor(&args[0].number, &args[0].number), args);
}

CALL(year)
{
    return value_of_whole(moment_date(args[0].moment).year);
}

CALL(month)
{
    return value_of_whole(moment_date(args[0].moment).month);
}

CALL(day)
{
    return value_of_whole(moment_date(args[0].moment).day);
}

CALL(hour)
{
    return value_of_whole(moment_hour(args[0].moment));
}

CALL(weekday)
{
    return value_of_whole(moment_weekday(args[0].moment));
}

CALL(bucket)
{
    struct interval interval;
    interval_read(text_in(&args[1]), &interval);
    struct value start = {.kind = VALUE_TIME, .moment = moment_bucket(args[0].moment, &interval)};
    char *room = value_room(space, MOMENT_TEXT_SIZE, &start);
    if (!room)
        return start;
    size_t len = moment_format(start.moment, interval.whole_days, room);
    start.cell = (struct cell){room, (uint32_t)len, CELL_BARE};
    return start;
}

static const struct function FUNCTIONS[] = {
    {"+", "nn", add, 2, .kind = NODE_CALL},
    {"-", "nn", subtract, 1, .kind = NODE_CALL},
    {"*", "nn", multiply, 2, .kind = NODE_CALL},
    {"/", "nn", divide, 2, .kind = NODE_CALL},
    {"contains", "ff", contains, 2, NODE_CALL, true, PLACE_ANYWHERE},
    {"starts_with", "ff", starts_with, 2, NODE_CALL, true, PLACE_START},
    {"ends_with", "ff", ends_with, 2, NODE_CALL, true, PLACE_END},
    {"lower", "s", lower, 1, .kind = NODE_CALL},
    {"upper", "s", upper, 1, .kind = NODE_CALL},
    {"trim", "s", trim, 1, .kind = NODE_CALL},
    {"length", "s", length, 1, .kind = NODE_CALL},
    {"left", "si", left, 2, .kind = NODE_CALL},
    {"right", "si", right, 2, .kind = NODE_CALL},
    {"substr", "sii", substr, 2, .kind = NODE_CALL},
    {"replace", "ffs", replace, 3, .kind = NODE_CALL},
    {"code", "s", code, 1, .kind = NODE_CALL},
    {"text", "s", force_text, 1, .kind = NODE_CALL},
    {"abs", "n", absolute, 1, .kind = NODE_CALL},
    {"round", "ni", round_off, 1, .kind = NODE_CALL},
    {"floor", "n", round_down, 1, .kind = NODE_CALL},
    {"mod", "nn", mod, 2, .kind = NODE_CALL},
    {"year", "t", year, 1, .kind = NODE_CALL},
    {"month", "t", month, 1, .kind = NODE_CALL},
    {"day", "t", day, 1, .kind = NODE_CALL},
    {"hour", "t", hour, 1, .kind = NODE_CALL},
    {"weekday", "t", weekday, 1, .kind = NODE_CALL},
    {"bucket", "tw", bucket, 2, .kind = NODE_CALL},
    {"concat", NULL, NULL, 1, .kind = NODE_CONCAT},
    {"coalesce", NULL, NULL, 1, .kind = NODE_COALESCE},
    {"if", "???", NULL, 2, .kind = NODE_IF},
};

int function_find(struct text name, const struct function **function, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        *function = &FUNCTIONS[i];
        if (text_same_name(name, text_of(FUNCTIONS[i].name)))
            return 0;
    }
    struct suggestion suggestion = suggestion_for(name);
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++)
        suggestion_offer(&suggestion, FUNCTIONS[i].name);
    return fail(err, EINVAL, "no function '%s'%s", text_shown(name).string, suggestion.hint);
}

int function_check_count(const struct function *function, uint32_t count, struct error *err)
{
    size_t most = function->parameters ? strlen(function->parameters) : SIZE_MAX;
    if (count >= function->least && count <= most)
        return 0;
    size_t bound = count < function->least ? function->least : most;
    const char *side = count < function->least ? "at least " : "at most ";
    return fail(err, EINVAL, "%s takes %s%zu argument%s, not %u", function->name,
                function->least == most ? "" : side, bound, bound == 1 ? "" : "s", count);
}

/* Clamped to what no text or number reaches, so that sums of these cannot overflow. */
static void to_whole(struct workspace *space, struct value *value)
{
    value_to_number(space, value);
    if (value->kind != VALUE_NUMBER)
        return;
    bool exact;
    int64_t whole = number_units_at(&value->number, 0, &exact);
    int64_t clamped = MAX(-INT32_MAX, MIN(whole, INT32_MAX));
    if (exact || clamped != whole)
        *value = value_of_whole(clamped);
    else
        *value = value_unreadable(space, value, "a whole number");
}

static void to_width(struct workspace *space, struct value *value)
{
    struct interval interval;
    value_to_text(space, value);
    if (value->kind > VALUE_FAULT && !interval_read(text_in(value), &interval))
        *value = value_unreadable(space, value, "a width such as '15m', in s, m, h, d, w, mo or y");
}

/* Text that is all invisible stays as it is, or it would be found in every cell. */
static void to_folded(struct workspace *space, struct value *value)
{
    value_to_text(space, value);
    struct value written = *value;
    value_fold(space, value, FOLD_CASE);
    if (value_is_empty(value))
        *value = written;
}

void function_convert(const struct function *function, uint32_t index, struct workspace *space,
                      struct value *argument)
{
    char parameter = function->parameters[index];
    if (parameter == 'n')
        value_to_number(space, argument);
    else if (parameter == 'i')
        to_whole(space, argument);
    else if (parameter == 't')
        value_to_time(space, argument);
    else if (parameter == 'w')
        to_width(space, argument);
    else if (parameter == 'f' && space->caseless)
        to_folded(space, argument);
    else
        value_to_text(space, argument);
}
