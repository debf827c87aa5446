/* The functions of dates and times. */
#include <stdio.h>

#include "base/clock.h"
#include "expr/function_kinds.h"

enum { LAST_YEAR = 9999, LAST_CLOCK_HOUR = 999 };

/* Gives the length that it adds. */
static size_t put_fraction(char *out, int32_t nanoseconds)
{
    size_t len = nanoseconds ? (size_t)sprintf(out, ".%09d", nanoseconds) : 0;
    while (len && out[len - 1] == '0')
        len--;
    return len;
}

static struct value value_of_moment(struct workspace *space, struct moment moment, bool date_only)
{
    struct value value = {.kind = VALUE_TIME,
                          .moment = {moment.seconds, moment.nanoseconds, moment.is_clock}};
    char *room = value_room(space, MOMENT_TEXT_SIZE, &value);
    if (!room)
        return value;
    size_t len = moment_format(moment, date_only, room);
    len += put_fraction(room + len, moment.nanoseconds);
    value.cell = (struct cell){room, (uint32_t)len, CELL_BARE};
    return value;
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

CALL(quarter)
{
    return value_of_whole((moment_date(args[0].moment).month + 2) / 3);
}

CALL(minute)
{
    return value_of_whole(moment_minute(args[0].moment));
}

/* A time of day has no days or months. False if that has made the value null or a fault. */
static bool suits(struct workspace *space, struct value *time, const struct interval *interval)
{
    if (interval->whole_days)
        value_to_date(space, time);
    return time->kind == VALUE_TIME;
}

CALL(bucket)
{
    struct interval interval;
    interval_read(text_in(&args[1]), &interval);
    if (!suits(space, &args[0], &interval))
        return args[0];
    return value_of_moment(space, moment_bucket(args[0].moment, &interval), interval.whole_days);
}

CALL(date_diff)
{
    struct interval unit;
    interval_read(text_in(&args[2]), &unit);
    /* Nor has it any distance from a date. */
    unit.whole_days |= args[0].moment.is_clock != args[1].moment.is_clock;
    for (int i = 0; i < 2; i++)
        if (!suits(space, &args[i], &unit))
            return args[i];
    if (clock_forms_clash(args[0].moment.form | args[1].moment.form))
        return value_clash(space, &args[0], &args[1]);
    return value_of_whole(moment_difference(args[0].moment, args[1].moment, &unit));
}

static bool is_midnight(struct moment moment)
{
    return !moment.is_clock && moment.seconds % DAY_SECONDS == 0 && !moment.nanoseconds;
}

/* Whether its text could be read again. */
static bool is_in_range(struct moment moment)
{
    if (moment.is_clock)
        return moment.seconds >= 0 && moment.seconds / 3600 <= LAST_CLOCK_HOUR;
    int year = moment_date(moment).year;
    return year >= 0 && year <= LAST_YEAR;
}

CALL(date_add)
{
    struct interval step;
    interval_read_signed(text_in(&args[1]), &step);
    if (!suits(space, &args[0], &step))
        return args[0];
    struct moment moved = moment_add(args[0].moment, &step);
    if (!is_in_range(moved))
        return value_unreadable(space, &args[0],
                                moved.is_clock ? "between 0:00 and 999:59 after date_add"
                                               : "within the years 0 to 9999 after date_add");
    bool was_date =
        is_midnight(args[0].moment) && !memchr(args[0].cell.text, ':', args[0].cell.len);
    return value_of_moment(space, moved, was_date && is_midnight(moved));
}

static struct value misfit(struct workspace *space, const struct value *value, struct text format)
{
    if (moment_read(value->cell, &(struct moment){0}) == READOUT_MISSING || !value->cell.len)
        return value_null();
    char wanted[sizeof(struct shown) + sizeof "a time in the format ''"];
    snprintf(wanted, sizeof wanted, "a time in the format '%s'", text_shown(format).string);
    return value_unreadable(space, value, wanted);
}

CALL(parse_time)
{
    struct text format = text_in(&args[1]);
    struct moment moment;
    unsigned fields;
    moment_check_format(format, &fields);
    if (!moment_read_as(args[0].cell, format, &moment) || !is_in_range(moment))
        return misfit(space, &args[0], format);
    if (space->in_rule && moment_is_guessed(moment, args[0].cell.flags))
        return value_unreadable(
            space, &args[0],
            "clear about its century: set `years_from` under `read` in the policy");
    return value_of_moment(space, moment, fields == FIELDS_DATE);
}

int function_bind_today(struct arena *arena, struct node *call, int32_t day, struct error *err)
{
    char *text = arena_alloc(arena, MOMENT_TEXT_SIZE);
    if (!text)
        return fail_memory(err);
    struct moment midnight = {.seconds = (int64_t)(day ? day : clock_today()) * DAY_SECONDS};
    struct cell cell = {text, (uint32_t)moment_format(midnight, true, text), CELL_BARE};
    *call = (struct node){.kind = NODE_CONSTANT,
                          .constant = {.kind = VALUE_TIME, .cell = cell, .moment = midnight}};
    return 0;
}

/* It goes by the letters alone, so that no quote or comment can hide a call. */
bool expr_may_call_today(const char *text)
{
    while ((text = strcasestr(text, "today"))) {
        text += strlen("today");
        while (*text && ((uint8_t)*text <= ' ' || (*text & 0x80)))
            text++;
        if (*text == '(' || *text == '#')
            return true;
    }
    return false;
}

const struct function TIME_FUNCTIONS[] = {
    {"year", "d", year, 1, .kind = NODE_CALL},
    {"month", "d", month, 1, .kind = NODE_CALL},
    {"day", "d", day, 1, .kind = NODE_CALL},
    {"hour", "t", hour, 1, .kind = NODE_CALL},
    {"weekday", "d", weekday, 1, .kind = NODE_CALL},
    {"bucket", "tw", bucket, 2, .kind = NODE_CALL},
    {"quarter", "d", quarter, 1, .kind = NODE_CALL},
    {"minute", "t", minute, 1, .kind = NODE_CALL},
    {"date_diff", "ttu", date_diff, 3, .kind = NODE_CALL},
    {"date_add", "ta", date_add, 2, .kind = NODE_CALL},
    {"parse_time", "s%", parse_time, 2, .kind = NODE_CALL},
    {"today", "", NULL, 0, .kind = NODE_CONSTANT},
    {0},
};
