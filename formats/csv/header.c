/* Judging the rows at the top of a table; see detection.h. */
#include <math.h>

#include "base/cursor.h"
#include "base/util.h"
#include "formats/csv/detection.h"

enum { MOST_TITLES = 60, MOST_NAME_WORDS = 4, LONGEST_UNIT = 16 };

static int count_bits(uint64_t bits)
{
    return __builtin_popcountll(bits);
}

static bool has_repeats(const struct sample_row *row, uint64_t among)
{
    for (uint32_t a = 0; a < row->count; a++)
        for (uint32_t b = 0; b < a; b++)
            if ((among >> a & among >> b & 1) && text_equal(row->cells[a], row->cells[b]))
                return true;
    return false;
}

/* A name for every column, but perhaps the first. */
static bool is_full_of_names(const struct sample_row *row)
{
    return !row->figures && row->outline.values > 1 && !has_repeats(row, row->words) &&
           row->outline.values + !row->cells[0].len >= row->outline.reach;
}

static bool all_agree(struct sample body, const struct sample_row *header)
{
    size_t agreeing = 0;
    for (size_t r = 0; r < body.count; r++)
        agreeing += outline_agrees(&body.rows[r].outline, &header->outline);
    return body.count && outline_agrees(&body.rows->outline, &header->outline) &&
           4 * agreeing >= 3 * body.count - 2;
}

/* `170 cm` and `<0.1` are values. */
static bool starts_as_number(struct text cell)
{
    return ascii_digit(*cell.data) || *cell.data == '<' || *cell.data == '>';
}

static bool is_unit(struct text cell)
{
    static const char UNITS[] =
        "unit units g kg mg µg t lb lbs oz m km cm mm µm nm ft in mi ha l ml s ms sec min h hr hrs "
        "d "
        "days years yr w kw mw gw wh kwh mwh gwh v mv kv a ma hz khz mhz j kj kcal pa kpa hpa bar "
        "mbar psi k deg degc degf degrees °c °f ppm ppb mol mmol db rpm mph pct percent pcs eur "
        "usd "
        "gbp chf utc yyyy dd hh bytes kb mb gb thousands millions";
    if (cell.len > LONGEST_UNIT * 2 || starts_as_number(cell))
        return false;
    if (strchr("([", *cell.data) && strchr(")]", cell.data[cell.len - 1]))
        return true;
    if (memchr(cell.data, ' ', cell.len) && cell.len > LONGEST_UNIT / 2)
        return false;
    return memchr(cell.data, '%', cell.len) || text_equal(cell, text_of("$")) ||
           text_equal(cell, text_of("€")) || text_equal(cell, text_of("£")) ||
           cell_has_word(cell, UNITS);
}

static uint64_t units_in(const struct sample_row *row)
{
    uint64_t units = 0;
    for (uint32_t c = 0; c < row->count; c++)
        units |= (uint64_t)(row->kinds[c] == KIND_WORD && is_unit(row->cells[c])) << c;
    return units;
}

/* `Run 22`, `Saved: today` or a sentence. */
static bool reads_as_title(const struct sample_row *row)
{
    for (uint32_t c = 0; c < row->count; c++) {
        struct text cell = row->cells[c];
        const char *space = memrchr(cell.data, ' ', cell.len);
        if (memchr(cell.data, ':', cell.len) || (space && ascii_digit(space[1])))
            return true;
    }
    return row->figures || row->outline.most_words > MOST_NAME_WORDS;
}

/* Nothing above such a row is dropped on a guess. */
static bool has_label_heading(const struct sample_row *row)
{
    for (uint32_t c = 0; c < row->count; c++)
        if (text_ends_with(row->cells[c], "@label"))
            return true;
    return false;
}

/* Whether a row that could head what follows it is a better header than the first. */
static bool outdoes(const struct sample_row *first, const struct sample_row *row,
                    struct sample body)
{
    uint64_t contrast = row->words & sample_figure_columns(body);
    bool is_usual = row_has_usual_heading(row), first_is_usual = row_has_usual_heading(first);
    bool has_gaps = first->outline.values + 1 < row->outline.reach ||
                    (first->outline.values == 1 && first->cells[0].len);
    if (!is_full_of_names(row) || !all_agree(body, row) || has_label_heading(row))
        return false;
    if (first->outline.reach > row->outline.width) /* and so wider than every row */
        return (contrast || is_usual) &&
               body.rows[body.count - 1].outline.width < first->outline.reach;
    if (2 * count_bits(units_in(row) & contrast) > count_bits(contrast) && !is_usual)
        return false;
    if (first->outline.values == 1 && has_gaps)
        return contrast || (!first_is_usual && (row->outline.reach > 2 || is_usual)) ||
               first->outline.most_words > 2;
    if (count_bits(contrast) > 1 && (has_gaps || has_repeats(first, first->words | first->figures)))
        return true;
    if (first_is_usual)
        return count_bits(contrast) > 1 && is_usual && reads_as_title(first);
    return contrast && (is_usual || (contrast == row->words && reads_as_title(first)));
}

