/* The one reader of numbers. */
#include "base/number.h"

#include "base/cursor.h"
#include "base/limits.h"

enum { LARGEST_EXPONENT = 1000000000 };

bool number_read_plain(struct cell cell, struct short_number *number)
{
    if (cell.len == 0 || cell.len > SHORT_DIGITS || (cell.flags & (CELL_MISSING | CELL_FAULT)))
        return false;
    char mark = cell.flags & CELL_DECIMAL_COMMA ? ',' : '.';
    bool minus = cell.text[0] == '-';
    bool marked = cell.flags & CELL_DECIMAL_DOUBT;
    int64_t units = 0;
    number->scale = 0;
    for (uint32_t i = minus; i < cell.len; i++) {
        if (ascii_digit(cell.text[i])) {
            units = units * 10 + (cell.text[i] - '0');
        } else if (cell.text[i] == mark && !marked) {
            marked = true;
            number->scale = cell.len - 1 - i;
        } else {
            return false;
        }
    }
    number->units = minus ? -units : units;
    return ascii_digit(cell.text[cell.len - 1]);
}

/* True for a minus. */
static bool take_sign(struct text *rest)
{
    if (cursor_take(rest, "+"))
        return false;
    return cursor_take(rest, "-") || cursor_take(rest, "\u2212");
}

/* Gives the thousands mark that it took, or 0. */
static uint32_t take_group_mark(struct text *rest, char decimal_mark)
{
    if (!rest->len)
        return 0;
    struct text after = *rest;
    uint32_t point = utf8_next(&after);
    if (point != (decimal_mark == '.' ? ',' : '.') && point != ' ' && point != '\'' &&
        point != 0xA0 && point != 0x2009 && point != 0x202F && point != 0x2019)
        return 0;
    *rest = after;
    return point;
}

/* Takes the digits before the decimal mark. False if their groups are not those of 1,234,567 or
 * of 12,34,567. */
static bool take_whole_part(struct text *rest, char decimal_mark)
{
    struct text first = cursor_digits(rest);
    uint32_t mark = take_group_mark(rest, decimal_mark);
    if (!mark)
        return true;
    if (first.len == 0 || first.len > 3 || first.data[0] == '0')
        return false;
    for (size_t width = 0;;) {
        size_t len = cursor_digits(rest).len;
        uint32_t next = take_group_mark(rest, decimal_mark);
        if (!next)
            return len == 3;
        if (next != mark || len < 2 || len > 3 || len < first.len || (width && len != width))
            return false;
        width = len;
    }
}

static bool take_exponent(struct text *rest, int32_t *exponent)
{
    *exponent = 0;
    if (!cursor_take(rest, "e"))
        return true;
    bool minus = take_sign(rest);
    uint64_t size;
    if (!text_to_count(cursor_digits(rest), &size) || size > LARGEST_EXPONENT)
        return false;
    *exponent = minus ? -(int32_t)size : (int32_t)size;
    return true;
}

/* Fills the units from the first digits, and leaves the rest as a tail unless they are zeros. */
static void gather_digits(struct text digits, struct number *number)
{
    size_t significant = 0;
    for (size_t i = 0; i < digits.len; i++) {
        if (!ascii_digit(digits.data[i]))
            continue;
        if (significant < MAX_DIGITS) {
            number->units = number->units * 10 + (digits.data[i] - '0');
            significant += number->units != 0;
            number->tail = digits.data + i + 1;
            continue;
        }
        number->scale--;
        if (digits.data[i] != '0')
            number->tail_len = (uint32_t)(digits.data + i + 1 - number->tail);
    }
}

static bool read_with_mark(struct text rest, char mark, struct number *number)
{
    bool minus = take_sign(&rest);
    const char *start = rest.data;
    if (!take_whole_part(&rest, mark))
        return false;
    bool has_whole = rest.data != start;
    size_t places = cursor_take(&rest, mark == '.' ? "." : ",") ? cursor_digits(&rest).len : 0;
    struct text digits = {start, (size_t)(rest.data - start)};
    int32_t exponent;
    if ((!has_whole && !places) || !take_exponent(&rest, &exponent) || rest.len)
        return false;
    *number = (struct number){.scale = (int32_t)places - exponent};
    gather_digits(digits, number);
    if (minus)
        number->units = -number->units;
    return true;
}

enum readout number_read_any(struct cell cell, struct number *number)
{
    if (cell.flags & CELL_FAULT)
        return READOUT_UNREADABLE;
    if (cell_is_null(cell))
        return READOUT_MISSING;
    struct text text = text_trim(cell_text(cell));
    if (!(cell.flags & CELL_DECIMAL_DOUBT)) {
        char mark = cell.flags & CELL_DECIMAL_COMMA ? ',' : '.';
        return read_with_mark(text, mark, number) ? READOUT_OK : readout_of_word(text);
    }
    if (!read_with_mark(text, '.', number))
        return read_with_mark(text, ',', number) ? READOUT_OK : readout_of_word(text);
    struct number other;
    bool differs = read_with_mark(text, ',', &other) && number_compare(number, &other) != 0;
    return differs ? READOUT_IN_DOUBT : READOUT_OK;
}
