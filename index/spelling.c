/* Gathers clues from cells, and settles them. A cell is a clue only if the readers of numbers and
 * dates can read it one way and not the other; the usual shapes are judged without asking them. */
#include "index/spelling.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/cursor.h"
#include "base/moment.h"
#include "base/number.h"
#include "base/word.h"

enum {
    POINT = 1 << 0,        /* 12.5 */
    COMMA = 1 << 1,        /* 12,5 */
    EITHER_MARK = 1 << 2,  /* 1,234 */
    TEXT = 1 << 3,         /* no number, and not missing */
    LIST = 1 << 4,         /* 1,2,3 or 1.2.3, beside which 1,2 and 1.2 mean nothing */
    DAY_FIRST = 1 << 5,    /* 31/01/2024 */
    MONTH_FIRST = 1 << 6,  /* 01/31/2024 */
    EITHER_ORDER = 1 << 7, /* 03/04/2024 */
    DOTTED = 1 << 8,       /* 03.04.2024 */
    SHORT_YEAR = 1 << 9,   /* 03/04/24 */
    YEAR_FIRST = 1 << 10,  /* 98/04/03 */
    YEAR_LAST = 1 << 11,   /* 03/04/98 */
    CODES = 1 << 12,       /* 1.2.3 or 40-47-84, beside which 1.2.10 and 20-11-45 are no dates */
    /* The first three again, from a number with letters: EUR 12,5 or €1,5M. They count only in
     * a column with no text. Text sets them all, so that no later word need be looked at. */
    LETTERED_SHIFT = 13,
    LETTERED = (POINT | COMMA | EITHER_MARK) << LETTERED_SHIFT,
    TEXT_CLUES = TEXT | LETTERED,
    /* A list sets them all, so that no later number can add anything. */
    NUMBER_CLUES = POINT | COMMA | EITHER_MARK | TEXT_CLUES | LIST,
};

static bool is_mark(char byte)
{
    return byte == '.' || byte == ',';
}

static bool is_list(struct text text)
{
    size_t marks = 0;
    for (size_t i = 0; i < text.len; i++) {
        marks += is_mark(text.data[i]);
        if (!is_mark(text.data[i]) && !ascii_digit(text.data[i]) && text.data[i] != ' ')
            return false;
    }
    return marks && ascii_digit(text.data[0]);
}

static clues from_number(clues found, const struct number *number, struct text text)
{
    bool is_lettered = starts_a_word((uint8_t)*unit_name(number->unit));
    for (size_t i = 0; number->unit && i < text.len; i++)
        is_lettered |= ascii_letter(text.data[i]);
    return (clues)(found << (is_lettered ? LETTERED_SHIFT : 0));
}

static clues number_clues(struct text text)
{
    struct cell cell = {text.data, (uint32_t)text.len, 0};
    struct number with_point, with_comma;
    enum readout readout = number_read_any(cell, &with_point);
    if (readout == READOUT_MISSING)
        return 0;
    /* `3.` is as likely to be the third as to be a number. */
    if (readout == READOUT_OK && text.data[text.len - 1] == '.' && !with_point.unit)
        return EITHER_MARK;
    cell.flags = CELL_DECIMAL_COMMA;
    if (number_read_any(cell, &with_comma) != READOUT_OK)
        return readout == READOUT_OK ? from_number(POINT, &with_point, text)
               : is_list(text)       ? NUMBER_CLUES
                                     : TEXT_CLUES;
    if (readout != READOUT_OK)
        return from_number(COMMA, &with_comma, text);
    return number_compare(&with_point, &with_comma) ? from_number(EITHER_MARK, &with_point, text)
                                                    : 0;
}

/* The start of a text such as 31/01/2024 or 31-Jan-24. */
struct date_shape {
    int first, second, third; /* a month's name is NAMED; a third part of over two digits, 0 */
    size_t third_len;
    char mark;
};
enum { NAMED = -1 };

static int value_of_pair(struct text digits)
{
    return digits.data[digits.len - 1] - '0' + (digits.len == 2 ? 10 * (digits.data[0] - '0') : 0);
}

/* Gives the mark after it, or 0. */
static char take_date_part(struct text *rest, int *part)
{
    struct text digits = cursor_digits(rest);
    size_t letters = 0;
    while (!digits.len && ascii_letter(cursor_peek(*rest, letters)))
        letters++;
    cursor_skip(rest, letters);
    char mark = cursor_peek(*rest, 0);
    if (!(digits.len + letters) || digits.len > 2 || (mark != '/' && mark != '.' && mark != '-'))
        return 0;
    *part = letters ? NAMED : value_of_pair(digits);
    do
        cursor_skip(rest, 1);
    while (cursor_peek(*rest, 0) == ' ');
    return mark;
}