size_t header_count_titles(struct sample rows)
{
    for (size_t at = 1; at + 1 < rows.count && at < MOST_TITLES; at++) {
        struct sample body = sample_after(rows, at);
        uint64_t columns = sample_figure_columns(body);
        const struct sample_row *above = &rows.rows[at - 1];
        bool is_data =
            at > 1 && outline_agrees(&above->outline, &body.rows->outline) &&
            (above->outline.values > 2 || (columns && (above->figures & columns) == columns));
        if (is_data && above->outline.values > 1)
            return 0;
        if (outdoes(rows.rows, &rows.rows[at], body))
            return at;
    }
    return 0;
}

static bool counts_up(struct sample body)
{
    uint64_t first = 0, number;
    for (size_t r = 0; r < body.count; r++) {
        if (!text_to_count(body.rows[r].cells[0], &number) || (r && number != first + r))
            return false;
        first = r ? first : number;
    }
    return first <= 1;
}

static bool first_cells_differ(struct sample body)
{
    for (size_t a = 0; a < body.count; a++)
        for (size_t b = 0; b < a; b++)
            if (text_equal(body.rows[a].cells[0], body.rows[b].cells[0]))
                return false;
    return true;
}

bool header_is_one_short(struct sample rows, bool needs_evidence)
{
    const struct sample_row *header = rows.rows;
    struct sample body = sample_after(rows, 0);
    uint32_t width = header->outline.width + 1, reach = 0;
    body.count -= body.count > 1 && body.rows[body.count - 1].outline.is_open;
    for (size_t r = 0; r < body.count; r++) {
        if (body.rows[r].outline.width != width || body.rows[r].outline.is_broken)
            return false;
        reach = MAX(reach, body.rows[r].outline.reach);
    }
    if (reach < width || !needs_evidence)
        return reach == width;
    if (!body.rows->figures || !first_cells_differ(body) || !body.rows->cells[0].len ||
        header->outline.values < header->outline.width || outline_is_spaced(&header->outline))
        return false;
    if (header->quoted & body.rows->quoted & 1)
        return true;
    /* Or else `id,price` might head `1,2,50`, with a decimal comma. */
    bool names_first = cell_has_word(header->cells[0], "id no nr key name code item");
    uint64_t others = (width < SAMPLE_COLUMNS ? (UINT64_C(1) << width) : 0) - 2;
    return width > 2 && !names_first && header->outline.most_words <= MOST_NAME_WORDS &&
           (counts_up(body) || (sample_figure_columns(body) == others && (body.rows->words & 1)));
}

/* Whether the row's numbers in these columns all rise or all fall; `*is_even` if by equal steps. */
static bool is_series(const struct sample_row *row, uint64_t columns, bool *is_even)
{
    double last = 0, step = 0, value;
    int seen = 0, places;
    *is_even = true;
    for (; columns; columns &= columns - 1, seen++) {
        if (!sample_number(row->cells[__builtin_ctzll(columns)], false, &value, &places) ||
            (seen && value == last) || (seen > 1 && (value > last) != (step > 0)))
            return false;
        *is_even &= seen < 2 || fabs(value - last - step) < 1e-9 * fabs(step);
        step = value - last;
        last = value;
    }
    return seen > 1;
}

/* Headings such as 0, 1, 2 or 400, 410, 420 go in order, and the cells beneath them do not. */
static bool heads_a_series(const struct sample_row *row, struct sample body,
                           bool is_whole_over_parts)
{
    bool is_even, ignored;
    if (!is_series(row, row->figures, &is_even))
        return false;
    size_t alike = 0;
    for (size_t r = 0; r < body.count; r++)
        alike += is_series(&body.rows[r], row->figures, &ignored);
    int length = count_bits(row->figures);
    return is_whole_over_parts || (2 * alike <= body.count && length >= (is_even ? 3 : 4));
}

