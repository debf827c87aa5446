/* A kept batch is where each column starts, and then for each column its cells' lengths and flags,
 * and their text. */
#include "filters/output/store.h"

#include "base/each.h"
#include "base/util.h"
#include "filters/scan.h"

/* A small view needs no file. */
enum { MOST_HELD_BYTES = 1 << 20, SURVEY_BYTES = 512 << 10 };

struct kept_batch {
    uint64_t offset; /* in `held`, and then in the spill file */
    uint32_t rows;
};

/* Columns that have been read back, one for each slot of a batch. */
struct kept_columns {
    const uint64_t *starts;
    const char *bytes; /* from the first column's start on */
    uint32_t rows;
};

struct kept_cell {
    uint32_t len, flags;
};

struct row_store {
    struct stage encode, keep;
    struct producer producer;
    struct plan *plan;
    struct share *share;
    struct pipeline *input;
    struct schema columns;
    const struct scan *scan; /* NULL if batches are kept */
    uint64_t segments;
    const struct producer **producers;
    struct buf batches, held;
    struct spill *spill;
};

static size_t text_size(const struct batch *batch, const struct column *column)
{
    size_t size = 0;
    for (uint32_t i = 0; i < batch->count; i++)
        size += column->cells[batch->rows[i]].len;
    return size;
}

static char *put_column(char *out, const struct batch *batch, const struct column *column)
{
    char *text = out + batch->count * sizeof(struct kept_cell);
    for (uint32_t i = 0; i < batch->count; i++) {
        const struct cell cell = column->cells[batch->rows[i]];
        out = mempcpy(out, &(struct kept_cell){cell.len, cell.flags}, sizeof(struct kept_cell));
        text = text_copy_padded(text, cell_text(cell));
    }
    return text;
}

static int encode_batch(struct stage *stage, struct task *task, struct error *err)
{
    const struct row_store *store = CONTAINER_OF(stage, struct row_store, encode);
    const uint32_t width = store->columns.count;
    const struct column **columns;
    int rc = task_columns(task, &store->input->schema, &columns, err);
    size_t size = (width + 1) * sizeof(uint64_t);
    for (uint32_t c = 0; !rc && c < width; c++)
        size += task->batch.count * sizeof(struct kept_cell) + text_size(&task->batch, columns[c]);
    if (rc || (rc = batch_grow(&task->batch, size, err)))
        return rc;
    char *start = buf_reserve(&task->output, size);
    if (!start)
        return fail_memory(err);
    uint64_t *starts = (uint64_t *)start;
    starts[0] = (width + 1) * sizeof *starts;
    for (uint32_t c = 0; c < width; c++)
        starts[c + 1] = (uint64_t)(put_column(start + starts[c], &task->batch, columns[c]) - start);
    task->output.len = size;
    return 0;
}

static int keep_batch(struct stage *stage, struct task *task, struct error *err)
{
    struct row_store *store = CONTAINER_OF(stage, struct row_store, keep);
    struct kept_batch kept = {store->held.len, task->batch.count};
    if (!store->spill && store->held.len + task->output.len <= MOST_HELD_BYTES) {
        buf_add(&store->held, task->output.data, task->output.len);
    } else {
        int rc = share_spill(store->share, &store->spill, &task->output, &kept.offset, err);
        if (rc)
            return rc;
        kept.offset += store->held.len;
        store->plan->spilled += task->output.len;
    }
    buf_add(&store->batches, &kept, sizeof kept);
    return store->held.failed ? fail_memory(err) : buf_check(&store->batches, err);
}

static int read_kept(const struct row_store *store, uint64_t offset, void *bytes, size_t len,
                     struct error *err)
{
    if (offset >= store->held.len)
        return spill_read(store->spill, offset - store->held.len, bytes, len, err);
    memcpy(bytes, store->held.data + offset, len);
    return 0;
}

static int make_column(const struct producer *producer, struct batch *batch, uint32_t slot,
                       struct column *column, struct error *err)
{
    (void)producer, (void)err;
    const struct kept_columns *kept = batch->origin;
    const char *heads = kept->bytes + (kept->starts[slot] - kept->starts[0]);
    const char *text = heads + kept->rows * sizeof(struct kept_cell);
    for (uint32_t row = 0; row < kept->rows; row++) {
        struct kept_cell cell;
        memcpy(&cell, heads + row * sizeof cell, sizeof cell); /* it may lie unaligned */
        column->cells[row] = (struct cell){text, cell.len, cell.flags};
        text += cell.len;
    }
    return 0;
}

/* Makes a batch of `count` columns from `first` on, in two reads however many they are. */
static int read_columns(const struct row_store *store, uint64_t segment, uint32_t first,
                        uint32_t count, struct batch *batch, struct error *err)
{
    const struct kept_batch *kept = (const struct kept_batch *)store->batches.data + segment;
    struct kept_columns *columns = arena_alloc(batch->arena, sizeof *columns);
    uint64_t *starts = arena_alloc(batch->arena, (count + 1) * sizeof *starts);
    if (!columns || !starts)
        return fail_memory(err);
    int rc = read_kept(store, kept->offset + first * sizeof *starts, starts,
                       (count + 1) * sizeof *starts, err);
    if (rc)
        return rc;
    char *bytes = arena_alloc(batch->arena, starts[count] - starts[0]);
    if (!bytes)
        return fail_memory(err);
    *columns = (struct kept_columns){starts, bytes, kept->rows};
    if (!(rc = read_kept(store, kept->offset + starts[0], bytes, starts[count] - starts[0], err)))
        rc = batch_begin(batch, kept->rows, store->producers, count, err);
    batch->origin = columns;
    return rc;
}