static bool read_date_shape(struct text rest, struct date_shape *shape)
{
    if (!ascii_digit(cursor_peek(rest, 0)) ||
        !(shape->mark = take_date_part(&rest, &shape->first)) ||
        take_date_part(&rest, &shape->second) != shape->mark)
        return false;
    struct text digits = cursor_digits(&rest);
    shape->third_len = digits.len;
    shape->third = digits.len == 1 || digits.len == 2 ? value_of_pair(digits) : 0;
    return digits.len;
}

/* It is further from a date than a slip would take it, and is no filler such as 99-99-99. */
static bool is_code(const struct date_shape *shape)
{
    if (shape->mark == '/' || shape->second == NAMED || shape->third_len == 4)
        return false;
    if (shape->third_len != 2)
        return shape->mark == '.' && shape->third_len == 1;
    bool is_filler = shape->first == shape->second && shape->first == shape->third;
    return !is_filler && (shape->second > 31 || (shape->first > 31 && shape->third > 31) ||
                          (shape->mark == '.' && !shape->second));
}

/* What it would show, if it is a date. */
static clues orders_shown(const struct date_shape *shape)
{
    clues found = shape->third_len == 2 ? SHORT_YEAR : 0;
    if (found && (shape->first > 31 || !shape->first))
        return found | YEAR_FIRST;
    if (found && (shape->third > 31 || !shape->third || shape->second > 12))
        found |= YEAR_LAST;
    if (shape->second == NAMED || shape->first == shape->second)
        return found;
    if (shape->first > 12 || shape->second > 12)
        return found | (shape->first > 12 ? DAY_FIRST : MONTH_FIRST);
    return found | (shape->mark == '.' ? DOTTED : EITHER_ORDER);
}

static clues date_clues(struct text text, const struct date_shape *shape, clues known)
{
    if (is_code(shape))
        return CODES;
    clues found = orders_shown(shape);
    if (!(found & ~known))
        return 0;
    struct moment moment;
    struct cell cell = {text.data, (uint32_t)text.len, found & YEAR_FIRST ? CELL_YEAR_FIRST : 0};
    enum readout readout = moment_read(cell, &moment);
    return readout == READOUT_OK || readout == READOUT_IN_DOUBT ? found : 0;
}

static __attribute__((noinline)) clues any_clues(struct text text, clues known)
{
    if (!ascii_digit(text.data[0]) || !ascii_digit(text.data[text.len - 1]))
        text = text_trim(text);
    struct date_shape shape;
    clues found = 0;
    if (read_date_shape(text, &shape)) {
        found = date_clues(text, &shape, known);
        if (shape.mark != '.' || shape.second == NAMED)
            return found | TEXT_CLUES;
        if (shape.third_len == 4) /* else it may be a number in groups, as 1.23.456 is */
            return found | NUMBER_CLUES;
    }
    if (!text.len || (known & LIST) || ((known & TEXT) && ascii_letter(text.data[text.len - 1])))
        return found;
    return found | number_clues(text);
}

/* How many digits a text starts with. */
static inline uint32_t count_digits(const char *text, uint32_t len)
{
    for (uint32_t at = 0; at < len; at += 8) {
        uint64_t word = word_at(text + at) ^ 0x3030303030303030U;
        uint64_t others = ((word + 0x7676767676767676U) | word) & 0x8080808080808080U;
        if (others) {
            at += (uint32_t)__builtin_ctzll(others) / 8;
            return at < len ? at : len;
        }
    }
    return len;
}

static __attribute__((noinline)) clues cell_clues(struct cell cell, clues known)
{
    struct cell bare = cell;
    number_take_usual_unit(&bare);
    bool minus = bare.text[0] == '-';
    const char *text = bare.text + minus;
    uint32_t len = bare.len - minus;
    uint32_t whole = count_digits(text, len);
    if (whole == len)
        return len ? 0 : any_clues(cell_text(cell), known);
    char next = text[whole];
    uint32_t places = len - whole - 1;
    if (is_mark(next) && places && count_digits(text + whole + 1, places) == places) {
        if (places == 3 && whole >= 1 && whole <= 3 && text[0] != '0')
            return EITHER_MARK;
        return next == '.' ? POINT : COMMA;
    }
    bool goes_on = places && ascii_digit(text[whole + 1]);
    if (whole && (next == ':' || (whole > 2 && goes_on && (next == '-' || next == '/'))))
        return TEXT_CLUES;
    return any_clues(cell_text(cell), known);
}

