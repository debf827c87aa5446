#include "expr/function.h"

#include <math.h>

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
    struct value text = with_text(args[0], text_in(&args[0]));
    text.kind = VALUE_TEXT;
    text.cell.flags |= CELL_TEXT;
    return text;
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
    if (room)
        value_set_text(&args[0], (struct text){room, substitute(whole, old, new, room)});
    return args[0];
}

CALL(code)
{
    struct text rest = text_in(&args[0]);
    return rest.len ? value_of_whole(utf8_next(&rest)) : value_null();
}

/* The result has been left in the first argument, if it fits. */
static struct value computed(struct workspace *space, bool fits, struct value *args, unit_id unit)
{
    args[0].number.unit = unit;
    return fits ? value_of_number(args[0].number) : value_too_many_digits(space);
}

static bool has_infinity(const struct value *args)
{
    return number_is_infinite(&args[0].number) || number_is_infinite(&args[1].number);
}

/* Beside an infinite number, only its sign matters. */
static double rough(const struct value *value)
{
    double sign = (value->number.units > 0) - (value->number.units < 0);
    return number_is_infinite(&value->number) ? sign * INFINITY : sign;
}

/* `result` is infinite, zero, or no number at all, which is null. */
static struct value value_of_rough(double result)
{
    if (isnan(result))
        return value_null();
    return value_of_number(isinf(result) ? number_infinite(result < 0) : number_of(0));
}

CALL(add)
{
    unit_id a = args[0].number.unit, b = args[1].number.unit;
    if (units_clash(a, b))
        return value_clash(space, &args[0], &args[1]);
    if (has_infinity(args))
        return value_of_rough(rough(&args[0]) + rough(&args[1]));
    return computed(space, number_add(&args[0].number, &args[1].number, &args[0].number), args,
                    a | b);
}

CALL(subtract)
{
    args[count - 1].number.units = -args[count - 1].number.units;
    return count == 1 ? value_of_number(args[0].number) : add(space, args, count);
}

/* A percentage in a product or a quotient is only a factor. */
static unit_id currency_of(const struct value *value)
{
    return value->number.unit == UNIT_PERCENT ? 0 : value->number.unit;
}

CALL(multiply)
{
    if (has_infinity(args))
        return value_of_rough(rough(&args[0]) * rough(&args[1]));
    unit_id a = currency_of(&args[0]), b = currency_of(&args[1]);
    return computed(space, number_multiply(&args[0].number, &args[1].number, &args[0].number), args,
                    a && b ? 0 : a | b);
}

CALL(divide)
{
    if (!args[1].number.units)
        return value_null();
    if (has_infinity(args))
        return value_of_rough(rough(&args[0]) / rough(&args[1]));
    unit_id unit = currency_of(&args[1]) ? 0 : currency_of(&args[0]);
    return computed(space, number_divide(&args[0].number, &args[1].number, &args[0].number), args,
                    unit);
}

CALL(mod)
{
    if (!args[1].number.units || number_is_infinite(&args[0].number))
        return value_null();
    unit_id unit = args[0].number.unit;
    return computed(space,
                    has_infinity(args) ||
                        number_remainder(&args[0].number, &args[1].number, &args[0].number),
                    args, unit);
}

CALL(absolute)
{
    return args[0].number.units < 0 ? subtract(space, args, 1) : value_of_number(args[0].number);
}

CALL(round_off)
{
    struct number *number = &args[0].number;
    unit_id unit = number->unit;
    int32_t places = count > 1 ? (int32_t)whole_in(&args[1]) : 0;
    return computed(space, number_is_infinite(number) || number_round(number, places, number), args,
                    unit);
}

CALL(round_down)
{
    struct number *number = &args[0].number;
    unit_id unit = number->unit;
    return computed(space, number_is_infinite(number) || number_floor(number, number), args, unit);
}

CALL(bare_number)
{
    return computed(space, true, args, 0);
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
    if (interval.whole_days)
        value_to_date(space, &args[0]);
    if (args[0].kind != VALUE_TIME)
        return args[0];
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
    {"number", "n", bare_number, 1, .kind = NODE_CALL},
    {"abs", "n", absolute, 1, .kind = NODE_CALL},
    {"round", "ni", round_off, 1, .kind = NODE_CALL},
    {"floor", "n", round_down, 1, .kind = NODE_CALL},
    {"mod", "nn", mod, 2, .kind = NODE_CALL},
    {"year", "d", year, 1, .kind = NODE_CALL},
    {"month", "d", month, 1, .kind = NODE_CALL},
    {"day", "d", day, 1, .kind = NODE_CALL},
    {"hour", "t", hour, 1, .kind = NODE_CALL},
    {"weekday", "d", weekday, 1, .kind = NODE_CALL},
    {"bucket", "tw", bucket, 2, .kind = NODE_CALL},
    {"concat", NULL, NULL, 1, .kind = NODE_CONCAT},
    {"coalesce", NULL, NULL, 1, .kind = NODE_COALESCE},
    {"if", "???", NULL, 2, .kind = NODE_IF},
};

static const struct synonym SYNONYMS[] = {
    {"len", "length"},
    {"strlen", "length"},
    {"char_length", "length"},
    {"substring", "substr"},
    {"mid", "substr"},
    {"strip", "trim"},
    {"lcase", "lower"},
    {"tolower", "lower"},
    {"ucase", "upper"},
    {"toupper", "upper"},
    {"ifnull", "coalesce"},
    {"nvl", "coalesce"},
    {"iif", "if"},
    {"str", "text"},
    {"float", "number"},
    {"date_trunc", "bucket"},
    {"dayofweek", "weekday"},
    {"mode", NULL},
    {"days", NULL},
};

/* These belong in `agg`, so no function is what was meant. */
static bool is_aggregate(struct text name)
{
    static const char *const names[] = {"count", "count_distinct", "sum",   "avg", "mean", "min",
                                        "max",   "median",         "stddev"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_same_name(name, text_of(names[i])))
            return true;
    return false;
}

int function_find(struct text name, const struct function **function, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        *function = &FUNCTIONS[i];
        if (text_same_name(name, text_of(FUNCTIONS[i].name)))
            return 0;
    }
    if (is_aggregate(name))
        return fail(err, EINVAL, "no function '%s'; an aggregate goes in agg, as in agg=%s(x)",
                    text_shown(name).string,
                    text_same_name(name, text_of("mean")) ? "avg" : text_shown(name).string);
    struct suggestion suggestion = suggestion_for(name);
    suggestion_translate(&suggestion, SYNONYMS, COUNT_OF(SYNONYMS));
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++)
        suggestion_offer_function(&suggestion, FUNCTIONS[i].name);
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
    else if (parameter == 'd')
        value_to_date(space, argument);
    else if (parameter == 'w')
        to_width(space, argument);
    else if (parameter == 'f' && space->caseless)
        to_folded(space, argument);
    else
        value_to_text(space, argument);
}