static void close_store(void *object)
{
    struct row_store *store = object;
    budget_give(&store->share->files, store->spill != NULL);
    spill_close(store->spill);
    buf_free(&store->batches);
    buf_free(&store->held);
}

/* NULL unless each column is one of a table's own, and every visible row is wanted. A scan's batch
 * has a place for every column, so a wide table is not read once for each of them. */
static const struct scan *scan_to_read(const struct pipeline *input)
{
    enum { MOST_COLUMNS = 1024 };
    if (input->stages || input->labels || input->schema.count > MOST_COLUMNS)
        return NULL;
    const struct scan *scan = scan_of_pipeline(input);
    for (uint32_t c = 0; scan && c < input->schema.count; c++)
        if (input->schema.fields[c].slot >= scan->slots)
            return NULL;
    return scan && secure_has_profiles(scan->secure) ? scan : NULL;
}

int row_store_open(struct plan *plan, struct pipeline *input, struct row_store **opened,
                   struct error *err)
{
    struct row_store *store = *opened = ARENA_NEW(&plan->arena, struct row_store, 1);
    if (!store)
        return fail_memory(err);
    *store = (struct row_store){
        .encode.run = encode_batch,
        .keep = {.run = keep_batch, .ordered = true},
        .producer.make = make_column,
        .plan = plan,
        .share = engine_share(plan->engine, plan->reader->uid),
        .input = input,
        .columns = input->schema,
        .scan = scan_to_read(input),
        .producers = ARENA_NEW(&plan->arena, const struct producer *, input->schema.count)};
    int rc = store->producers ? schema_make_unique(&store->columns, &plan->arena, err)
                              : fail_memory(err);
    for (uint32_t c = 0; !rc && c < store->columns.count; c++) {
        input->used[store->columns.fields[c].slot] = true;
        store->columns.fields[c].slot = store->scan ? store->columns.fields[c].slot : c;
        store->producers[c] = &store->producer;
    }
    if (rc || store->scan)
        return rc;
    pipeline_add_stage(input, &store->encode);
    pipeline_add_stage(input, &store->keep);
    return arena_defer(&plan->arena, close_store, store, err);
}

struct schema row_store_columns(const struct row_store *store)
{
    return store->columns;
}

int row_store_fill(struct row_store *store, struct job *job, uint64_t *segments, struct error *err)
{
    int rc = 0;
    store->input->ended |= !store->columns.count;
    while (!rc && !store->scan && !store->input->ended)
        rc = pipeline_run(store->input, job, err);
    *segments = store->segments = store->scan && store->columns.count
                                      ? store->scan->facts->numbers
                                      : store->batches.len / sizeof(struct kept_batch);
    return rc;
}

int row_store_read(const struct row_store *store, uint64_t segment, struct batch *batch,
                   struct error *err)
{
    if (store->scan) {
        struct task task = {.batch = *batch, .place = {segment, .count = UINT32_MAX}};
        int rc = store->input->source->fill(store->input->source, store->input, &task, err);
        *batch = task.batch;
        return rc;
    }
    return read_columns(store, segment, 0, store->columns.count, batch, err);
}

int row_store_read_column(const struct row_store *store, uint64_t segment, uint32_t *slot,
                          struct batch *batch, struct error *err)
{
    if (store->scan)
        return row_store_read(store, segment, batch, err);
    const uint32_t column = *slot;
    *slot = 0;
    return read_columns(store, segment, column, 1, batch, err);
}

/* Some segments in a row. */
struct store_survey {
    const struct row_store *store;
    struct job *job;
    uint64_t first;
    uint32_t *rows;
    struct profile *profiles;
};

static int survey_segment(void *context, uint64_t number, struct arena *scratch, struct error *err)
{
    const struct store_survey *survey = context;
    const struct row_store *store = survey->store;
    const struct schema *columns = &store->columns;
    struct profile *profiles = survey->profiles + number * columns->count;
    struct batch batch = {.job = survey->job, .arena = scratch};
    bool *is_known = ARENA_NEW(scratch, bool, columns->count);
    int rc = is_known ? 0 : fail_memory(err);
    memset(profiles, 0, columns->count * sizeof *profiles);
    if (!rc && store->scan)
        rc = secure_profile(store->scan->secure, survey->first + number, columns, &batch, profiles,
                            is_known, err);
    for (uint32_t c = 0; !rc && c < columns->count; c++) {
        const struct column *column;
        if (is_known[c] ||
            (!batch.rows && (rc = row_store_read(store, survey->first + number, &batch, err))))
            continue;
        if (!(rc = batch_column(&batch, columns->fields[c].slot, &column, err)))
            profile_add(&profiles[c], column->cells, batch.rows, batch.count);
    }
    survey->rows[number] = batch.count;
    return rc;
}

int row_store_survey(const struct row_store *store, struct job *job, segment_taker *take,
                     void *context, struct error *err)
{
    const size_t width = store->columns.count;
    const uint64_t most = MAX(SURVEY_BYTES / sizeof(struct profile) / MAX(width, 1), 2);
    struct arena arena = {0};
    struct store_survey survey = {store, job, 0, arena_alloc(&arena, most * sizeof *survey.rows),
                                  arena_alloc(&arena, most * width * sizeof *survey.profiles)};
    int rc = survey.rows && survey.profiles ? 0 : fail_memory(err);
    for (uint64_t count; !rc && (count = MIN(most, store->segments - survey.first));
         survey.first += count) {
        rc = job_each(job, count, false, survey_segment, &survey, err);
        for (uint64_t i = 0; !rc && i < count; i++)
            if (survey.rows[i])
                rc = take(context, survey.first + i, survey.rows[i], survey.profiles + i * width,
                          job, err);
    }
    arena_free(&arena);
    return rc;
}
