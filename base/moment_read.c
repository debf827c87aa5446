/* The one reader of dates and times. */
#include "base/moment.h"

#include <strings.h>

#include "base/cursor.h"
#include "base/moment_fields.h"
#include "base/word.h"

static inline bool is_date(struct date date)
{
    static const uint8_t lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (date.month < 1 || date.month > 12 || date.day < 1)
        return false;
    if (date.day <= lengths[date.month - 1])
        return true;
    return date.day == 29 && date.year % 4 == 0 && (date.year % 100 || date.year % 400 == 0);
}

/* Matches 8 bytes with a shape such as "00:00:00", and gives in each byte the value of the two
 * digits that start there. */
static inline bool read_shape(const char *bytes, const char *shape, uint64_t *pairs)
{
    uint64_t marks = ((word_at(shape) ^ 0x3030303030303030U) + 0x7F7F7F7F7F7F7F7FU) >> 7;
    uint64_t word = word_at(bytes) ^ word_at(shape);
    *pairs = word * 10 + (word >> 8);
    uint64_t limits = 0x7676767676767676U + 9 * (marks & 0x0101010101010101U);
    return !(((word + limits) | word) & 0x8080808080808080U);
}

static inline __attribute__((always_inline)) bool read_iso_date(struct text text, struct date *date)
{
    uint64_t front;
    uint64_t back;
    if (text.len < 10 || !read_shape(text.data, "0000-00-", &front) ||
        !read_shape(text.data + 2, "00-00-00", &back))
        return false;
    *date = (struct date){(uint8_t)front * 100 + (uint8_t)back, (uint8_t)(back >> 24),
                          (uint8_t)(back >> 48)};
    return is_date(*date);
}

/* The usual spellings, without a loop: 2024-01-31, and 2024-01-31T10:15:00 with or without Z. */
static inline bool read_usual(struct text text, struct moment *moment)
{
    struct date date;
    if (!read_iso_date(text, &date))
        return false;
    *moment = (struct moment){.seconds = date_days(date) * DAY_SECONDS};
    if (text.len == 10)
        return true;
    uint64_t pairs;
    if ((text.len != 19 && (text.len != 20 || text.data[19] != 'Z')) ||
        (text.data[10] != 'T' && text.data[10] != ' ') ||
        !read_shape(text.data + 11, "00:00:00", &pairs))
        return false;
    int hour = (uint8_t)pairs;
    int minute = (uint8_t)(pairs >> 24);
    int second = (uint8_t)(pairs >> 48);
    moment->seconds += hour * 3600 + minute * 60 + second;
    return hour < 24 && minute < 60 && second < 60;
}

/* Takes a run of `least` to `most` digits, or nothing. */
static bool take_field(struct text *rest, size_t least, size_t most, int *value)
{
    struct text after = *rest;
    struct text digits = cursor_digits(&after);
    if (digits.len < least || digits.len > most)
        return false;
    *value = 0;
    for (size_t i = 0; i < digits.len; i++)
        *value = *value * 10 + (digits.data[i] - '0');
    *rest = after;
    return true;
}

/* Gives the mark that it took from between two parts of a date, or 0. */
static char take_mark(struct text *rest)
{
    char mark = cursor_peek(*rest, 0);
    if (mark != '-' && mark != '/' && mark != '.' && mark != ',')
        return cursor_take_spaces(rest) ? ' ' : 0;
    cursor_skip(rest, 1);
    cursor_take_spaces(rest);
    return mark;
}

