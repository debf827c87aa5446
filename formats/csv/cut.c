/* Finding where rows end. */
#include "formats/csv/scanner.h"

/* A CR that is the last byte may be half of a line end. */
static struct text without_last_cr(struct text text)
{
    return (struct text){text.data, text.len - (text.len > 0 && text.data[text.len - 1] == '\r')};
}

size_t csv_whole_rows_with(const struct kernel *kernel, const char *data, size_t len,
                           const struct csv_dialect *dialect)
{
    struct text block = without_last_cr((struct text){data, len});
    if (dialect->is_lines) {
        while (block.len && !is_line_end(data[block.len - 1]))
            block.len--;
        return block.len;
    }
    size_t whole = 0;
    while (whole < block.len) {
        whole += kernel->simple_rows(data + whole, block.len - whole, dialect_syntax(dialect));
        /* The row that stopped the kernel is unfinished, or not simple. */
        struct row_walk row;
        row_begin(&row, block, whole, dialect);
        if (row.is_unsettled)
            break;
        if (cell_is_broken(row.last))
            return walk_plain_cell(block, row.last.next, row.last.next, '\n').next;
        whole = row.last.next;
    }
    return whole;
}

size_t csv_whole_rows(const char *data, size_t len, const struct csv_dialect *dialect)
{
    return csv_whole_rows_with(kernel_at(0), data, len, dialect);
}

size_t csv_repaired_row(struct text text, const struct csv_dialect *dialect)
{
    if (dialect->is_lines)
        return 0;
    struct row_walk row;
    row_begin(&row, without_last_cr(text), 0, dialect);
    return row.last.stop == STOP_LINE_END ? row.last.next : 0;
}
