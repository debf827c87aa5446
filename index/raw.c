#include "index/raw.h"

#include "base/util.h"

static void flag_missing(struct text word, const uint32_t *rows, uint32_t count, struct cell *cells)
{
    for (uint32_t i = 0; i < count; i++) {
        struct cell *cell = &cells[rows[i]];
        if (cell->len == 0 || cell->len < word.len)
            continue;
        bool may_have_spaces =
            (int8_t)cell->text[0] <= ' ' || (int8_t)cell->text[cell->len - 1] <= ' ';
        if (text_equal(may_have_spaces ? text_trim(cell_text(*cell)) : cell_text(*cell), word))
            cell->flags |= CELL_MISSING;
    }
}

void raw_cells(const struct raw_block *block, uint32_t field, const uint32_t *rows, uint32_t count,
               struct cell *cells)
{
    const struct raw_table *table = block->table;
    grid_cells(&block->grid, field, rows, count, table->indexed->spellings[field], cells);
    for (size_t w = 0; w < table->read->missing_count && !table->sources.fields[field].is_label;
         w++)
        flag_missing(text_trim(text_of(table->read->missing[w])), rows, count, cells);
}

static int make_column(const struct producer *producer, struct batch *batch, uint32_t slot,
                       struct column *column, struct error *err)
{
    (void)producer, (void)err;
    static const struct fault CUT = {EINVAL, .message = "the last line has no line end"};
    const struct raw_block *block = CONTAINER_OF(batch, struct raw_block, batch);
    if (slot >= block->table->fields) {
        batch_fill(batch, block->table->partitions[slot - block->table->fields].value,
                   column->cells);
        return 0;
    }
    raw_cells(block, slot, batch->rows, batch->count, column->cells);
    if (block->is_in_doubt && slot + 1 == block->table->fields)
        column->cells[0] = cell_of_fault(&CUT);
    return 0;
}

/* In another alphabet, a wrong guess would make a rule match nothing, and so hide nothing. */
static int check_guess(const struct coding *coding, const struct table_spec *spec,
                       struct error *err)
{
    for (size_t i = 0; coding->is_guess && *coding->encoding && i < spec->rule_count; i++)
        for (struct text rest = text_of(spec->rules[i].where ? spec->rules[i].where : "");
             rest.len;)
            if (utf8_next(&rest) > 0xFF)
                return fail(err, EIO,
                            "the file is not UTF-8, and a rule has letters that %s lacks; set "
                            "`read: {encoding: NAME}`",
                            coding->encoding);
    return 0;
}

int raw_table_bind(struct raw_table *table, struct arena *arena, const struct table *indexed,
                   const struct table_spec *spec, const struct label_sources *sources,
                   struct error *err)
{
    const struct layout *layout = &indexed->layout;
    uint32_t fields = layout->form.dialect.fields;
    *table = (struct raw_table){.indexed = indexed,
                                .layout = layout,
                                .fields = fields,
                                .read = &spec->read,
                                .partitions = spec->partitions,
                                .slots = fields + (uint32_t)spec->partition_count,
                                .tags = spec->tags,
                                .tag_count = spec->tag_count,
                                .producer.make = make_column};
    table->producers = ARENA_NEW(arena, const struct producer *, table->slots);
    if (!table->producers)
        return fail_memory(err);
    for (uint32_t slot = 0; slot < table->slots; slot++)
        table->producers[slot] = &table->producer;
    int rc = layout->form.is_keyed ? json_keys_open(&table->keys, arena, layout, err)
                                   : check_guess(&indexed->facts.coding, spec, err);
    if (sources)
        table->sources = *sources;
    else if (!rc)
        rc = label_sources_bind(&table->sources, arena, layout_headings(layout), spec, err);
    return rc ? rc : repeats_bind(&table->repeats, arena, layout, table->sources.guarded, err);
}

uint32_t raw_row_reach(const struct raw_block *block, uint32_t row)
{
    uint32_t fields = block->table->fields;
    for (uint32_t reach = grid_width(&block->grid, row); reach > fields; reach--) {
        grid_cells(&block->grid, reach - 1, &row, 1, 0, block->extras);
        if (text_trim(cell_text(block->extras[row])).len)
            return reach;
    }
    return 0;
}

bool raw_row_fits(const struct raw_block *block, uint32_t row)
{
    uint32_t fields = block->table->fields;
    uint32_t width = grid_width(&block->grid, row);
    return block->table->sources.guarded ? width == fields : !raw_row_reach(block, row);
}

static int drop_misfits(struct raw_block *block, struct error *err)
{
    struct batch *batch = &block->batch;
    if (!(block->extras = arena_alloc(batch->arena, batch->size * sizeof(struct cell))))
        return fail_memory(err);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < batch->count; i++)
        if (raw_row_fits(block, batch->rows[i]))
            batch->rows[kept++] = batch->rows[i];
    batch->count = kept;
    return 0;
}

int raw_convert(const struct raw_table *table, struct json_block *json, struct arena *arena,
                struct text *text, struct error *err)
{
    if (!table->layout->form.is_keyed)
        return 0;
    json->keys = &table->keys;
    json->skips_malformed = table->read->skip_malformed;
    int rc = json_convert(json, *text, arena, err);
    *text = json->csv;
    return rc;
}

int raw_split(struct raw_block *block, const struct raw_table *table, struct text text,
              uint32_t shape, uint32_t *fault_line, struct error *err)
{
    const struct csv_dialect *dialect = &table->layout->form.dialect;
    struct batch *batch = &block->batch;
    bool is_cut = text.len && text.data[text.len - 1] != '\n' && text.data[text.len - 1] != '\r';
    block->table = table;
    int rc = grid_split(&block->grid, batch->arena, text.data, text.len, dialect, shape, fault_line,
                        err);
    if (!rc)
        rc = batch_begin(batch, block->grid.rows, table->producers, table->slots, err);
    if (!rc && !shape)
        rc = repeats_drop(&table->repeats, &block->grid, is_cut, batch, &block->is_header,
                          fault_line, err);
    if (rc)
        return rc;
    block->headers = batch->size - batch->count;
    const struct grid *grid = &block->grid;
    bool may_misfit = table->sources.guarded ? grid->short_rows || grid->long_rows
                                             : grid->long_rows && !grid->shape;
    rc = may_misfit ? drop_misfits(block, err) : 0;
    block->is_in_doubt =
        is_cut && batch->count && table->sources.fields[dialect->fields - 1].is_tested;
    return rc;
}

uint32_t raw_shape(const struct raw_block *block)
{
    return block->headers ? 0 : block->grid.shape;
}

bool raw_tail_is_unsafe(const struct raw_block *block)
{
    const struct label_sources *sources = &block->table->sources;
    uint32_t fields = block->table->fields;
    if (!sources->guarded || block->grid.rows == block->headers)
        return false;
    uint32_t width = grid_width(&block->grid, 0);
    return width < fields || (width == fields && sources->fields[fields - 1].decides);
}