/* 2019, 2020, where the row beneath has other steps. */
static bool are_years_in_turn(const struct sample_row *row, const struct sample_row *below)
{
    double year, next, other, other_next;
    int places, first = __builtin_ctzll(row->figures);
    return first + 1 < (int)row->count && sample_number(row->cells[first], false, &year, &places) &&
           sample_number(row->cells[first + 1], false, &next, &places) && next == year + 1 &&
           !(sample_number(below->cells[first], false, &other, &places) &&
             sample_number(below->cells[first + 1], false, &other_next, &places) &&
             other_next >= other);
}

static bool is_address(struct text cell)
{
    const char *sign = memchr(cell.data, '@', cell.len);
    return (sign && sign > cell.data && memchr(sign, '.', (size_t)(cell.data + cell.len - sign)) &&
            !memchr(cell.data, ' ', cell.len)) ||
           cursor_take(&cell, "http://") || cursor_take(&cell, "https://");
}

/* Among other values: a column of ticks may well repeat its heading. */
static bool comes_again(const struct sample_row *row, uint32_t column, struct sample body)
{
    bool is_found = false, has_others = false;
    for (const struct sample_row *other = body.rows; other < body.rows + body.count; other++) {
        bool is_same = text_equal(other->cells[column], row->cells[column]);
        bool is_header_again = text_equal(other->cells[!column], row->cells[!column]);
        is_found |= is_same && !is_header_again;
        has_others |= !is_same && other->kinds[column];
    }
    return is_found && has_others;
}

static enum likelihood words_are_data(const struct sample_row *row, struct sample body)
{
    uint32_t again = 0;
    for (uint32_t c = 0; c < row->count && row->kinds[c]; c++) {
        if (is_address(row->cells[c]) && is_address(body.rows->cells[c]))
            return LIKELY;
        again += row->count > 1 && comes_again(row, c, body);
    }
    if (again == 0 || row_has_usual_heading(row))
        return UNLIKELY;
    return again > 1 && row->count > 2 && 2 * again >= row->count ? LIKELY : POSSIBLE;
}

/* A few words, such as those of a footer, leave it a column of figures. */
static bool is_mostly_figures(struct sample body, uint32_t column)
{
    size_t figures = 0, words = 0;
    for (size_t r = 0; r < body.count; r++) {
        figures += body.rows[r].figures >> column & 1;
        words += body.rows[r].words >> column & 1;
    }
    return figures > words;
}

static bool stands_out(const struct sample_row *row, uint32_t column, struct sample body)
{
    unsigned kind = row->kinds[column], below = sample_kinds(body, column);
    if (kind == KIND_WORD)
        return is_mostly_figures(body, column);
    if (!kind)
        return column == 0 && !row->cells[0].len && body.rows->kinds[0]; /* an empty corner */
    return below && !(below & (kind & KIND_NUMBER ? KIND_NUMBER : kind));
}

enum likelihood header_is_missing(struct sample rows)
{
    const struct sample_row *row = rows.rows;
    struct sample body = sample_after(rows, 0);
    unsigned kinds = sample_kinds((struct sample){row, 1}, 0), below = 0;
    for (uint32_t c = 0; c < row->count; c++) {
        if (body.count && stands_out(row, c, body))
            return UNLIKELY;
        kinds |= row->kinds[c];
        below |= row->figures >> c & 1 ? sample_kinds(body, c) : 0;
    }
    if (!body.count)
        return (kinds & KIND_DECIMAL) || kinds == KIND_INTEGER ? LIKELY : UNLIKELY;
    if (!row->figures)
        return row->outline.is_comment ? UNLIKELY : words_are_data(row, body);
    if ((kinds & KIND_FIGURE) == KIND_YEAR &&
        ((below & KIND_FIGURE) != KIND_YEAR || are_years_in_turn(row, body.rows)))
        return UNLIKELY;
    bool is_whole_over_parts = !(kinds & KIND_DECIMAL) && (below & KIND_FIGURE) == KIND_DECIMAL;
    if (!below || heads_a_series(row, body, is_whole_over_parts))
        return POSSIBLE;
    return row_has_usual_heading(row) && row->outline.most_words < 3 && row->count > 2 &&
                   !row_has_usual_heading(body.rows)
               ? POSSIBLE
               : LIKELY;
}

/* Dashes, as some database clients put beneath the header. */
static bool is_rule(const struct sample_row *row)
{
    for (uint32_t c = 0; c < row->count; c++)
        if (row->cells[c].len < 2 || strspn(row->cells[c].data, "-=") < row->cells[c].len)
            return false;
    return row->count > 0;
}

