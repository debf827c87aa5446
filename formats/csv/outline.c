#include "formats/csv/outline.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "base/moment.h"
#include "base/number.h"
#include "base/readout.h"
#include "base/schema.h"
#include "base/util.h"
#include "formats/csv/scanner.h"

/* Enough to judge by, however much had to be read for the sake of one long row. */
enum { MOST_ROWS = 32768, LONGEST_FIGURE = 40 };

/* A number, date or time, in any spelling that has no words. */
static bool is_figure(struct text cell)
{
    bool has_digit = false;
    for (size_t at = 0; at < cell.len; at++) {
        char byte = cell.data[at];
        if (ascii_digit(byte))
            has_digit = true;
        else if (at > LONGEST_FIGURE || !strchr(has_digit ? "+-.,:/ %'eETZ)€£" : "+-.$(€£", byte))
            return false;
    }
    return has_digit;
}

static bool is_year(struct text cell)
{
    uint64_t year;
    return cell.len == 4 && text_to_count(cell, &year) && year >= 1800 && year <= 2200;
}

static struct text value_of(struct text text, struct cell_span cell)
{
    struct text value = {text.data + cell.start + cell.is_quoted,
                         cell.end - cell.start - 2 * (size_t)cell.is_quoted};
    bool is_trim = value.len && value.data[0] > ' ' && value.data[value.len - 1] > ' ' &&
                   !((value.data[0] | value.data[value.len - 1]) & 0x80);
    return is_trim ? value : text_trim(value);
}

static void add_value(struct outline *row, struct text value)
{
    uint64_t bit = row->width <= 64 ? UINT64_C(1) << (row->width - 1) : 0;
    row->values++;
    row->reach = row->width;
    if (is_figure(value)) {
        row->figures++;
        row->years += is_year(value);
        row->figure_cells |= bit;
        return;
    }
    if (readout_of_word(value) != READOUT_MISSING)
        row->word_cells |= bit;
    uint32_t words = 1;
    for (size_t at = 1; at < value.len; at++)
        words += value.data[at] == ' ' && value.data[at - 1] != ' ';
    row->most_words = MAX(row->most_words, words);
    if (row->width == 1) {
        row->is_comment = value.data[0] == '#';
        row->has_key = value.data[value.len - 1] == ':';
    }
}

static struct outline broken_line(struct text text, size_t at, char separator, bool is_unclosed)
{
    struct outline row = {.start = (uint32_t)at, .end = (uint32_t)past_line_end(text, at)};
    row.width = row.reach = row.values = 1;
    for (; at < row.end; at++) {
        row.width += text.data[at] == separator;
        if (text.data[at] != separator && !is_line_end(text.data[at]) && row.reach < row.width)
            row.reach = row.width, row.values++;
    }
    row.is_broken = true;
    row.is_unclosed = is_unclosed;
    row.most_words = 2;
    return row;
}

/* A comment has cells too, since it may be a header: `# id,name`. */
static void begin_row(struct row_walk *walk, struct text text, size_t at,
                      struct csv_dialect *dialect)
{
    dialect->finds_comments = false;
    dialect->comment[0] = '\0';
    row_begin(walk, text, at, dialect);
}

struct outline outline_at(struct text text, size_t at, const struct csv_dialect *dialect)
{
    struct csv_dialect own = *dialect;
    struct row_walk walk;
    begin_row(&walk, text, at, &own);
    if (cell_is_broken(walk.last))
        return broken_line(text, at, dialect->separator, walk.last.stop == STOP_UNCLOSED);
    struct outline row = {.start = (uint32_t)at,
                          .end = (uint32_t)walk.last.next,
                          .bare = walk.bare,
                          .is_open = walk.last.stop == STOP_NO_MORE,
                          .is_repaired = walk.repair_count > 0};
    for (struct cell_span cell; row_next(&walk, &cell); at = cell.next) {
        if (row.width++ && cell.end > at) {
            row.spaced += text.data[at] == ' ';
            row.tight += text.data[at] != ' ' && !cell.is_quoted;
        }
        struct text value = value_of(text, cell);
        if (value.len)
            add_value(&row, value);
    }
    return row;
}

bool outline_is_comment(struct text text, const struct outline *row,
                        const struct csv_dialect *dialect)
{
    return has_comment_mark(text, row->start, dialect) ||
           (dialect->finds_comments && row->width != dialect->fields &&
            line_looks_like_comment(text, row->start, dialect->separator));
}

