#include "formats/csv/cutter.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/limits.h"
#include "base/util.h"
#include "formats/csv/scanner.h"

const struct csv_dialect LINES_DIALECT = {',', .is_lines = true, .fields = 1};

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
            return past_line_end(block, row.last.next);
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

_Static_assert(MAX_ROW_BYTES / 8 <= INPUT_KEPT_BYTES, "the next piece starts within the last read");

/* Reads on until the first row ends. Growing by an eighth keeps what follows that row short. */
static int read_long_row(struct cutter *cutter, struct arena *arena, struct buf *bytes,
                         size_t *whole, enum csv_hint *hint, struct error *err)
{
    size_t more = 0, got = 0;
    while (*whole == 0 && got == more && bytes->len < MAX_ROW_BYTES + 2) {
        more = MIN(MAX(bytes->len / 8, BLOCK_BYTES), MAX_ROW_BYTES + 2 - bytes->len);
        arena_expect(arena, bytes->len + more);
        char *room = buf_reserve(bytes, more);
        if (!room)
            return fail_memory(err);
        int rc = input_read(cutter->input, cutter->offset + bytes->len, more, room, &got, err);
        if (rc)
            return rc;
        bytes->len += got;
        *whole = csv_whole_rows(bytes->data, bytes->len, cutter->dialect);
    }
    struct text text = {bytes->data, bytes->len};
    if (*whole || text.len <= MAX_ROW_BYTES || csv_repaired_row(text, cutter->dialect))
        return 0;
    if (!memchr(text.data, '\n', MAX_ROW_BYTES))
        return fail(err, E2BIG, "a row is longer than %d MiB", MAX_ROW_BYTES >> 20);
    if (csv_check_first_row(text, cutter->dialect, hint, err))
        return fail_within(err, "no row ends within %d MiB", MAX_ROW_BYTES >> 20);
    return fail(err, EIO, "a quote is not closed within %d MiB", MAX_ROW_BYTES >> 20);
}

/* A block of many rows may be fetched once for each batch of them, which a sequential input allows
 * only if it has kept the block. So a row too long for that is a piece by itself. */
static size_t end_of_long_piece(struct text rows, const struct csv_dialect *dialect)
{
    if (rows.len <= INPUT_KEPT_BYTES)
        return rows.len;
    if (dialect->is_lines)
        return past_line_end(rows, 0);
    struct row_walk row;
    row_begin(&row, rows, 0, dialect);
    return row.last.stop == STOP_LINE_END && row.last.next > rows.len / 2 ? row.last.next
                                                                          : rows.len;
}

static int take_long_row(struct cutter *cutter, struct arena *arena, struct piece *piece,
                         size_t *whole, struct error *err)
{
    struct text *text = &piece->bytes;
    struct buf bytes = {0};
    buf_add(&bytes, text->data, text->len);
    int rc = read_long_row(cutter, arena, &bytes, whole, &piece->hint, err);
    if (rc) {
        buf_free(&bytes);
        return rc;
    }
    *text = (struct text){bytes.data, bytes.len};
    *whole = end_of_long_piece((struct text){bytes.data, *whole}, cutter->dialect);
    return arena_defer(arena, free, bytes.data, err);
}

int cutter_next(struct cutter *cutter, struct arena *arena, struct piece *piece, struct error *err)
{
    char *data = arena_alloc(arena, BLOCK_BYTES);
    struct text *bytes = &piece->bytes;
    *piece = (struct piece){.bytes = {data, 0}, .offset = cutter->offset};
    cutter->is_done = true;
    if (!data)
        return fail_memory(err);
    int rc = input_read(cutter->input, cutter->offset, BLOCK_BYTES, data, &bytes->len, err);
    if (rc)
        return rc;
    size_t whole = csv_whole_rows(data, bytes->len, cutter->dialect);
    if (whole == 0 && bytes->len == BLOCK_BYTES &&
        (rc = take_long_row(cutter, arena, piece, &whole, err)))
        return rc;
    if (whole == 0)
        whole = csv_repaired_row(*bytes, cutter->dialect);
    size_t end = 0;
    for (uint32_t left = cutter->most_lines; left && end < whole; left--) {
        const char *found = memchr(bytes->data + end, '\n', whole - end);
        end = found ? (size_t)(found + 1 - bytes->data) : whole;
    }
    whole = end ? end : whole;
    cutter->is_done = whole == 0;
    if (whole || text_equal(*bytes, text_of("\x1A"))) /* old programs end a file with Ctrl-Z */
        bytes->len = whole;
    piece->is_tail = whole == 0 && bytes->len;
    cutter->offset += whole;
    return 0;
}
