#include "index/examine.h"

#include "base/quoting.h"
#include "base/util.h"
#include "formats/coding.h"
#include "index/tagged_keys.h"

static uint32_t count_padded(const struct raw_block *raw)
{
    uint32_t count = 0;
    for (uint32_t i = 0; raw->grid.short_rows && i < raw->batch.count; i++)
        count += grid_width(&raw->grid, raw->batch.rows[i]) < raw->grid.dialect.fields;
    return count;
}

int examine_piece(const struct raw_table *table, const struct input *input,
                  const struct piece *piece, struct examined *out, struct error *err)
{
    struct raw_block *raw = &out->raw;
    struct text text = piece->bytes;
    int rc = coding_check(&table->indexed->facts.coding, input, text, &out->has_utf8,
                          &out->fault_line, err);
    if (rc)
        return rc;
    if ((rc = input_to_utf8(input, raw->batch.arena, &text, err))) {
        out->fault_line = count_line_ends(text.data, text.len);
        return rc;
    }
    struct json_block json = {0};
    if ((rc = raw_convert(table, &json, raw->batch.arena, &text, err))) {
        out->fault_line = json.lines;
        out->hint = json.has_new_key ? HINT_NEW_KEY : HINT_NONE;
        return rc;
    }
    rc = raw_split(raw, table, text, 0, &out->fault_line, err);
    out->hint = raw->grid.hint;
    if (rc || (rc = tagged_keys_check(raw, text, &out->fault_line, err)))
        return rc;
    out->is_withheld = !json.keys && !piece_has_line_end(piece) && raw_tail_is_unsafe(raw);
    out->block =
        (struct block){.offset = piece->offset,
                       .checksum = block_checksum(piece->bytes.data, piece->bytes.len),
                       .len = (uint32_t)piece->bytes.len,
                       .shape = raw_shape(raw),
                       .size = raw->batch.size,
                       .rows = raw->batch.count,
                       .misfits = raw->batch.size - raw->batch.count - raw->headers + json.skipped,
                       .headers = raw->headers,
                       .comments = raw->grid.comments,
                       .short_rows = count_padded(raw),
                       .lines = json.keys ? json.lines : grid_line(&raw->grid, raw->grid.rows)};
    return 0;
}

int examine_widths(struct examined *piece, struct error *err)
{
    const struct raw_block *raw = &piece->raw;
    if (!piece->block.misfits || raw->table->read->skip_malformed)
        return 0;
    uint32_t row = 0;
    while (raw_row_is_header(raw, row) || raw_row_fits(raw, row))
        row++;
    piece->fault_line = grid_line(&raw->grid, row);
    int rc = grid_explain_width(&raw->grid, row, &piece->hint, err);
    if (rc)
        return rc;
    piece->fault_reach = raw_row_reach(raw, row);
    bool is_short = grid_width(&raw->grid, row) < raw->table->fields;
    return fail(err, EIO,
                "a row has %s than the header; `read: {malformed: skip}` withholds such rows",
                is_short ? "fewer fields" : "extra values, more fields");
}

int examine_written_size(struct examined *piece, char separator, struct error *err)
{
    const struct raw_block *raw = &piece->raw;
    const struct batch *batch = &raw->batch;
    uint32_t fields = raw->table->fields;
    if (raw_shape(raw) && batch->count == batch->size) { /* as plain lines always are */
        piece->block.written = (uint32_t)grid_written_size(&raw->grid, separator);
        return 0;
    }
    struct cell *cells = arena_alloc(batch->arena, batch->size * sizeof *cells);
    if (!cells)
        return fail_memory(err);
    uint64_t size = (uint64_t)batch->count * fields;
    for (uint32_t field = 0; field < fields; field++) {
        raw_cells(raw, field, batch->rows, batch->count, cells);
        for (uint32_t i = 0; i < batch->count; i++) {
            struct cell cell = cells[batch->rows[i]];
            size += fields == 1 && cell.len == 0 ? 2 : cell_written_size(cell, separator);
        }
    }
    piece->block.written = (uint32_t)size;
    return 0;
}
