/* `format=parquet`: the source that writes the pieces of a file (filters/output/layout.h). A reader
 * asks for the byte ranges of the columns that it needs, and only those pieces are ever made. */
#include "base/interner.h"
#include "base/util.h"
#include "filters/output/layout.h"
#include "filters/stages.h"
#include "formats/parquet/write.h"

struct parquet_output {
    struct source source;
    struct arena *arena;
    struct row_store *store;
    struct file_layout layout;
    _Atomic int32_t **days; /* by column, for one of dates: see parquet_add_dates() */
    bool is_measured;
    uint64_t next, count;
};

static struct parquet_output *output_of(struct source *source)
{
    return CONTAINER_OF(source, struct parquet_output, source);
}

static int lay_out(struct parquet_output *output, struct job *job, struct error *err)
{
    enum { MOST_REMEMBERED = 8 };
    const struct schema *columns = &output->layout.columns;
    int rc = file_layout_make(&output->layout, output->store, output->arena, job, err);
    if (rc || !(output->days = ARENA_NEW(output->arena, _Atomic int32_t *, columns->count)))
        return rc ? rc : fail_memory(err);
    for (uint32_t c = 0, left = MOST_REMEMBERED; left && c < columns->count; c++) {
        if (columns->fields[c].type.kind != COLUMN_DATE)
            continue;
        if (!(output->days[c] = ARENA_NEW(output->arena, _Atomic int32_t, MOST_INTERNED)))
            return fail_memory(err);
        left--;
    }
    return 0;
}

static int measure(struct source *source, struct job *job, const uint64_t **sizes, uint64_t *count,
                   struct error *err)
{
    struct parquet_output *output = output_of(source);
    int rc = output->is_measured ? 0 : lay_out(output, job, err);
    output->is_measured = true;
    *sizes = (const uint64_t *)output->layout.sizes.data;
    *count = output->count = output->layout.sizes.len / sizeof **sizes;
    return rc;
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    const uint64_t *sizes;
    uint64_t count;
    int rc = measure(source, job, &sizes, &count, err);
    *supply = output_of(source)->next < count ? SUPPLY_READY : SUPPLY_ENDED;
    return rc;
}

static bool claim(struct source *source, struct task *task)
{
    struct parquet_output *output = output_of(source);
    task->place.block = output->next;
    return output->next < output->count && ++output->next;
}

static int write_range(const struct field *field, _Atomic int32_t *days, enum piece_kind kind,
                       struct batch *batch, struct bit_writer *out, struct error *err)
{
    const struct numbers *numbers = NULL;
    const struct dictionary *dictionary = NULL;
    const struct column *column;
    int rc = kind != PIECE_VALUES                 ? 0
             : parquet_takes_numbers(field->type) ? batch_numbers(batch, field->slot, &numbers, err)
             : days ? batch_dictionary(batch, field->slot, &dictionary, err)
                    : 0;
    if (rc || (!numbers && !dictionary && (rc = batch_column(batch, field->slot, &column, err))))
        return rc;
    if (numbers)
        parquet_add_numbers(out->out, field->type, numbers, batch->rows, batch->count);
    else if (dictionary)
        parquet_add_dates(out->out, dictionary, days, batch->rows, batch->count);
    else if (kind == PIECE_PRESENCE)
        parquet_add_presence(out, field->type, column->cells, batch->rows, batch->count);
    else if (field->type.kind == COLUMN_BOOLEAN)
        parquet_add_booleans(out, column->cells, batch->rows, batch->count);
    else
        parquet_add_values(out->out, field->type, column->cells, batch->rows, batch->count);
    return 0;
}

static int write_piece(const struct parquet_output *output, const struct file_piece *piece,
                       struct task *task, struct error *err)
{
    const struct row_range *ranges = (const void *)output->layout.ranges.data;
    struct bit_writer out = {.out = &task->output};
    int rc = 0;
    for (uint64_t i = piece->first; !rc && i < piece->end; i++) {
        struct batch batch = {.job = task->batch.job, .arena = task->batch.arena};
        struct field field = output->layout.columns.fields[piece->column];
        if ((rc =
                 row_store_read_column(output->store, ranges[i].segment, &field.slot, &batch, err)))
            return rc;
        if (ranges[i].first + ranges[i].count > batch.count)
            return fail_changed(err);
        batch.rows += ranges[i].first;
        batch.count = ranges[i].count;
        rc = write_range(&field, output->days[piece->column], piece->kind, &batch, &out, err);
        arena_reset(batch.arena);
    }
    return rc;
}

static int fill(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err)
{
    const struct file_layout *layout = &output_of(source)->layout;
    const struct file_piece *piece =
        (const struct file_piece *)layout->pieces.data + task->place.block;
    const uint64_t size = ((const uint64_t *)layout->sizes.data)[task->place.block];
    int rc = 0;
    buf_reserve(&task->output, size);
    if (piece->kind == PIECE_FIXED)
        buf_add(&task->output, layout->fixed.data + piece->first, size);
    else
        rc = write_piece(output_of(source), piece, task, err);
    if (rc || (rc = buf_check(&task->output, err)))
        return rc;
    return task->output.len == size ? pipeline_begin_batch(pipeline, task, 1, err)
                                    : fail_changed(err);
}

static void close_output(void *output)
{
    file_layout_free(&((struct parquet_output *)output)->layout);
}

int parquet_add(struct plan *plan, struct pipeline **pipeline, struct error *err)
{
    struct parquet_output *output = ARENA_NEW(&plan->arena, struct parquet_output, 1);
    if (!output)
        return fail_memory(err);
    output->source = (struct source){
        .refill = refill, .claim = claim, .fill = fill, .measure = measure, .replays = true};
    output->arena = &plan->arena;
    int rc = row_store_open(plan, *pipeline, &output->store, err);
    if (rc || (rc = arena_defer(&plan->arena, close_output, output, err)))
        return rc;
    return pipeline_open(&plan->arena, NULL, &output->source, 0, pipeline, err);
}