bool moment_take_month_name(struct text *rest, int *month)
{
    static const char *const names[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
    size_t len = 0;
    while (ascii_letter(cursor_peek(*rest, len)))
        len++;
    for (int i = 0; i < 12 && len >= 3; i++) {
        bool usual = len == 3 || len == strlen(names[i]) || (len == 4 && i == 8);
        if (usual && strncasecmp(names[i], rest->data, len) == 0) {
            cursor_skip(rest, len);
            *month = i + 1;
            return true;
        }
    }
    return false;
}

static bool separates_digits(char mark)
{
    return mark == '-' || mark == '/' || mark == '.';
}

/* `date` has been read day first. */
static enum readout settle_order(struct date *date, uint32_t flags)
{
    struct date swapped = {date->year, date->day, date->month};
    if (flags & CELL_DAY_FIRST)
        return READOUT_OK;
    if ((flags & CELL_MONTH_FIRST) || !is_date(*date))
        *date = swapped;
    else if (is_date(swapped) && date->day != date->month)
        return READOUT_IN_DOUBT;
    return READOUT_OK;
}

/* A date on its way to being read. */
struct moment_parts {
    struct date date;
    uint32_t flags;
    bool has_short_year;
};

int moment_full_year(int digits, uint32_t flags)
{
    int set = (int)((flags & CELL_YEARS) >> CELL_YEARS_SHIFT);
    int first = set ? set + YEARS_BIAS : USUAL_YEARS_FROM;
    return first + (digits + 100 - first % 100) % 100;
}

/* Four digits, or two, which are left as they are. */
static bool take_year(struct text *rest, struct moment_parts *draft)
{
    if (take_field(rest, 4, 4, &draft->date.year))
        return true;
    return draft->has_short_year = take_field(rest, 2, 2, &draft->date.year);
}

/* `January 31, 2024`, or a month alone, which is its first day: `Jan 2024`, `Jan-24`. */
static enum readout take_after_month(struct text *rest, struct moment_parts *draft)
{
    char mark = take_mark(rest);
    struct text after = *rest;
    if (take_field(&after, 1, 2, &draft->date.day) && take_mark(&after) &&
        take_year(&after, draft)) {
        *rest = after;
    } else {
        draft->date.day = 1;
        if (!take_year(rest, draft) || rest->len || (draft->has_short_year && mark != '-'))
            return READOUT_UNREADABLE;
    }
    if (draft->has_short_year)
        draft->date.year = moment_full_year(draft->date.year, draft->flags);
    return mark ? READOUT_OK : READOUT_UNREADABLE;
}

/* The date has been read day first, and its year has two digits. */
static enum readout settle_short_year(struct moment_parts *draft, bool is_named)
{
    struct date *date = &draft->date;
    struct date reversed = {moment_full_year(date->day, draft->flags), date->month, date->year};
    date->year = moment_full_year(date->year, draft->flags);
    enum readout readout = is_named ? READOUT_OK : settle_order(date, draft->flags);
    bool may_be_first = (draft->flags & CELL_YEAR_DOUBT) && is_date(reversed);
    if ((draft->flags & CELL_YEAR_FIRST) || (may_be_first && !is_date(*date))) {
        *date = reversed;
        return READOUT_OK;
    }
    return may_be_first && date_days(reversed) != date_days(*date) ? READOUT_IN_DOUBT : readout;
}

/* 20240131 */
static bool take_compact_date(struct text *rest, struct date *date)
{
    int digits;
    if (cursor_peek(*rest, 0) == '0' || !take_field(rest, 8, 8, &digits))
        return false;
    *date = (struct date){digits / 10000, digits / 100 % 100, digits % 100};
    return true;
}

static enum readout take_date(struct text *rest, struct moment_parts *draft)
{
    struct date *date = &draft->date;
    if (moment_take_month_name(rest, &date->month))
        return take_after_month(rest, draft);
    bool year_first = take_field(rest, 4, 4, &date->year);
    if (!year_first && !take_field(rest, 1, 2, &date->day))
        return take_compact_date(rest, date) ? READOUT_OK : READOUT_UNREADABLE;
    char mark = take_mark(rest);
    bool named = moment_take_month_name(rest, &date->month);
    if (named && year_first && !rest->len) {
        date->day = 1;
        return READOUT_OK;
    }
    if (named)
        take_mark(rest);
    bool read = named || (separates_digits(mark) && take_field(rest, 1, 2, &date->month) &&
                          take_mark(rest) == mark);
    if (!read || !(year_first ? take_field(rest, 1, 2, &date->day) : take_year(rest, draft)))
        return READOUT_UNREADABLE;
    if (!draft->has_short_year)
        return named || year_first ? READOUT_OK : settle_order(date, draft->flags);
    bool is_code = (draft->flags & CELL_CODES) && !named && mark != '/';
    return is_code ? READOUT_UNREADABLE : settle_short_year(draft, named);
}

static bool take_fraction(struct text *rest, int32_t *nanoseconds)
{
    if (!cursor_take(rest, ".") && !cursor_take(rest, ","))
        return true;
    struct text digits = cursor_digits(rest);
    for (size_t i = 0; i < 9; i++)
        *nanoseconds = *nanoseconds * 10 + (i < digits.len ? digits.data[i] - '0' : 0);
    return digits.len > 0;
}

/* Adds the time of day to the moment. With no date its hours may pass 24, as in a timetable. */
static bool take_clock(struct text *rest, struct moment *moment)
{
    int hour;
    int minute = 0;
    int second = 0;
    if (!take_field(rest, 1, moment->is_clock ? 3 : 2, &hour))
        return false;
    bool has_minutes = cursor_take(rest, ":");
    if (has_minutes && !take_field(rest, 2, 2, &minute))
        return false;
    if (moment->is_clock && has_minutes && cursor_peek(*rest, 0) == '.') {
        moment->seconds = hour * 60 + minute; /* only seconds have a fraction */
        moment->form = CLOCK_NO_HOURS;
        return minute < 60 && take_fraction(rest, &moment->nanoseconds);
    }
    bool has_seconds = cursor_take(rest, ":");
    if (has_seconds &&
        !(take_field(rest, 2, 2, &second) && take_fraction(rest, &moment->nanoseconds)))
        return false;
    cursor_take_spaces(rest);
    bool afternoon = cursor_take(rest, "pm") || cursor_take(rest, "p.m.");
    if (afternoon || cursor_take(rest, "am") || cursor_take(rest, "a.m.")) {
        if (hour < 1 || hour > 12)
            return false;
        hour = hour % 12 + 12 * afternoon;
    } else if (!has_minutes) {
        return false;
    } else if (moment->is_clock) {
        unsigned past_day = hour * 60 + minute > 24 * 60 ? CLOCK_PAST_DAY : 0;
        moment->form = has_seconds ? CLOCK_THREE_PARTS : CLOCK_TWO_PARTS | past_day;
    }
    moment->seconds += hour * 3600 + minute * 60 + second;
    bool day_end = hour == 24 && !minute && !second && !moment->nanoseconds;
    return day_end || ((hour < 24 || moment->is_clock) && minute < 60 && second <= 60);
}

bool moment_take_zone(struct text *rest, struct moment *moment)
{
    cursor_take_spaces(rest);
    if (cursor_take(rest, "z"))
        return true;
    if (!cursor_take(rest, "utc"))
        cursor_take(rest, "gmt");
    bool west = cursor_take(rest, "-") || cursor_take(rest, "\u2212");
    if (!west && !cursor_take(rest, "+"))
        return true;
    int hours;
    int minutes = 0;
    if (take_field(rest, 4, 4, &hours)) {
        minutes = hours % 100;
        hours /= 100;
    } else if (!take_field(rest, 1, 2, &hours) ||
               (cursor_take(rest, ":") && !take_field(rest, 2, 2, &minutes))) {
        return false;
    }
    int offset = hours * 3600 + minutes * 60;
    moment->seconds += west ? offset : -offset;
    return hours < 24 && minutes < 60;
}

static bool take_time(struct text *rest, struct moment *moment)
{
    cursor_take(rest, ",");
    return (cursor_take(rest, "t") || cursor_take_spaces(rest)) && take_clock(rest, moment) &&
           moment_take_zone(rest, moment);
}

static __attribute__((noinline)) enum readout read_any(struct text text, uint32_t flags,
                                                       struct moment *moment)
{
    text = text_trim(text);
    struct text rest = text;
    struct moment_parts draft = {.flags = flags};
    enum readout readout = take_date(&rest, &draft);
    if (readout == READOUT_UNREADABLE || !is_date(draft.date)) {
        rest = text;
        *moment = (struct moment){.is_clock = true};
        return take_clock(&rest, moment) && !rest.len ? READOUT_OK : readout_of_word(text);
    }
    *moment = (struct moment){.seconds = date_days(draft.date) * DAY_SECONDS,
                              .has_short_year = draft.has_short_year};
    return !rest.len || (take_time(&rest, moment) && !rest.len) ? readout : READOUT_UNREADABLE;
}

enum readout moment_read(struct cell cell, struct moment *moment)
{
    if (cell.flags & CELL_FAULT)
        return READOUT_UNREADABLE;
    if (cell_is_null(cell))
        return READOUT_MISSING;
    if (read_usual(cell_text(cell), moment))
        return READOUT_OK;
    return read_any(cell_text(cell), cell.flags, moment);
}

bool moment_read_iso(struct text text, struct moment *moment)
{
    struct date date;
    return read_iso_date(text, &date) && read_any(text, 0, moment) == READOUT_OK;
}
