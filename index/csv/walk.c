/* Reading CSV a byte at a time, where counting quotes is not enough; and finding where rows end. */
#include "index/csv/scanner.h"

static size_t skip_spaces(struct text text, size_t at, char separator)
{
    while (at < text.len && (text.data[at] == ' ' || text.data[at] == '\t') &&
           text.data[at] != separator)
        at++;
    return at;
}

/* The offset past the quote that closes the one at `at`, or 0. */
static size_t past_closing_quote(struct text block, size_t at)
{
    do {
        const char *quote = memchr(block.data + at + 1, '"', block.len - at - 1);
        if (!quote)
            return 0;
        at = (size_t)(quote - block.data) + 1;
    } while (at < block.len && block.data[at] == '"');
    return at;
}

struct cell_span walk_cell(struct text block, size_t at, char separator)
{
    const char *data = block.data;
    size_t end;
    if (at < block.len && data[at] == '"') {
        end = past_closing_quote(block, at);
        if (!end)
            return (struct cell_span){STOP_UNCLOSED, block.len, block.len};
        at = skip_spaces(block, end, separator);
    } else {
        while (at < block.len && data[at] != separator && !is_line_end(data[at]))
            at++;
        end = at;
    }
    if (at == block.len)
        return (struct cell_span){STOP_NO_MORE, end, at};
    if (data[at] == separator)
        return (struct cell_span){STOP_SEPARATOR, end, at + 1};
    if (!is_line_end(data[at]))
        return (struct cell_span){STOP_STRAY_TEXT, end, at};
    bool crlf = data[at] == '\r' && at + 1 < block.len && data[at + 1] == '\n';
    return (struct cell_span){STOP_LINE_END, end, at + 1 + crlf};
}

size_t cell_start(struct text block, size_t at, const struct csv_dialect *dialect)
{
    size_t past = at;
    while (dialect->is_spaced && past < block.len && block.data[past] == ' ')
        past++;
    return past < block.len && block.data[past] == '"' ? past : at + (past > at);
}

static bool is_white_space(struct text row)
{
    for (size_t at = 0; at < row.len; at++)
        if (row.data[at] != ' ' && (row.data[at] < '\t' || row.data[at] > '\r'))
            return false;
    return true;
}

bool row_is_blank(struct text row, const struct csv_dialect *dialect)
{
    if (is_white_space(row))
        return true;
    for (size_t at = 0; at < row.len; at++) {
        if (at > 0)
            at = cell_start(row, at, dialect);
        if (!dialect->keep_quoted_empty && at + 1 < row.len && !memcmp(row.data + at, "\"\"", 2))
            at = skip_spaces(row, at + 2, dialect->separator);
        if (at < row.len && row.data[at] != dialect->separator)
            return false;
    }
    return true;
}

uint32_t count_line_ends(const char *data, size_t len)
{
    uint32_t count = 0;
    for (size_t at = 0; at < len; at++)
        count += data[at] == '\r' || (data[at] == '\n' && (at == 0 || data[at - 1] != '\r'));
    return count;
}

static struct cell_span walk_to_last_cell(struct text block, size_t at,
                                          const struct csv_dialect *dialect)
{
    struct cell_span cell = walk_cell(block, at, dialect->separator);
    while (cell.stop == STOP_SEPARATOR)
        cell = walk_cell(block, cell_start(block, cell.next, dialect), dialect->separator);
    return cell;
}

static size_t past_line(struct text block, size_t at)
{
    while (at < block.len && !is_line_end(block.data[at]))
        at++;
    return at + (at < block.len);
}

size_t csv_whole_rows_with(const struct kernel *kernel, const char *data, size_t len,
                           const struct csv_dialect *dialect)
{
    struct text block = {data, len - (len > 0 && data[len - 1] == '\r')};
    if (dialect->is_lines) {
        while (block.len && !is_line_end(data[block.len - 1]))
            block.len--;
        return block.len;
    }
    size_t whole = 0;
    while (whole < block.len) {
        whole += kernel->strict_rows(data + whole, block.len - whole, dialect->separator);
        /* The row that stopped the kernel is unfinished, or not strict. */
        struct cell_span cell = walk_to_last_cell(block, whole, dialect);
        if (cell.stop == STOP_STRAY_TEXT)
            return past_line(block, cell.next);
        if (cell.stop != STOP_LINE_END)
            break;
        whole = cell.next;
    }
    return whole;
}

size_t csv_whole_rows(const char *data, size_t len, const struct csv_dialect *dialect)
{
    return csv_whole_rows_with(kernel_at(0), data, len, dialect);
}
