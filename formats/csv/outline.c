#include "formats/csv/outline.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "base/readout.h"
#include "base/util.h"
#include "formats/csv/scanner.h"

/* Enough to judge by, however much had to be read for the sake of one long row. */
enum { MOST_ROWS = 32768, LONGEST_FIGURE = 40 };

size_t past_line_end(struct text text, size_t at)
{
    while (at < text.len && !is_line_end(text.data[at]))
        at++;
    if (at + 1 < text.len && text.data[at] == '\r' && text.data[at + 1] == '\n')
        at++;
    return at + (at < text.len);
}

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

uint32_t outline_cells(struct text text, const struct outline *row,
                       const struct csv_dialect *dialect, struct text *cells, uint32_t most,
                       uint64_t *quoted)
{
    struct csv_dialect own = *dialect;
    struct row_walk walk;
    uint32_t count = 0;
    own.is_spaced |= outline_is_spaced(row);
    own.is_unquoted |= row->is_broken;
    begin_row(&walk, (struct text){text.data, row->end}, row->start, &own);
    for (struct cell_span cell; count < most && row_next(&walk, &cell); count++) {
        cells[count] = value_of(text, cell);
        *quoted |= (uint64_t)cell.is_quoted << count % 64;
    }
    return count;
}

static bool is_told_comment(struct text text, size_t at, const struct csv_dialect *dialect)
{
    size_t len = strlen(dialect->comment);
    return len && text.len - at >= len && memcmp(text.data + at, dialect->comment, len) == 0;
}

bool outline_is_comment(struct text text, const struct outline *row,
                        const struct csv_dialect *dialect)
{
    return is_told_comment(text, row->start, dialect) ||
           (dialect->finds_comments && row->width != dialect->fields &&
            line_looks_like_comment(text, row->start, dialect->separator));
}

/* Whether the file has a space after each separator is not known yet. */
static struct outline likely_outline(struct text text, size_t at, struct csv_dialect dialect)
{
    if (is_told_comment(text, at, &dialect))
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
    for (struct cell_span cell; row_next(&walk, &cell);)
        count += count_named(spec, value_of(outlines->text, cell)) > 0;
    return count;
}
