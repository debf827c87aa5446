/* Copying a block into a regular one, so that all the quick ways of reading apply to it.
 *
 * A kernel lists the simple rows, and runs of good ones are copied whole. Blank rows and comments
 * are left out, short rows are padded, and only a row that is not simple is walked. */
#include <stdlib.h>

#include "base/buf.h"
#include "base/util.h"
#include "formats/csv/scanner.h"

enum { LISTED_ROWS = 256, SPARE_BYTES = 4096 };

struct rewriter {
    struct grid *grid;
    struct text source;
    size_t at;     /* the next row */
    size_t copied; /* the source from here to `at` is yet to be copied as it stands */
    char *out, *limit;
    struct row_head *head; /* the next */
    uint32_t fields;
    bool gives_up; /* a row has extra values, or the copy would be too long */
};

/* Copies up to `end`, and leaves out what lies from there to `next`. Keeps room for all the rest of
 * the source, and gives up unless there are `more` bytes besides. */
static inline bool copy_until(struct rewriter *rewriter, size_t end, size_t next, size_t more)
{
    rewriter->out =
        mempcpy(rewriter->out, rewriter->source.data + rewriter->copied, end - rewriter->copied);
    rewriter->copied = next;
    rewriter->gives_up |=
        (size_t)(rewriter->limit - rewriter->out) < more + rewriter->source.len - next;
    return !rewriter->gives_up;
}

static inline void add_head(struct rewriter *rewriter, uint32_t width)
{
    *rewriter->head++ = (struct row_head){rewriter->fields, (uint32_t)rewriter->at};
    rewriter->fields += width;
}

/* Ends a row whose last cell stops at `end`, and which has `width` cells before its last `bare`
 * separators. Padding is quoted after a quoted cell, since a block of such cells is read faster. */
static inline void end_row(struct rewriter *rewriter, size_t end, uint32_t width, uint32_t bare)
{
    struct grid *grid = rewriter->grid;
    const struct csv_dialect *dialect = &grid->dialect;
    uint32_t fields = width - MIN(bare, dialect->trailing), stride = (uint32_t)grid_stride(grid);
    add_head(rewriter, fields);
    grid->short_rows += fields < dialect->fields;
    grid->long_rows += fields > dialect->fields;
    rewriter->gives_up |= width - bare > dialect->fields;
    if (width == stride || !copy_until(rewriter, end, end, 3 * (size_t)stride))
        return;
    for (; width > stride; width--)
        rewriter->out -= rewriter->out[-1] == dialect->separator ? 1 : 2;
    char quote = dialect_quote(dialect);
    bool quotes = width < stride && quote && !dialect->trailing && rewriter->out[-1] == quote;
    for (; width < stride; width++) {
        *rewriter->out++ = dialect->separator;
        if (quotes)
            rewriter->out = mempcpy(rewriter->out, (char[]){quote, quote}, 2);
    }
}

/* Writes a cell that a kernel would misread as one that is properly quoted. */
static void rewrite_cell(struct rewriter *rewriter, size_t lead, struct cell_span cell, size_t stop)
{
    const struct csv_dialect *dialect = &rewriter->grid->dialect;
    size_t len = cell.end - cell.start;
    if (!copy_until(rewriter, lead, stop, 2 * len + 3))
        return;
    /* The value is put where quoting it from the front cannot overtake it. */
    char *value = rewriter->out + len + 2, quote = dialect_quote(dialect);
    const char *end = cell_value(rewriter->source, cell, dialect, value);
    size_t value_len = (size_t)(end - value);
    bool has_separator = memchr(value, dialect->separator, value_len);
    bool quotes = quote && (cell.is_quoted || has_separator || memchr(value, quote, value_len) ||
                            (value_len && *value == ' '));
    rewriter->gives_up |= !quote && (has_separator || dialect->is_spaced);
    char *out = rewriter->out;
    if (quotes)
        *out++ = quote;
    for (; value < end; value++) {
        char byte = *value;
        *out++ = byte;
        if (quotes && byte == quote)
            *out++ = quote;
    }
    if (quotes)
        *out++ = quote;
    rewriter->out = out;
}

static bool is_simple_cell(const struct row_walk *row, size_t lead, struct cell_span cell,
                           size_t stop)
{
    if (cell.has_escapes)
        return false;
    if (cell.is_quoted)
        return cell.start == lead && cell.end == stop;
    size_t at = cell.start;
    while (at < cell.end && row->block.data[at] == ' ')
        at++;
    return at == cell.end || !is_quote_at(row->block, at, row->dialect);
}

