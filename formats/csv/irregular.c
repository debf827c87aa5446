/* Splitting a block a cell at a time. It keeps rows of any width, and is the slowest way. */
#include "base/buf.h"
#include "formats/csv/scanner.h"

struct collector {
    char *text, *out;
    struct buf ends, heads;
    uint32_t fields;
};

static void collect_row(struct collector *collector, struct grid *grid, struct row_walk *row)
{
    struct row_head head = {collector->fields, (uint32_t)row->start};
    buf_add(&collector->heads, &head, sizeof head);
    uint32_t width = row_fields(row);
    struct cell_span cell;
    for (uint32_t field = 0; field < width && row_next(row, &cell); field++) {
        collector->out = cell_value(row->block, cell, row->dialect, collector->out);
        uint32_t end = (uint32_t)(collector->out - collector->text);
        *collector->out++ = '\n';
        buf_add(&collector->ends, &end, sizeof end);
    }
    collector->fields += width;
    grid->rows++;
    grid->short_rows += width < grid->dialect.fields;
    grid->long_rows += width > grid->dialect.fields;
}

static int collect(struct collector *collector, struct grid *grid, uint32_t *fault_line,
                   struct error *err)
{
    buf_add(&collector->ends, &(uint32_t){UINT32_MAX}, sizeof(uint32_t));
    struct row_walk row;
    for (size_t at = 0; at < grid->source.len; at = row.last.next) {
        row_begin(&row, grid->source, at, &grid->dialect);
        int code = check_row(grid, &row, fault_line, err);
        if (code)
            return code;
        grid->comments += row.is_comment;
        if (!row_is_skipped(&row))
            collect_row(collector, grid, &row);
    }
    struct row_head last = {collector->fields, (uint32_t)grid->source.len};
    buf_add(&collector->heads, &last, sizeof last);
    return collector->heads.failed || collector->ends.failed ? fail_memory(err) : 0;
}

int split_irregular(struct grid *grid, struct arena *arena, uint32_t *fault_line, struct error *err)
{
    struct collector collector = {.text = arena_alloc(arena, grid->source.len + 1)};
    if (!(collector.out = collector.text))
        return fail_memory(err);
    int code = collect(&collector, grid, fault_line, err);
    const char *ends = code ? NULL : arena_copy(arena, collector.ends.data, collector.ends.len);
    const char *heads = code ? NULL : arena_copy(arena, collector.heads.data, collector.heads.len);
    buf_free(&collector.ends);
    buf_free(&collector.heads);
    if (!ends || !heads)
        return code ? code : fail_memory(err);
    grid->text = collector.text;
    grid->len = (uint32_t)(collector.out - collector.text);
    grid->ends = (const uint32_t *)(const void *)ends + 1;
    grid->heads = (const void *)heads;
    return 0;
}
