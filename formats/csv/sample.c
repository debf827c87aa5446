#include "formats/csv/sample.h"

#include "base/cursor.h"
#include "base/moment.h"
#include "base/number.h"

enum { FIRST_YEAR = 1800, LAST_YEAR = 2200 };

static enum readout read_number(struct text cell, bool comma, struct number *number)
{
    return number_read((struct cell){cell.data, (uint32_t)cell.len, comma ? CELL_DECIMAL_COMMA : 0},
                       number);
}

bool sample_number(struct text cell, bool comma, double *value, int *places)
{
    struct number number;
    if (read_number(cell, comma, &number) != READOUT_OK)
        return false;
    *value = number_estimate(&number);
    *places = number.scale;
    return true;
}

static bool is_time(struct text cell, uint32_t order)
{
    return moment_read((struct cell){cell.data, (uint32_t)cell.len, order}, &(struct moment){0}) ==
           READOUT_OK;
}

/* Such as 10:15 or 1.2.3, which no heading is either. */
static bool is_other_figure(struct text cell)
{
    for (size_t at = 0; at < cell.len; at++)
        if (!ascii_digit(cell.data[at]) && !(at && strchr(":.", cell.data[at])))
            return false;
    return true;
}

static enum kind kind_of(struct text cell)
{
    struct number number;
    uint64_t year;
    if (readout_of_word(cell) == READOUT_MISSING || (cell.len == 1 && strchr("?.", *cell.data)))
        return KIND_NONE;
    if (cell.len == 4 && text_to_count(cell, &year) && year >= FIRST_YEAR && year <= LAST_YEAR)
        return KIND_YEAR;
    if (read_number(cell, false, &number) == READOUT_OK ||
        read_number(cell, true, &number) == READOUT_OK)
        return number.scale > 0 ? KIND_DECIMAL : KIND_INTEGER;
    if (is_time(cell, CELL_DAY_FIRST) || is_time(cell, CELL_MONTH_FIRST) || is_other_figure(cell))
        return KIND_TIME;
    return text_same_name(cell, text_of("true")) || text_same_name(cell, text_of("false"))
               ? KIND_TRUTH
               : KIND_WORD;
}

void sample_read_row(struct text text, const struct outline *outline,
                     const struct csv_dialect *dialect, struct sample_row *row)
{
    *row = (struct sample_row){.outline = *outline};
    row->count = outline_cells(text, outline, dialect, row->cells, SAMPLE_COLUMNS, &row->quoted);
    for (uint32_t c = 0; c < row->count; c++) {
        row->kinds[c] = kind_of(row->cells[c]);
        row->words |= (uint64_t)(row->kinds[c] == KIND_WORD) << c;
        row->figures |= (uint64_t)((row->kinds[c] & KIND_FIGURE) != 0) << c;
    }
}

unsigned sample_kinds(struct sample sample, uint32_t column)
{
    unsigned kinds = 0;
    for (size_t r = 0; r < sample.count; r++)
        kinds |= sample.rows[r].kinds[column];
    return kinds;
}

uint64_t sample_figure_columns(struct sample sample)
{
    uint64_t figures = 0, words = 0;
    for (size_t r = 0; r < sample.count; r++) {
        figures |= sample.rows[r].figures;
        words |= sample.rows[r].words;
    }
    return figures & ~words;
}

static bool is_letter(char byte)
{
    return ascii_letter(byte) || (byte & 0x80);
}

bool cell_has_word(struct text cell, const char *list)
{
    while (cell.len) {
        size_t len = 0;
        while (is_letter(cursor_peek(cell, len)))
            len++;
        struct text word = cursor_skip(&cell, len + !len);
        for (const char *at = list; len && *at; at += strspn(at, " ")) {
            struct text known = {at, strcspn(at, " ")};
            if (known.len == len && text_same_name(word, known))
                return true;
            at += known.len;
        }
    }
    return false;
}

bool row_has_usual_heading(const struct sample_row *row)
{
    static const char HEADINGS[] =
        "id key code name title label description category type status date time timestamp year "
        "month day hour age value amount price cost count number quantity qty score rate level "
        "size weight length country region state city address email phone item product "
        "customer user subject sample index datum betrag nom nombre fecha";
    for (uint32_t c = 0; c < row->count; c++)
        if (row->kinds[c] == KIND_WORD && row->cells[c].len < 40 &&
            cell_has_word(row->cells[c], HEADINGS))
            return true;
    return false;
}

bool row_says_total(const struct sample_row *row)
{
    static const char TOTALS[] = "total totals subtotal gesamt gesamtsumme insgesamt totaal totale "
                                 "totalt totaux итого всего 合计 总计 合計";
    static const char ALSO_OTHER_THINGS[] = "sum summe somme suma summa razem";
    enum { LONGEST_LABEL = 30 };
    if (!row->words || !row->figures)
        return false;
    int at = __builtin_ctzll(row->words);
    struct text label = row->cells[at];
    bool is_word = !memchr(label.data, ' ', label.len);
    return label.len <= LONGEST_LABEL && !(row->figures & ((UINT64_C(1) << at) - 1)) &&
           (cell_has_word(label, TOTALS) || (is_word && cell_has_word(label, ALSO_OTHER_THINGS)));
}