/* True for most cells that are spelled as earlier ones were. False says nothing. */
static inline bool adds_nothing(struct cell cell, clues known)
{
    if ((known & TEXT) && starts_a_word((uint8_t)cell.text[0]))
        return true;
#ifdef __SSE2__
    __m128i bytes = _mm_loadu_si128((const void *)cell.text);
    __m128i digits_lowest = _mm_add_epi8(bytes, _mm_set1_epi8(0x80 - '0'));
    uint32_t others = _mm_movemask_epi8(_mm_cmpgt_epi8(digits_lowest, _mm_set1_epi8(-0x80 + 9)));
    if ((known & TEXT) && (others & 0x1F) == 0x10 && cell.text[4] == '-')
        return true;
    /* A code such as 3fa85f64: only a unit has a letter but e, and it does not start as a date. */
    __m128i letters_lowest =
        _mm_add_epi8(_mm_or_si128(bytes, _mm_set1_epi8(0x20)), _mm_set1_epi8(0x80 - 'a'));
    __m128i letters =
        _mm_andnot_si128(_mm_cmpeq_epi8(letters_lowest, _mm_set1_epi8(-0x80 + 'e' - 'a')),
                         _mm_cmplt_epi8(letters_lowest, _mm_set1_epi8(-0x80 + 26)));
    uint32_t found = _mm_movemask_epi8(letters);
    if ((known & TEXT) && found && (uint32_t)__builtin_ctz(found) < cell.len &&
        !(others & ~found & 7))
        return true;
    if (cell.len > sizeof bytes)
        return false;
    others &= (1U << cell.len) - 1 - (cell.text[0] == '-');
    if (!others)
        return true;
    uint32_t at = (uint32_t)__builtin_ctz(others);
    clues sure = cell.text[at] == '.' ? POINT : cell.text[at] == ',' ? COMMA : 0;
    uint32_t places = cell.len - 1 - at;
    return others == 1U << at && (known & sure) && places && (places != 3 || (known & EITHER_MARK));
#else
    return false;
#endif
}

clues clues_of(const struct cell *cells, uint32_t count, clues known)
{
    for (uint32_t i = 0; i < count; i++)
        if (!cell_is_null(cells[i]) && !adds_nothing(cells[i], known))
            known |= cell_clues(cells[i], known);
    return known;
}

bool clues_know_text(clues known)
{
    return known & TEXT;
}

/* A column's clues to the decimal mark, whatever the units. */
static clues with_lettered(clues found)
{
    return found & TEXT ? found : found | found >> LETTERED_SHIFT;
}

/* Which marks the table's cells show: POINT, COMMA, both or neither. */
static clues marks_shown(const struct layout *layout, const clues *found)
{
    clues among_numbers = 0, among_text = 0;
    for (uint32_t field = 0; field < layout->form.dialect.fields; field++) {
        if (!(found[field] & TEXT))
            among_numbers |= with_lettered(found[field]) & (POINT | COMMA);
        else if (!(found[field] & LIST))
            among_text |= found[field] & (POINT | COMMA);
    }
    /* A stray `1,2` or `2.1` among notes must not settle the mark, or a rule would misread. Only
     * semicolons, which mostly go with decimal commas, lend it enough weight. */
    if (layout->form.dialect.separator != ';' || !(among_text & COMMA))
        return among_numbers;
    return among_numbers ? among_numbers | COMMA : among_text;
}

static uint32_t decimal_flag(const struct layout *layout, const struct read_settings *read,
                             const clues *found)
{
    if (layout->form.is_typed || (layout->form.is_exact && !read->decimal))
        return 0;
    if (read->decimal)
        return read->decimal == ',' ? CELL_DECIMAL_COMMA : 0;
    clues marks = marks_shown(layout, found);
    if (marks == POINT || (!marks && layout->form.dialect.separator == ','))
        return 0;
    return marks == COMMA ? CELL_DECIMAL_COMMA : CELL_DECIMAL_DOUBT;
}

