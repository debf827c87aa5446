#include "index/cutter.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/limits.h"
#include "base/util.h"

/* Reads on until the first row ends. Growing by an eighth keeps what follows that row short. */
static int read_long_row(struct cutter *cutter, struct buf *bytes, size_t *whole, struct error *err)
{
    const size_t most = MIN(cutter->end - cutter->offset, MAX_ROW_BYTES + 2);
    while (*whole == 0 && bytes->len < most) {
        size_t more = MIN(MAX(bytes->len / 8, BLOCK_BYTES), most - bytes->len);
        char *room = buf_reserve(bytes, more);
        if (!room)
            return fail_memory(err);
        int rc = input_read(cutter->input, cutter->offset + bytes->len, more, room, err);
        if (rc)
            return rc;
        bytes->len += more;
        *whole = csv_whole_rows(bytes->data, bytes->len, cutter->dialect);
    }
    if (*whole == 0 && bytes->len > MAX_ROW_BYTES)
        return fail(err, E2BIG, "a row is longer than %d MiB, or a quote is never closed",
                    MAX_ROW_BYTES >> 20);
    return 0;
}

static int take_long_row(struct cutter *cutter, struct arena *arena, struct piece *piece,
                         size_t *whole, struct error *err)
{
    struct buf bytes = {0};
    buf_add(&bytes, piece->data, piece->len);
    int rc = read_long_row(cutter, &bytes, whole, err);
    if (rc) {
        buf_free(&bytes);
        return rc;
    }
    piece->data = bytes.data;
    piece->len = bytes.len;
    return arena_defer(arena, free, bytes.data, err);
}

int cutter_next(struct cutter *cutter, struct arena *arena, struct piece *piece, struct error *err)
{
    uint64_t left = cutter->end - cutter->offset;
    size_t len = MIN(left, BLOCK_BYTES);
    *piece = (struct piece){arena_alloc(arena, len), len, cutter->offset, false};
    if (!piece->data)
        return fail_memory(err);
    int rc = input_read(cutter->input, cutter->offset, len, piece->data, err);
    if (rc)
        return rc;
    size_t whole = csv_whole_rows(piece->data, len, cutter->dialect);
    if (whole == 0 && len < left && (rc = take_long_row(cutter, arena, piece, &whole, err)))
        return rc;
    piece->is_tail = whole == 0;
    if (whole)
        piece->len = whole;
    cutter->offset += piece->len;
    return 0;
}

int piece_check_text(const struct piece *piece, uint32_t *fault_line, struct error *err)
{
    for (struct text rest = {piece->data, piece->len};;) {
        size_t plain = ascii_prefix(rest.data, rest.len);
        rest = (struct text){rest.data + plain, rest.len - plain};
        if (!rest.len)
            return 0;
        uint32_t point = utf8_next(&rest);
        if (point && point < UTF8_STRAY)
            continue;
        for (const char *at = piece->data; fault_line && at < rest.data; at++)
            *fault_line += *at == '\n';
        return fail(err, EIO, "the file is not UTF-8 text");
    }
}
