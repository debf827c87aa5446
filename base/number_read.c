/* The one reader of numbers. */
#include "base/number.h"

#include "base/cursor.h"
#include "base/limits.h"
#include "base/util.h"

enum { LARGEST_EXPONENT = 1000000000, LONGEST_NUMBER = 1 << 24 };
/* Of what may stand on one side of the digits. An accounting format pads it with spaces. */
enum { LONGEST_AFFIX = 40 };

bool number_read_plain(struct cell cell, struct short_number *number)
{
    if (cell.len == 0 || cell.len > SHORT_DIGITS || (cell.flags & CELL_NOT_SHORT))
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

static enum readout read_digits(struct text text, uint32_t flags, struct number *number)
{
    if (!(flags & CELL_DECIMAL_DOUBT)) {
        char mark = flags & CELL_DECIMAL_COMMA ? ',' : '.';
        return read_with_mark(text, mark, number) ? READOUT_OK : READOUT_UNREADABLE;
    }
    if (!read_with_mark(text, '.', number))
        return read_with_mark(text, ',', number) ? READOUT_OK : READOUT_UNREADABLE;
    struct number other;
    bool differs = read_with_mark(text, ',', &other) && number_compare(number, &other) != 0;
    return differs ? READOUT_IN_DOUBT : READOUT_OK;
}

/* What stands around the digits: at most one unit, one scale, and one sign or pair of brackets. */
struct affixes {
    unit_id unit;
    int32_t power; /* of ten */
    bool has_sign, minus, is_open, has_space;
};

static bool is_in_unit(uint32_t point)
{
    if (point < 0x80)
        return ascii_letter((char)point) || point == '$' || point == '%';
    return point != 0xA0 && point != 0x2009 && point != 0x202F && point != 0x2212;
}

/* Letters must stand apart from the digits, since `USD100` is as likely to be a code. */
static bool take_unit(struct text *rest, bool is_before, struct affixes *found)
{
    struct text name = {rest->data, 0};
    for (struct text next = *rest; next.len && is_in_unit(utf8_next(&next));)
        name.len = rest->len - next.len;
    cursor_skip(rest, name.len);
    if (found->unit || !name.len)
        return false;
    bool is_word = ascii_letter(name.data[name.len - 1]);
    bool has_dot = is_word && name.len == 2 && cursor_take(rest, ".");
    bool is_apart = is_before ? has_dot || cursor_take_spaces(rest) : found->has_space;
    if (is_word && !is_apart)
        return false;
    found->unit = unit_find(name);
    return found->unit && !(is_before && found->unit == UNIT_PERCENT);
}

static bool read_affix(struct text rest, bool is_before, struct affixes *found)
{
    while (rest.len) {
        bool opens = is_before && cursor_take(&rest, "(");
        bool plus = is_before && !opens && cursor_take(&rest, "+");
        if (opens || plus || cursor_take(&rest, "-") || cursor_take(&rest, "\u2212")) {
            if (found->has_sign)
                return false;
            found->has_sign = true;
            found->minus = !plus;
            found->is_open = opens;
        } else if (!is_before && found->is_open && cursor_take(&rest, ")")) {
            found->is_open = false;
        } else if (cursor_take_spaces(&rest)) {
            found->has_space = true;
        } else if (!take_unit(&rest, is_before, found)) {
            return false;
        }
    }
    return true;
}

/* After an amount's digits: takes a word such as the M of `$1.2M`, and gives its power of ten, or
 * else 0. A B or a T that comes before the currency is left, since `5 B$` are Brunei dollars and `5
 * T€` are thousands. */
static int32_t take_scale(struct text *after, const struct affixes *found)
{
    static const struct {
        const char *word;
        int32_t power;
    } scales[] = {{"k", 3},   {"thousand", 3},  {"lakh", 5},  {"m", 6},  {"mm", 6},  {"mn", 6},
                  {"mio", 6}, {"million", 6},   {"crore", 7}, {"bn", 9}, {"mrd", 9}, {"billion", 9},
                  {"tn", 12}, {"trillion", 12}, {"b", 9},     {"t", 12}};
    struct text start = *after;
    cursor_take_spaces(&start);
    if (!strchr("bcklmt", cursor_peek(start, 0) | 0x20)) /* which spares most codes the search */
        return 0;
    for (size_t i = 0; i < COUNT_OF(scales) - (found->unit ? 0 : 2); i++) {
        struct text rest = start;
        if (cursor_take(&rest, scales[i].word) && !ascii_letter(cursor_peek(rest, 0))) {
            cursor_take(&rest, ".");
            *after = rest;
            return scales[i].power;
        }
    }
    return 0;
}

/* Only money has a scale: without a currency, `5K` and `3M` are as likely to be codes. */
static bool read_after(struct text after, struct affixes *found)
{
    const struct affixes before = *found;
    if (read_affix(after, false, found))
        return true;
    *found = before;
    return (found->power = take_scale(&after, found)) && read_affix(after, false, found) &&
           found->unit && found->unit != UNIT_PERCENT;
}

static bool is_mark(char byte)
{
    return byte == '.' || byte == ',';
}

/* `inf`, or what an accounting format writes for nothing: `$ -`. */
static enum readout read_without_digits(struct text text, struct number *number)
{
    struct text rest = text;
    bool minus = take_sign(&rest);
    if ((cursor_take(&rest, "infinity") || cursor_take(&rest, "inf") ||
         cursor_take(&rest, "\u221e")) &&
        !rest.len) {
        *number = number_infinite(minus);
        return READOUT_OK;
    }
    struct affixes found = {0};
    bool is_dash = text.len && !ascii_letter(text.data[0]) && memchr(text.data, '-', text.len) &&
                   read_affix(text, true, &found) && found.unit;
    return is_dash ? READOUT_MISSING : READOUT_UNREADABLE;
}

static enum readout read_with_affixes(struct text text, uint32_t flags, struct number *number)
{
    size_t start = 0, end = text.len;
    while (start < text.len && !ascii_digit(text.data[start]))
        if (++start > LONGEST_AFFIX)
            return READOUT_UNREADABLE;
    if (start == text.len)
        return read_without_digits(text, number);
    while (!ascii_digit(text.data[end - 1]))
        end--;
    start -= start && is_mark(text.data[start - 1]) &&
             (start < 2 || !ascii_letter(text.data[start - 2]));
    bool ends_in_mark = is_mark(cursor_peek(text, end));
    end += ends_in_mark;
    struct text after = {text.data + end, text.len - end};
    if (ends_in_mark) /* the dash of `5,-` stands for no cents, and is no minus */
        cursor_take(&after, "-");
    struct affixes found = {0};
    if (end - start == text.len || !read_affix((struct text){text.data, start}, true, &found) ||
        !read_after(after, &found) || found.is_open || (found.has_space && !found.unit))
        return READOUT_UNREADABLE;
    enum readout readout =
        read_digits((struct text){text.data + start, end - start}, flags, number);
    if (readout == READOUT_OK) {
        number->units = found.minus ? -number->units : number->units;
        number->unit = found.unit;
        number->scale -= found.power;
    }
    return readout;
}

enum readout number_read_any(struct cell cell, struct number *number)
{
    if ((cell.flags & CELL_FAULT) || cell.len > LONGEST_NUMBER)
        return READOUT_UNREADABLE;
    if (cell_is_null(cell))
        return READOUT_MISSING;
    struct cell bare = cell;
    struct short_number plain;
    unit_id unit = number_take_usual_unit(&bare);
    if (unit && number_read_short(bare, &plain)) {
        *number =
            (struct number){.units = plain.units, .unit = unit, .scale = (int32_t)plain.scale};
        return READOUT_OK;
    }
    struct text text = text_trim(cell_text(cell));
    enum readout readout = read_digits(text, cell.flags, number);
    if (readout == READOUT_OK)
        number->unit = cell.flags >> CELL_UNIT_SHIFT;
    if (readout == READOUT_UNREADABLE)
        readout = read_with_affixes(text, cell.flags, number);
    return readout == READOUT_UNREADABLE ? readout_of_word(text) : readout;
}
