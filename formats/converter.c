/* How the values of typed sources are written as cells. */
#include "formats/converter.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/big.h"
#include "base/clock.h"
#include "base/moment.h"
#include "base/util.h"
#include "base/vector.h"

void converted_add_text(struct buf *out, struct text text)
{
    const char *from = text.data;
    while (text.len) {
        const char *at = text.data;
        uint32_t point = utf8_next(&text);
        if (point && point < UTF8_STRAY)
            continue;
        buf_add(out, from, (size_t)(at - from));
        buf_printf(out, "\\x%02X", (uint8_t)*at);
        from = text.data;
    }
    buf_add(out, from, (size_t)(text.data - from));
}

void converted_add_cell(struct buf *csv, struct text cell)
{
    bool is_plain = true, needs_quotes = false;
    for (size_t i = 0; i < cell.len; i++) {
        const char byte = cell.data[i];
        is_plain &= (int8_t)byte > 0;
        needs_quotes |= (byte == ',') | (byte == '"') | (byte == '\n') | (byte == '\r');
    }
    /* A row of nothing but white space would be no row. */
    if (!needs_quotes && (!cell.len || (uint8_t)cell.data[0] > ' ')) {
        if (is_plain)
            buf_add(csv, cell.data, cell.len);
        else
            converted_add_text(csv, cell);
        return;
    }
    buf_add_char(csv, '"');
    for (const char *quote; (quote = memchr(cell.data, '"', cell.len));) {
        size_t run = (size_t)(quote + 1 - cell.data);
        converted_add_text(csv, (struct text){cell.data, run});
        buf_add_char(csv, '"');
        cell = (struct text){quote + 1, cell.len - run};
    }
    converted_add_text(csv, cell);
    buf_add_char(csv, '"');
}

/* Most values have a few decimal places, which are found far sooner by trying each number of them.
 */
static bool add_short_real(struct buf *out, double real, bool is_single)
{
    const double most = is_single ? 1e6 : 1e15;
    for (uint32_t scale = 0; scale <= 8 && fabs(real) >= 1e-4; scale++) {
        double power = (double)SHORT_POWERS[scale], units = nearbyint(real * power);
        if (fabs(units) >= most)
            break;
        if (is_single ? (float)(units / power) != (float)real : units / power != real)
            continue;
        char room[SHORT_TEXT_SIZE], *end = room + sizeof room;
        const char *start =
            numbers_write((int64_t)units * (scale ? 1 : 10), MAX(scale, 1), '.', end);
        buf_add(out, start, (size_t)(end - start));
        return true;
    }
    return false;
}

void converted_add_real(struct buf *out, double real, bool is_single)
{
    char text[48] = "nan";
    if (!isnan(real) && add_short_real(out, real, is_single))
        return;
    const bool is_tiny =
        fabs(real) < (is_single ? 1e-37 : 1e-307); /* with fewer digits of its own */
    for (int digits = is_tiny ? 1 : is_single ? 6 : 15; !isnan(real) && digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, real);
        if (is_single ? strtof(text, NULL) == (float)real : strtod(text, NULL) == real)
            break;
    }
    /* %g chooses its form by the count of digits. DuckDB and Python choose by size alone. */
    if (fabs(real) >= 1 && fabs(real) < 1e16 && strchr(text, 'e'))
        snprintf(text, sizeof text, "%.0f", strtod(text, NULL));
    else if (fabs(real) >= 1e16 && !strpbrk(text, "en"))
        snprintf(text, sizeof text, "%.16e", real);
    buf_add_string(out, text);
    if (!strpbrk(text, ".en"))
        buf_add_string(out, ".0");
}

static void add_pair(struct buf *out, char before, int64_t number)
{
    const char pair[] = {before, (char)('0' + number / 10), (char)('0' + number % 10)};
    buf_add(out, pair + !before, sizeof pair - !before);
}

void converted_add_clock(struct buf *out, int64_t nanoseconds)
{
    const int64_t seconds = nanoseconds / SECOND;
    int64_t fraction = nanoseconds % SECOND;
    if (seconds / 3600 > 99)
        buf_printf(out, "%lld", (long long)(seconds / 3600));
    else
        add_pair(out, 0, seconds / 3600);
    add_pair(out, ':', seconds / 60 % 60);
    add_pair(out, ':', seconds % 60);
    int digits = 9;
    for (; fraction && fraction % 1000 == 0; digits -= 3)
        fraction /= 1000;
    if (fraction)
        buf_printf(out, ".%0*lld", digits, (long long)fraction);
}

void converted_add_time(struct buf *out, int64_t days, int64_t nanoseconds, bool is_date)
{
    enum { ERA_DAYS = 146097, ERA_YEARS = 400 };
    const int64_t day = DAY_SECONDS * SECOND;
    days += nanoseconds / day - (nanoseconds % day < 0);
    struct date date = moment_date((struct moment){.seconds = days % ERA_DAYS * DAY_SECONDS});
    int64_t year = date.year + days / ERA_DAYS * ERA_YEARS;
    if (year >= 0 && year <= 9999) {
        add_pair(out, 0, year / 100);
        add_pair(out, 0, year % 100);
    } else {
        buf_printf(out, "%05lld", (long long)year);
    }
    add_pair(out, '-', date.month);
    add_pair(out, '-', date.day);
    if (is_date)
        return;
    buf_add_char(out, 'T');
    converted_add_clock(out, (nanoseconds % day + day) % day);
}
