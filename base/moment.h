/* Points in time: read from cells, compared, taken apart and put into buckets, all in UTC. */
#pragma once

#include "base/batch.h"
#include "base/readout.h"

/* How a time with no date, and no am or pm, is written. */
enum clock_form {
    CLOCK_TWO_PARTS = 1,   /* 10:30, which is read as hours and minutes */
    CLOCK_PAST_DAY = 2,    /* that too, and later than 24:00 */
    CLOCK_THREE_PARTS = 4, /* 1:02:03 */
    CLOCK_NO_HOURS = 8,    /* 59:10.5 */
};

/* Whether a set of forms suggests that its times of two parts may be minutes and seconds. */
static inline bool clock_forms_clash(unsigned forms)
{
    return ((forms & CLOCK_PAST_DAY) && (forms & CLOCK_THREE_PARTS)) ||
           ((forms & CLOCK_TWO_PARTS) && (forms & CLOCK_NO_HOURS));
}

struct moment {
    int64_t seconds; /* since 1970 */
    int32_t nanoseconds;
    bool is_clock;       /* a time of day with no date: its seconds are since midnight */
    bool has_short_year; /* its year was written in two digits */
    uint8_t form;        /* a set of `enum clock_form` */
};

/* The first year that two digits can mean, unless `read.years_from` says. */
enum { USUAL_YEARS_FROM = 1969 };

/* In the Gregorian calendar. */
struct date {
    int year, month, day;
};

/* The width of a bucket: 15m, 1d, 3mo. One of `seconds` and `months` is 0. */
struct interval {
    int64_t seconds;
    int64_t months;
    int64_t origin; /* a moment at which a bucket starts */
    bool whole_days;
};

enum { DAY_SECONDS = 86400, MOMENT_TEXT_SIZE = 48 };

/* Every spelling that the cell's flags allow. A CELL_FAULT is unreadable. */
enum readout moment_read(struct cell cell, struct moment *moment);
/* Whether a moment that was read with these flags has only a likely century. */
static inline bool moment_is_guessed(struct moment moment, uint32_t flags)
{
    return moment.has_short_year && !(flags & CELL_YEARS);
}
/* Only 2024-01-31, with or without a time of day. */
bool moment_read_iso(struct text text, struct moment *moment);

/* moment_pattern.c: formats such as `%d/%m/%Y %H:%M`. */
enum moment_fields { FIELDS_DATE = 1, FIELDS_CLOCK = 2, FIELDS_ZONE = 4 };
/* What is wrong with a format, or NULL. `*fields` is the set of those that it has. */
const char *moment_check_format(struct text format, unsigned *fields);
/* The format has been checked. Of the cell's flags, only its century counts. */
bool moment_read_as(struct cell cell, struct text format, struct moment *moment);

/* Negative, zero or positive. */
static inline int moment_compare(struct moment a, struct moment b)
{
    int order = (a.seconds > b.seconds) - (a.seconds < b.seconds);
    return 2 * order + (a.nanoseconds > b.nanoseconds) - (a.nanoseconds < b.nanoseconds);
}

/* Since 1970, for a year from -4000. */
static inline int64_t date_days(struct date date)
{
    /* Years run from March, so that a leap day comes last. */
    uint32_t early = date.month <= 2;
    uint32_t year = (uint32_t)(date.year + 4800) - early;
    uint32_t month = (uint32_t)date.month + 12 * early - 3;
    uint32_t days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    return (int64_t)days + date.day - 2472633;
}

int month_length(int year, int month);
struct date moment_date(struct moment moment);
int moment_hour(struct moment moment);
int moment_minute(struct moment moment);
/* Monday is 1. */
int moment_weekday(struct moment moment);

bool interval_read(struct text text, struct interval *interval);
/* As interval_read(), but it may have a sign, or be zero. */
bool interval_read_signed(struct text text, struct interval *interval);
/* A day that the new month lacks becomes its last. */
struct moment moment_add(struct moment moment, const struct interval *interval);
/* How many whole intervals lie between the two; negative if `to` is the earlier. */
int64_t moment_difference(struct moment from, struct moment to, const struct interval *interval);
/* The start of the bucket that holds the moment. */
struct moment moment_bucket(struct moment moment, const struct interval *interval);

/* Writes 2025-03-01T10:15:00, or the date or the time of day alone, and a NUL. Gives the length. */
size_t moment_format(struct moment moment, bool date_only, char out[MOMENT_TEXT_SIZE]);
