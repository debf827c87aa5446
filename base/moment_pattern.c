/* Reads a time by a format. Unlike strptime(), it knows no locale and takes no 31 February. */
#include "base/cursor.h"
#include "base/moment_fields.h"
#include "base/util.h"

struct time_draft {
    struct text rest;
    uint32_t flags;
    struct date date;
    int day_of_year, hour, minute, second;
    bool is_afternoon;
    bool is_epoch; /* it counts from a moment in UTC, whatever zone stands beside it */
    uint64_t epoch;
    struct moment moment; /* its fraction, and what its zone adds */
};

/* Takes the letter of a directive whose `%` is gone. `%-d` is `%d`. */
static char take_directive(struct text *format)
{
    cursor_take(format, "-");
    return (char)(format->len ? *cursor_skip(format, 1).data : 0);
}

static bool has_any(const bool seen[128], const char *letters)
{
    while (*letters && !seen[(int)*letters])
        letters++;
    return *letters;
}

const char *moment_check_format(struct text format, unsigned *fields)
{
    bool seen[128] = {0};
    while (format.len) {
        if (*cursor_skip(&format, 1).data != '%')
            continue;
        char letter = take_directive(&format);
        if (!letter || !strchr("YymbBdejaAHIpMSfzZsFT%", letter))
            return "has a % before none of Y y m b B d e j a A H I p M S f z Z s F T %";
        if (seen[(int)letter] && letter != '%')
            return "has a field twice; %m is the month, and %M the minute";
        seen[(int)letter] = true;
    }
    *fields = (has_any(seen, "YymbBdejFs") ? FIELDS_DATE : 0) |
              (has_any(seen, "HIMSfTs") ? FIELDS_CLOCK : 0) |
              (has_any(seen, "zZ") ? FIELDS_ZONE : 0);
    if (!(*fields & (FIELDS_DATE | FIELDS_CLOCK)))
        return "has no fields, such as those of %Y-%m-%d";
    if (seen['s'] && has_any(seen, "YymbBdejFHIMST"))
        return "has %s, the seconds since 1970, beside other fields; %S is the second";
    if (*fields != FIELDS_CLOCK && !has_any(seen, "YyFs"))
        return "has no year";
    if (has_any(seen, "de") && !has_any(seen, "mbB"))
        return "has a day but no month; %m is the month, and %M the minute";
    return seen['I'] == seen['p'] ? NULL : "needs both %I and %p, or neither";
}

/* Fields may touch, so it takes `most` digits at most. */
static bool take_number(struct time_draft *draft, size_t least, size_t most, int *value)
{
    size_t len = 0;
    for (*value = 0; len < most && ascii_digit(cursor_peek(draft->rest, 0)); len++)
        *value = *value * 10 + (*cursor_skip(&draft->rest, 1).data - '0');
    return len >= least;
}

static bool take_short_year(struct time_draft *draft)
{
    bool is_there = take_number(draft, 2, 2, &draft->date.year);
    draft->date.year = moment_full_year(draft->date.year, draft->flags);
    draft->moment.has_short_year = true;
    return is_there;
}

