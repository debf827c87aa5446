/* The calendar: parts of a moment, buckets, and the ISO form. */
#include "base/moment.h"

#include <stdio.h>

#include "base/cursor.h"
#include "base/util.h"

enum { FIRST_MONDAY = 4 * DAY_SECONDS, MOST_YEARS = 1000 };

/* Never negative. */
static int64_t modulo(int64_t value, int64_t divisor)
{
    int64_t rest = value % divisor;
    return rest < 0 ? rest + divisor : rest;
}

static int64_t days_of(struct moment moment)
{
    return (moment.seconds - modulo(moment.seconds, DAY_SECONDS)) / DAY_SECONDS;
}

int month_length(int year, int month)
{
    struct date next = {year + month / 12, month % 12 + 1, 1};
    return (int)(date_days(next) - date_days((struct date){year, month, 1}));
}

struct date moment_date(struct moment moment)
{
    int64_t days = days_of(moment) + 2472632; /* since 1 March -4800 */
    int64_t centuries = (4 * days + 3) / 146097;
    days -= 146097 * centuries / 4;
    int64_t years = (4 * days + 3) / 1461;
    days -= 1461 * years / 4;
    int64_t months = (5 * days + 2) / 153;
    return (struct date){(int)(100 * centuries + years - 4800 + months / 10),
                         (int)((months + 2) % 12 + 1), (int)(days - (153 * months + 2) / 5 + 1)};
}

int moment_hour(struct moment moment)
{
    return (int)(modulo(moment.seconds, DAY_SECONDS) / 3600);
}

int moment_minute(struct moment moment)
{
    return (int)(modulo(moment.seconds, 3600) / 60);
}

int moment_weekday(struct moment moment)
{
    return (int)modulo(days_of(moment) + 3, 7) + 1;
}

static bool read_amount(struct text text, int64_t sign, struct interval *interval)
{
    static const struct {
        const char *name;
        struct interval one;
    } units[] = {
        {"s", {.seconds = 1}},
        {"m", {.seconds = 60}},
        {"h", {.seconds = 3600}},
        {"d", {.seconds = DAY_SECONDS, .whole_days = true}},
        {"w", {.seconds = INT64_C(7) * DAY_SECONDS, .origin = FIRST_MONDAY, .whole_days = true}},
        {"mo", {.months = 1, .whole_days = true}},
        {"y", {.months = 12, .whole_days = true}},
    };
    struct text digits = cursor_digits(&text);
    uint64_t count = 1;
    if (digits.len && (!text_to_count(digits, &count) || count > UINT32_MAX))
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!text_equal(text, text_of(units[i].name)))
            continue;
        *interval = units[i].one;
        interval->seconds *= sign * (int64_t)count;
        interval->months *= sign * (int64_t)count;
        return sign * (interval->months / 12 + interval->seconds / DAY_SECONDS / 365) <= MOST_YEARS;
    }
    return false;
}

bool interval_read(struct text text, struct interval *interval)
{
    return read_amount(text, 1, interval) && (interval->seconds || interval->months);
}

bool interval_read_signed(struct text text, struct interval *interval)
{
    bool minus = !cursor_take(&text, "+") && cursor_take(&text, "-");
    return ascii_digit(cursor_peek(text, 0)) && read_amount(text, minus ? -1 : 1, interval);
}

static int64_t months_of(struct date date)
{
    return (int64_t)date.year * 12 + date.month - 1;
}

static struct date first_of(int64_t months)
{
    int month = (int)modulo(months, 12);
    return (struct date){(int)((months - month) / 12), month + 1, 1};
}

struct moment moment_add(struct moment moment, const struct interval *interval)
{
    if (interval->months) {
        struct date from = moment_date(moment), to = first_of(months_of(from) + interval->months);
        int last = month_length(to.year, to.month);
        to.day = MIN(from.day, last);
        moment.seconds += (date_days(to) - days_of(moment)) * DAY_SECONDS;
    }
    moment.seconds += interval->seconds;
    return moment;
}

int64_t moment_difference(struct moment from, struct moment to, const struct interval *interval)
{
    if (moment_compare(from, to) > 0)
        return -moment_difference(to, from, interval);
    if (interval->seconds)
        return (to.seconds - from.seconds - (to.nanoseconds < from.nanoseconds)) /
               interval->seconds;
    struct interval span = {.months = months_of(moment_date(to)) - months_of(moment_date(from))};
    return (span.months - (moment_compare(moment_add(from, &span), to) > 0)) / interval->months;
}

struct moment moment_bucket(struct moment moment, const struct interval *interval)
{
    if (interval->seconds) {
        int64_t into = modulo(moment.seconds - interval->origin, interval->seconds);
        return (struct moment){.seconds = moment.seconds - into, .is_clock = moment.is_clock};
    }
    int64_t months = months_of(moment_date(moment));
    struct date date = first_of(months - modulo(months, interval->months));
    return (struct moment){.seconds = date_days(date) * DAY_SECONDS};
}

static char *put_pair(char *out, char before, int64_t value)
{
    out[0] = before;
    out[1] = (char)('0' + value / 10);
    out[2] = (char)('0' + value % 10);
    return out + 3;
}

size_t moment_format(struct moment moment, bool date_only, char out[MOMENT_TEXT_SIZE])
{
    if (moment.is_clock)
        return (size_t)snprintf(out, MOMENT_TEXT_SIZE, "%02d:%02d:%02d",
                                (int)(moment.seconds / 3600), (int)(moment.seconds / 60 % 60),
                                (int)(moment.seconds % 60));
    struct date date = moment_date(moment);
    char *at = out + snprintf(out, MOMENT_TEXT_SIZE, "%04d", date.year);
    at = put_pair(put_pair(at, '-', date.month), '-', date.day);
    if (!date_only) {
        int64_t second = modulo(moment.seconds, DAY_SECONDS);
        at = put_pair(put_pair(at, 'T', second / 3600), ':', second / 60 % 60);
        at = put_pair(at, ':', second % 60);
    }
    *at = '\0';
    return (size_t)(at - out);
}
