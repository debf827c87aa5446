#include "cli/query/table.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/util.h"
#include "cli/aligned.h"
#include "formats/csv/written.h"

/* Columns are left out before text is cut to less than NARROWEST. */
enum { NARROWEST = 12, WIDEST = UINT16_MAX };

struct table_column {
    size_t wanted; /* by its widest cell so far */
    size_t width;
    bool has_numbers, has_text;
    bool is_right;
};

/* Takes a row, and gives its number of cells. */
static enum written_end take_row(const struct shown_table *table, struct text *rest, size_t *count)
{
    enum written_end end;
    *count = 1;
    while ((end = written_take_cell(rest, table->separator, NULL)) == WRITTEN_CELL)
        ++*count;
    return end;
}

/* Gives the rows at the start of `text` that are as wide as the first of all. */
static struct text whole_rows(struct shown_table *table, struct text text, size_t *rows,
                              bool *is_table)
{
    size_t len = 0, count;
    enum written_end end;
    struct text rest = text;
    while ((end = take_row(table, &rest, &count)) == WRITTEN_ROW &&
           (!table->count || count == table->count)) {
        table->count = count;
        len = text.len - rest.len;
        ++*rows;
    }
    *is_table = end == WRITTEN_CUT_SHORT;
    return (struct text){text.data, len};
}

/* Takes a cell into `value`, and into `safe` as it is shown. Gives the width of that. */
static size_t take_cell(struct shown_table *table, struct text *rows, size_t room)
{
    written_take_cell(rows, table->separator, &table->value);
    table->safe.len = 0;
    return add_safe_text(&table->safe, (struct text){table->value.data, table->value.len}, room);
}

static void note_kind(struct table_column *column, const struct buf *value)
{
    if (column->has_text || !value->len)
        return;
    struct number number;
    const enum readout readout =
        number_read((struct cell){.text = value->data, .len = (uint32_t)value->len}, &number);
    column->has_numbers |= readout == READOUT_OK;
    column->has_text = readout != READOUT_OK && readout != READOUT_MISSING;
}

static void measure(struct shown_table *table, struct text rows, bool are_headings)
{
    for (size_t c = 0; rows.len; c = (c + 1) % table->count) {
        struct table_column *column = &table->columns[c];
        const size_t width = take_cell(table, &rows, WIDEST);
        column->wanted = MAX(column->wanted, width);
        if (!are_headings)
            note_kind(column, &table->value);
    }
}

static bool is_numeric(const struct table_column *column)
{
    return column->has_numbers && !column->has_text;
}

/* A part of a number would mislead, so only text gives way. */
static size_t width_within(const struct table_column *column, size_t cap)
{
    return is_numeric(column) ? column->wanted : MIN(column->wanted, cap);
}

static size_t columns_that_fit(const struct shown_table *table, size_t cap, size_t window)
{
    size_t c = 0;
    for (size_t used = 0; c < table->count; c++, used += ALIGNED_GAP)
        if ((used += width_within(&table->columns[c], cap)) > window)
            break;
    return c;
}

/* Whether the layout has changed. */
static bool fit(struct shown_table *table, size_t window)
{
    const size_t shown = MAX(columns_that_fit(table, NARROWEST, window), 1);
    size_t cap = NARROWEST;
    while (cap < window && columns_that_fit(table, cap + 1, window) >= shown)
        cap++;
    bool has_changed = table->left_out != table->count - shown;
    table->left_out = table->count - shown;
    for (struct table_column *column = table->columns; column < table->columns + shown; column++) {
        const size_t width = MIN(width_within(column, cap), window);
        has_changed |= width != column->width;
        column->width = width;
        column->is_right = is_numeric(column);
    }
    return has_changed;
}

/* Spaces are owed until something follows them, so that no line ends in any. */
static void add_row(struct shown_table *table, struct text *rows, struct buf *lines)
{
    size_t owed = 0, rest;
    for (size_t c = 0; c < table->count - table->left_out; c++) {
        const struct table_column *column = &table->columns[c];
        const size_t spare = column->width - take_cell(table, rows, column->width);
        owed += column->is_right ? spare : 0;
        if (table->safe.len) {
            buf_printf(lines, "%*s%s", (int)owed, "", buf_string(&table->safe));
            owed = 0;
        }
        owed += ALIGNED_GAP + (column->is_right ? 0 : spare);
    }
    if (table->left_out)
        take_row(table, rows, &rest);
    buf_add_char(lines, '\n');
}

static struct text header_of(const struct shown_table *table)
{
    return (struct text){table->header.data, table->header.len};
}

static bool begin(struct shown_table *table, struct text *rows)
{
    const char *start = rows->data;
    if (table->has_header)
        take_row(table, rows, &table->count);
    buf_add(&table->header, start, (size_t)(rows->data - start));
    table->columns = calloc(table->count, sizeof *table->columns);
    table->failed = !table->columns || table->header.failed;
    if (!table->failed)
        measure(table, header_of(table), true);
    return !table->failed;
}

bool table_take_rows(struct shown_table *table, struct text *rest, size_t window, bool is_urgent,
                     struct buf *lines)
{
    const bool is_first = !table->columns;
    bool is_table;
    size_t count = 0;
    struct text rows = whole_rows(table, *rest, &count, &is_table);
    if (!count || (is_first && (!is_table || (count == 1 && table->has_header && !is_urgent))))
        return is_table;
    *rest = (struct text){rest->data + rows.len, rest->len - rows.len};
    if (is_first && !begin(table, &rows))
        return false;
    measure(table, rows, false);
    struct text header = header_of(table);
    if ((fit(table, window) || is_first) && header.len)
        add_row(table, &header, lines);
    while (rows.len)
        add_row(table, &rows, lines);
    table->failed = table->value.failed || table->safe.failed;
    return is_table;
}

void table_free(struct shown_table *table)
{
    free(table->columns);
    buf_free(&table->header);
    buf_free(&table->value);
    buf_free(&table->safe);
}