static void rewrite_cells(struct rewriter *rewriter, struct row_walk *row)
{
    size_t stop = row->start;
    uint32_t repairs = 0;
    while (row->taken < row->width && !rewriter->gives_up) {
        row_pass_plain_cells(row);
        size_t lead = row->at;
        struct cell_span cell;
        row_next(row, &cell);
        stop = cell.stop == STOP_SEPARATOR ? cell.next - 1 : find_line_end(row->block, cell.end);
        if (row->repairs_taken > repairs || !is_simple_cell(row, lead, cell, stop))
            rewrite_cell(rewriter, lead, cell, stop);
        repairs = row->repairs_taken;
    }
    end_row(rewriter, stop, row->width, row->bare);
}

static int take_walked_row(struct rewriter *rewriter, uint32_t *fault_line, struct error *err)
{
    struct grid *grid = rewriter->grid;
    struct row_walk row;
    row_begin(&row, rewriter->source, rewriter->at, &grid->dialect);
    int code = check_row(grid, &row, fault_line, err);
    if (code)
        return code;
    grid->comments += row.is_comment;
    if (row_is_skipped(&row))
        copy_until(rewriter, rewriter->at, row.last.next, 0);
    else
        rewrite_cells(rewriter, &row);
    rewriter->at = row.last.next;
    return 0;
}

/* The separators at the end of a simple row with nothing after them. */
static inline uint32_t count_bare(struct text row, const struct csv_dialect *dialect)
{
    for (uint32_t bare = 0;; bare++) {
        row.len -= dialect->is_spaced && row.len && row.data[row.len - 1] == ' ';
        if (!row.len || row.data[--row.len] != dialect->separator)
            return bare;
    }
}

/* Takes the rows that a kernel listed from `base` on, up to one that may be a comment. Gives how
 * many. */
static size_t take_listed_rows(struct rewriter *rewriter, const struct row_end *rows, size_t count,
                               size_t base)
{
    const struct csv_dialect *dialect = &rewriter->grid->dialect;
    const char *data = rewriter->source.data;
    const uint32_t plain_width = dialect->trailing ? 0 : dialect->fields;
    size_t i = 0;
    for (; i < count && !rewriter->gives_up; i++) {
        size_t end = base + rows[i].at, next = end + 1;
        next += data[end] == '\r' && next < rewriter->source.len && data[next] == '\n';
        struct text row = {data + rewriter->at, end - rewriter->at};
        uint32_t width = rows[i].fields - (rows + i)[-1].fields;
        if (may_be_blank(row, width) && (!row.len || row_is_blank(row, dialect)))
            copy_until(rewriter, rewriter->at, next, 0);
        else if (width == plain_width)
            add_head(rewriter, width);
        else if (*row.data == '#')
            break;
        else
            end_row(rewriter, end, width, count_bare(row, dialect));
        rewriter->at = next;
    }
    return i;
}

static int take_some_rows(struct rewriter *rewriter, uint32_t *fault_line, struct error *err)
{
    const struct grid *grid = rewriter->grid;
    struct row_end listed[1 + LISTED_ROWS + MARK_SLACK], *rows = listed + 1;
    const size_t base = rewriter->at;
    listed[0].fields = 0;
    size_t count =
        grid->kernel->list_rows(rewriter->source.data + base, rewriter->source.len - base,
                                dialect_syntax(&grid->dialect), rows, LISTED_ROWS);
    int code = 0;
    for (size_t i = 0; !code && !rewriter->gives_up && rewriter->at < rewriter->source.len; i++) {
        i += take_listed_rows(rewriter, rows + i, count - i, base);
        if (rewriter->gives_up || rewriter->at == rewriter->source.len ||
            (i == count && count >= LISTED_ROWS))
            break;
        code = take_walked_row(rewriter, fault_line, err);
        if (i == count)
            break;
    }
    return code;
}

int rewrite_block(struct grid *grid, struct arena *arena, uint32_t *fault_line, struct error *err)
{
    size_t room = 2 * grid->source.len + SPARE_BYTES;
    char *text = arena_alloc(arena, room);
    if (!text)
        return fail_memory(err);
    struct rewriter rewriter = {grid, grid->source, .out = text, .limit = text + room};
    struct buf heads = {0};
    int code = 0;
    do {
        char *free_heads = buf_reserve(&heads, (LISTED_ROWS + MARK_SLACK) * sizeof *rewriter.head);
        rewriter.head = (void *)free_heads;
        code = free_heads ? take_some_rows(&rewriter, fault_line, err) : fail_memory(err);
        heads.len += (size_t)((char *)rewriter.head - free_heads);
    } while (!code && !rewriter.gives_up && rewriter.at < grid->source.len);
    if (code || !copy_until(&rewriter, rewriter.at, rewriter.at, 0)) {
        buf_free(&heads);
        return code;
    }
    add_head(&rewriter, 0);
    if ((code = arena_defer(arena, free, heads.data, err)))
        return code;
    grid->heads = (const void *)heads.data;
    grid->rows = (uint32_t)(heads.len / sizeof *grid->heads);
    grid->text = text;
    grid->len = (uint32_t)(rewriter.out - text);
    return 0;
}