/* `,Street,City` beneath `Name,Address,`. */
static bool fills_gaps(const struct sample_row *header, const struct sample_row *row,
                       struct sample body)
{
    uint64_t named = header->words | header->figures, filled = row->words | row->figures;
    for (size_t r = 0; r < body.count; r++)
        if (!body.rows[r].cells[0].len)
            return false;
    return !row->cells[0].len && (named & 1) && (filled & ~named) && (filled & named) &&
           row->outline.reach <= header->outline.width;
}

enum likelihood header_goes_on(struct sample rows, size_t at)
{
    if (at + 1 >= rows.count)
        return UNLIKELY;
    const struct sample_row *row = &rows.rows[at];
    struct sample body = sample_after(rows, at);
    uint64_t columns = sample_figure_columns(body), contrast = row->words & columns;
    uint64_t units = units_in(row), beside = row->words & ~columns;
    if (is_rule(row) || fills_gaps(rows.rows, row, body))
        return LIKELY;
    if (!contrast || (row->figures & columns) || row->outline.reach > rows.rows->outline.width ||
        text_equal(row->cells[__builtin_ctzll(contrast)],
                   rows.rows->cells[__builtin_ctzll(contrast)]))
        return UNLIKELY;
    bool has_several = count_bits(contrast) > 1;
    if (2 * count_bits(units & contrast) >= count_bits(contrast) &&
        (!beside || has_several ||
         cell_has_word(row->cells[__builtin_ctzll(beside)], "unit units")))
        return LIKELY;
    /* Beneath merged cells, or with nothing in the columns of text. */
    bool is_part = (contrast & ~(rows.rows->words | rows.rows->figures | 1)) ||
                   (!beside && (body.rows->words & ~columns) &&
                    !starts_as_number(row->cells[__builtin_ctzll(contrast)]));
    return has_several && is_part ? LIKELY : POSSIBLE;
}

bool header_comes_anew(struct sample body)
{
    bool has_gap = false;
    for (size_t at = 1; at + 1 < body.count; at++) {
        const struct sample_row *row = &body.rows[at];
        has_gap = row->outline.after_gap || (has_gap && row[-1].outline.values == 1);
        uint64_t contrast = row->words & row[1].figures;
        bool is_unlike = (row->words & row[-1].figures) || row[-1].outline.values == 1;
        if (is_full_of_names(row) && contrast && is_unlike && (has_gap || count_bits(contrast) > 1))
            return true;
    }
    return false;
}

bool header_is_over_one_column(struct sample rows)
{
    enum { RUN_OF_A_TABLE = 3 };
    size_t run = 0, divided = 0;
    for (size_t r = 1; r < rows.count; r++) {
        const struct sample_row *row = &rows.rows[r];
        bool is_number = row->count > 1 && row->figures + 1 == UINT64_C(1) << MIN(row->count, 63) &&
                         (row->count == 2 || row->cells[1].len == 3) &&
                         !(row->kinds[0] & ~KIND_INTEGER);
        bool is_row = row->outline.reach > 1 && !outline_is_spaced(&row->outline) && !is_number;
        run = !is_row ? 0 : row->outline.width == row[-1].outline.width ? run + 1 : 1;
        divided += is_row;
        if (run == RUN_OF_A_TABLE || (row->quoted && row->outline.reach > 1))
            return false;
    }
    return divided + 1 < rows.count;
}

enum likelihood header_is_spaced_out(struct sample rows)
{
    const struct sample_row *header = rows.rows;
    struct sample body = sample_after(rows, 0);
    unsigned kinds = 0;
    for (size_t r = 0; r < body.count; r++) {
        const struct outline *row = &body.rows[r].outline;
        if (row->width != body.rows->outline.width || row->values < row->width || row->is_broken)
            return UNLIKELY;
    }
    for (uint32_t c = 0; c < SAMPLE_COLUMNS; c++)
        kinds |= sample_kinds(body, c);
    uint32_t width = body.count ? body.rows->outline.width : 0;
    if (width < 2 || width - header->outline.width > 1)
        return UNLIKELY;
    if (count_bits(header->quoted) + count_bits(body.rows->quoted) > 2)
        return LIKELY;
    uint64_t columns = sample_figure_columns(body);
    if (width != header->outline.width || !columns || (kinds & KIND_TIME && width < 4))
        return UNLIKELY;
    return count_bits(columns) > 1 && (kinds & KIND_DECIMAL) ? LIKELY : POSSIBLE;
}
