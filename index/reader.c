/* The reader of CSV and its kin, whose row groups are blocks of whole lines. */
#include "index/reader.h"

#include "base/util.h"
#include "index/raw.h"
#include "index/remarks.h"

struct csv_reader {
    struct table_reader reader;
    struct raw_table raw;
};

static const struct raw_block *block_of(const struct batch *raw)
{
    return CONTAINER_OF(raw, struct raw_block, batch);
}

static int fetch(const struct table_reader *reader, const struct input *input, uint64_t group,
                 struct arena *arena, struct text *bytes, struct error *err)
{
    int rc = block_read(&reader->table->blocks[group], input, arena, bytes, err);
    return rc ? rc : input_to_utf8(input, arena, bytes, err);
}

static int open_group(const struct table_reader *reader, uint64_t group, struct text bytes,
                      struct job *job, struct arena *arena, struct batch **raw, struct error *err)
{
    struct raw_block *block = ARENA_NEW(arena, struct raw_block, 1);
    if (!block)
        return fail_memory(err);
    block->batch = (struct batch){.job = job, .arena = arena};
    *raw = &block->batch;
    uint32_t line;
    return raw_split(block, &CONTAINER_OF(reader, struct csv_reader, reader)->raw, bytes,
                     reader->table->blocks[group].shape, &line, err);
}

static int read_column(const struct batch *raw, uint32_t field, const uint32_t *rows,
                       uint32_t count, struct column *column, struct error *err)
{
    (void)err;
    raw_cells(block_of(raw), field, rows, count, column->cells);
    return 0;
}

static bool has_spans(const struct batch *raw, char separator)
{
    return grid_has_spans(&block_of(raw)->grid, separator);
}

static void read_spans(const struct batch *raw, uint32_t field, uint32_t width,
                       const uint32_t *rows, uint32_t count, struct cell *cells)
{
    grid_spans(&block_of(raw)->grid, field, width, rows, count, cells);
}

int table_reader_open(const struct table *table, const struct table_spec *spec,
                      const struct label_sources *sources, struct arena *arena,
                      const struct table_reader **reader, struct error *err)
{
    static const struct table_format CSV = {fetch,     open_group, read_column,
                                            has_spans, read_spans, remarks_add};
    struct csv_reader *csv = ARENA_NEW(arena, struct csv_reader, 1);
    if (!csv)
        return fail_memory(err);
    csv->reader = (struct table_reader){&CSV, table, layout_headings(&table->layout),
                                        table->layout.form.dialect.is_lines};
    *reader = &csv->reader;
    return raw_table_bind(&csv->raw, arena, table, spec, sources, err);
}