static uint32_t order_flag(const struct read_settings *read, clues found)
{
    if (read->dates == DATES_DMY || read->dates == DATES_MDY)
        return read->dates == DATES_DMY ? CELL_DAY_FIRST : CELL_MONTH_FIRST;
    clues orders = found & (DAY_FIRST | MONTH_FIRST);
    if (orders == DAY_FIRST || (!orders && (found & (DOTTED | EITHER_ORDER)) == DOTTED))
        return CELL_DAY_FIRST;
    return orders == MONTH_FIRST ? CELL_MONTH_FIRST : 0;
}

static uint32_t year_flags(const struct read_settings *read, clues found)
{
    uint32_t from = read->years_from ? (read->years_from - YEARS_BIAS) << CELL_YEARS_SHIFT : 0;
    if (read->dates != DATES_DETECTED)
        return from | (read->dates == DATES_YMD ? CELL_YEAR_FIRST : 0);
    if ((found & CODES) && (found & SHORT_YEAR) && !from)
        return CELL_CODES;
    return from | (!(found & YEAR_FIRST) ? 0
                   : found & YEAR_LAST   ? CELL_YEAR_DOUBT
                                         : CELL_YEAR_FIRST);
}

void spelling_settle(const struct layout *layout, const struct read_settings *read,
                     const clues *found, uint32_t *flags)
{
    uint32_t decimal = decimal_flag(layout, read, found);
    /* Text gets the mark too, since a query may cut a number out of `1.234 kg`. */
    for (uint32_t field = 0; field < layout->form.dialect.fields; field++)
        flags[field] = (found[field] & NUMBER_CLUES ? decimal : 0) |
                       order_flag(read, found[field]) | year_flags(read, found[field]);
}

static void describe_decimal(const struct layout *layout, const struct read_settings *read,
                             const clues *found, const char *file, struct buf *report)
{
    uint32_t flag = decimal_flag(layout, read, found);
    clues marks = marks_shown(layout, found);
    bool matters = marks;
    for (uint32_t field = 0; field < layout->form.dialect.fields; field++)
        matters |= (with_lettered(found[field]) & (EITHER_MARK | LIST)) == EITHER_MARK;
    if (read->decimal || !matters)
        return;
    if (flag == CELL_DECIMAL_DOUBT)
        buf_printf(report,
                   "%s: the decimal mark is in doubt, since %s; "
                   "set read: {decimal: \".\"} or read: {decimal: \",\"}\n",
                   file, marks ? "both marks are used" : "no number shows it");
    else if (marks)
        buf_printf(report, "%s: numbers have a decimal %s\n", file, flag ? "comma" : "point");
}

static void describe_dates(const char *heading, const struct read_settings *read, clues found,
                           const char *file, struct buf *report)
{
    uint32_t flag = order_flag(read, found);
    if (read->dates != DATES_DETECTED ||
        (year_flags(read, found) & (CELL_CODES | CELL_YEAR_FIRST)) ||
        !(found & (DAY_FIRST | MONTH_FIRST | EITHER_ORDER | DOTTED)))
        return;
    buf_printf(report, "%s: dates in column '%s' ", file, text_shown(text_of(heading)).string);
    if (flag)
        buf_printf(report, "have the %s first\n", flag == CELL_DAY_FIRST ? "day" : "month");
    else
        buf_printf(report, "%s; set read: {dates: dmy} or read: {dates: mdy}\n",
                   found & DAY_FIRST ? "come in both orders" : "could be either way round");
}

static void describe_years(const char *heading, const struct read_settings *read, clues found,
                           const char *file, struct buf *report)
{
    uint32_t flags = year_flags(read, found);
    if (!(found & SHORT_YEAR) || (flags & CELL_CODES))
        return;
    unsigned from = read->years_from ? read->years_from : USUAL_YEARS_FROM;
    buf_printf(
        report, "%s: two-digit years in column '%s' come %s, and mean %u to %u%s\n", file,
        text_shown(text_of(heading)).string,
        flags & CELL_YEAR_DOUBT   ? "both first and last"
        : flags & CELL_YEAR_FIRST ? "first"
                                  : "last",
        from, from + 99,
        read->years_from ? "" : "; a rule cannot read them until read: {years_from: YEAR} is set");
}

void spelling_describe(const struct layout *layout, const struct read_settings *read,
                       const clues *found, const char *file, struct buf *report)
{
    describe_decimal(layout, read, found, file, report);
    for (uint32_t field = 0; field < layout->form.dialect.fields; field++) {
        describe_dates(layout->headings[field], read, found[field], file, report);
        describe_years(layout->headings[field], read, found[field], file, report);
    }
}