/* Whether the file has a space after each separator is not known yet. */
static struct outline likely_outline(struct text text, size_t at, struct csv_dialect dialect)
{
    if (has_comment_mark(text, at, &dialect))
        return (struct outline){.start = (uint32_t)at, .end = (uint32_t)past_line_end(text, at)};
    dialect.is_spaced = dialect.separator != ' ';
    struct outline row = outline_at(text, at, &dialect);
    dialect.is_spaced = false;
    return row.is_broken ? outline_at(text, at, &dialect) : row;
}

int outlines_read(struct outlines *outlines, struct arena *arena, struct text text, bool is_cut,
                  const struct csv_dialect *dialect, struct error *err)
{
    *outlines = (struct outlines){.text = text, .dialect = *dialect};
    struct csv_dialect body = *dialect; /* once a row has given it a width */
    struct buf rows = {0};
    bool after_gap = false;
    for (size_t at = 0; at < text.len && outlines->count < MOST_ROWS;) {
        struct outline row = likely_outline(text, at, *dialect);
        at = row.end;
        if (is_cut && (at == text.len || (row.is_unclosed && outlines->count)))
            break;
        if ((body.fields > 1 || !row.values) && outline_is_comment(text, &row, &body))
            continue;
        body.fields = row.values && !row.is_comment ? row.width : body.fields;
        row.after_gap = after_gap;
        after_gap = row.values == 0;
        if (row.values) {
            buf_add(&rows, &row, sizeof row);
            outlines->count++;
        }
    }
    outlines->rows = (void *)rows.data;
    int rc = arena_defer(arena, free, rows.data, err);
    return rc ? rc : buf_check(&rows, err);
}

static size_t count_named(const struct table_spec *spec, struct text name)
{
    size_t count = 0;
    for (size_t i = 0; i < spec->column_count; i++)
        count += text_same_name(name, text_of(spec->columns[i].name));
    for (size_t i = 0; i < spec->rule_count; i++)
        for (size_t c = 0; c < spec->rules[i].column_count; c++)
            count += text_same_name(name, text_of(spec->rules[i].columns[c]));
    return count;
}

/* The names that count_named() goes through, for look-up. False if memory is out. */
static bool list_named(const struct table_spec *spec, struct arena *arena, struct schema *names)
{
    struct error err;
    int rc = 0;
    for (size_t i = 0; !rc && i < spec->column_count; i++)
        rc = schema_add(names, arena, spec->columns[i].name, 0, &err);
    for (size_t i = 0; i < spec->rule_count; i++)
        for (size_t c = 0; !rc && c < spec->rules[i].column_count; c++)
            rc = schema_add(names, arena, spec->rules[i].columns[c], 0, &err);
    return !rc;
}

size_t outline_known_names(const struct outlines *outlines, const struct outline *row,
                           const struct table_spec *spec)
{
    if (row->is_broken || !(spec->column_count || spec->rule_count))
        return 0;
    struct csv_dialect dialect = outlines->dialect;
    struct row_walk walk;
    size_t count = 0;
    dialect.is_spaced = outline_is_spaced(row);
    begin_row(&walk, outlines->text, row->start, &dialect);
    struct arena scratch = {0};
    struct schema names = {0};
    const bool is_listed = list_named(spec, &scratch, &names);
    for (struct cell_span cell; row_next(&walk, &cell);) {
        const struct text name = value_of(outlines->text, cell);
        count += is_listed ? schema_find(&names, name) != NULL : count_named(spec, name) > 0;
    }
    arena_free(&scratch);
    return count;
}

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
    if (readout_of_word(cell) == READOUT_MISSING || (cell.len == 1 && strchr("?.", *cell.data)))
        return KIND_NONE;
    if (is_year(cell))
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
    struct csv_dialect own = *dialect;
    struct row_walk walk;
    own.is_spaced |= outline_is_spaced(outline);
    own.is_unquoted |= outline->is_broken;
    begin_row(&walk, (struct text){text.data, outline->end}, outline->start, &own);
    for (struct cell_span cell; row->count < SAMPLE_COLUMNS && row_next(&walk, &cell);) {
        uint32_t c = row->count++;
        row->kinds[c] = kind_of(row->cells[c] = value_of(text, cell));
        row->quoted |= (uint64_t)cell.is_quoted << c;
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