static bool take_weekday(struct time_draft *draft)
{
    static const char *const names[][2] = {{"mon", "day"},   {"tue", "sday"}, {"wed", "nesday"},
                                           {"thu", "rsday"}, {"fri", "day"},  {"sat", "urday"},
                                           {"sun", "day"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (cursor_take(&draft->rest, names[i][0])) {
            cursor_take(&draft->rest, names[i][1]);
            return true;
        }
    }
    return false;
}

static bool take_twelve_hours(struct time_draft *draft)
{
    bool is_hour = take_number(draft, 1, 2, &draft->hour) && draft->hour >= 1 && draft->hour <= 12;
    draft->hour %= 12;
    return is_hour;
}

static bool take_half_of_day(struct time_draft *draft)
{
    draft->is_afternoon = cursor_take(&draft->rest, "pm");
    return draft->is_afternoon || cursor_take(&draft->rest, "am");
}

static bool take_fraction(struct time_draft *draft)
{
    struct text digits = cursor_digits(&draft->rest);
    for (size_t i = 0; i < 9; i++)
        draft->moment.nanoseconds =
            draft->moment.nanoseconds * 10 + (i < digits.len ? digits.data[i] - '0' : 0);
    return digits.len;
}

static bool take_epoch(struct time_draft *draft)
{
    draft->is_epoch = true;
    return text_to_count(cursor_digits(&draft->rest), &draft->epoch) && !(draft->epoch >> 40);
}

static bool take_all(struct time_draft *draft, struct text format);

static bool take_field(struct time_draft *draft, char letter)
{
    size_t before = draft->rest.len;
    switch (letter) {
    case 'Y':
        return take_number(draft, 4, 4, &draft->date.year);
    case 'y':
        return take_short_year(draft);
    case 'm':
        return take_number(draft, 1, 2, &draft->date.month);
    case 'b':
    case 'B':
        return moment_take_month_name(&draft->rest, &draft->date.month);
    case 'd':
    case 'e':
        cursor_take_spaces(&draft->rest);
        return take_number(draft, 1, 2, &draft->date.day);
    case 'j':
        return take_number(draft, 1, 3, &draft->day_of_year) && draft->day_of_year;
    case 'a':
    case 'A':
        return take_weekday(draft);
    case 'H':
        return take_number(draft, 1, 2, &draft->hour) && draft->hour < 24;
    case 'I':
        return take_twelve_hours(draft);
    case 'p':
        return take_half_of_day(draft);
    case 'M':
        return take_number(draft, 1, 2, &draft->minute) && draft->minute < 60;
    case 'S':
        return take_number(draft, 1, 2, &draft->second) && draft->second <= 60;
    case 'f':
        return take_fraction(draft);
    case 'z':
    case 'Z':
        return moment_take_zone(&draft->rest, &draft->moment) && draft->rest.len < before;
    case 's':
        return take_epoch(draft);
    case 'F':
        return take_all(draft, text_of("%Y-%m-%d"));
    case 'T':
        return take_all(draft, text_of("%H:%M:%S"));
    default:
        return cursor_take(&draft->rest, "%");
    }
}

static bool take_all(struct time_draft *draft, struct text format)
{
    bool fits = true;
    while (fits && format.len) {
        if (cursor_take_spaces(&format))
            cursor_take_spaces(&draft->rest);
        else if (cursor_take(&format, "%"))
            fits = take_field(draft, take_directive(&format));
        else if ((fits = draft->rest.len && *draft->rest.data == *cursor_skip(&format, 1).data))
            cursor_skip(&draft->rest, 1);
    }
    return fits;
}

/* False if there is no such day. */
static bool count_days(const struct time_draft *draft, int64_t *days)
{
    struct date date = draft->date;
    if (date.month < 1 || date.month > 12 || date.day < 1 ||
        date.day > month_length(date.year, date.month))
        return false;
    if (!draft->day_of_year) {
        *days = date_days(date);
        return true;
    }
    *days = date_days((struct date){date.year, 1, 1}) + draft->day_of_year - 1;
    return *days < date_days((struct date){date.year + 1, 1, 1});
}

bool moment_read_as(struct cell cell, struct text format, struct moment *moment)
{
    struct time_draft draft = {text_trim(cell_text(cell)), cell.flags, .date = {1970, 1, 1}};
    unsigned fields;
    int64_t days;
    if (moment_check_format(format, &fields) || !take_all(&draft, format) || draft.rest.len ||
        !count_days(&draft, &days))
        return false;
    *moment = draft.moment;
    const int hour = draft.is_afternoon ? draft.hour % 12 + 12 : draft.hour;
    moment->seconds += ((days * 24 + hour) * 60 + draft.minute) * 60 + draft.second;
    if (draft.is_epoch)
        moment->seconds = (int64_t)draft.epoch;
    moment->is_clock = !(fields & FIELDS_DATE);
    return true;
}
