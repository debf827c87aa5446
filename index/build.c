#include "index/build.h"

#include <pthread.h>

#include "base/quoting.h"
#include "base/turn.h"
#include "base/util.h"
#include "index/cutter.h"
#include "index/stats.h"
#include "index/verify.h"

/* Past these, a block's labels go unlisted, and it is never passed by. */
enum { POOL_BYTES = 2 << 20, MOST_LABELS = 16384 };

struct build {
    const struct table_request *request;
    struct job *job;
    struct table *table;
    struct arena arena;
    struct raw_table raw;
    struct label_pool *pool;

    pthread_mutex_t lock; /* guards the cutter and `claimed` */
    struct cutter cutter;
    uint64_t claimed;

    struct turn turn; /* guards the table and all below */
    struct volume_writer *writer;
    struct buf blocks, record;
    uint32_t *listed; /* by id in the pool: 1 + the label's place in the table's list */
    uint64_t lines;
    atomic_bool failed;
    struct error error;
};

/* One piece, as a thread leaves it for the step that runs in order. */
struct examined {
    struct block block;
    struct stats stats;
    bool is_tail, withheld;
    uint32_t fault_line;
};

static uint64_t written_size(const struct raw_block *raw, struct cell *cells)
{
    const struct batch *batch = &raw->batch;
    uint32_t fields = raw->table->layout->form.dialect.fields;
    uint64_t size = (uint64_t)batch->count * fields;
    for (uint32_t field = 0; field < fields; field++) {
        raw_cells(raw, field, batch->rows, batch->count, cells);
        for (uint32_t i = 0; i < batch->count; i++) {
            struct cell cell = cells[batch->rows[i]];
            size += fields == 1 && cell.len == 0 ? 2 : cell_written_size(cell, ',');
        }
    }
    return size;
}

static int measure(const struct raw_block *raw, struct block *block, struct error *err)
{
    if (raw->table->marks.guarded)
        return 0;
    if (raw->grid.shape) {
        block->written = (uint32_t)grid_written_size(&raw->grid, ',');
        return 0;
    }
    struct cell *cells = arena_alloc(raw->batch.arena, raw->batch.size * sizeof *cells);
    if (!cells)
        return fail_memory(err);
    block->written = (uint32_t)written_size(raw, cells);
    return 0;
}

static int refuse_misfit(const struct raw_block *raw, uint32_t *line, struct error *err)
{
    uint32_t row = 0;
    while (raw_row_fits(raw, row))
        row++;
    *line = grid_line(&raw->grid, row);
    return fail(err, EIO, "a row has %s than the header; `read: {malformed: skip}` leaves such out",
                grid_width(&raw->grid, row) < raw->table->layout->form.dialect.fields
                    ? "fewer fields"
                    : "more fields");
}

static int examine(struct build *build, struct piece *piece, struct arena *scratch,
                   struct examined *out, struct error *err)
{
    struct raw_block raw = {.batch = {.job = build->job, .arena = scratch}};
    struct block *block = &out->block;
    *block = (struct block){piece->offset, block_checksum(piece->data, piece->len),
                            .len = (uint32_t)piece->len};
    out->is_tail = piece->is_tail;
    bool has_line_end = piece_has_line_end(piece);
    int rc = piece_check_text(piece, &out->fault_line, err);
    if (!rc)
        rc = raw_split(&raw, &build->raw, piece->data, piece->len, 0, &out->fault_line, err);
    if (rc || (out->withheld = !has_line_end && raw_tail_is_unsafe(&raw)))
        return rc;
    if (raw.batch.count < raw.batch.size && !build->raw.read->skip_malformed)
        return refuse_misfit(&raw, &out->fault_line, err);
    block->shape = raw.grid.shape;
    block->size = raw.batch.size;
    block->rows = raw.batch.count;
    block->lines = grid_line(&raw.grid, raw.grid.rows);
    rc = measure(&raw, block, err);
    return rc ? rc : stats_gather(&out->stats, &raw, build->pool, err);
}

/* Gives the label's place in the table's list. False if the list is full. */
static bool list_label(struct build *build, label_id id, struct text text, uint32_t *place)
{
    struct table *table = build->table;
    if (id >= MOST_LABELS || id == LABEL_OVERFLOW)
        return false;
    if (!build->listed[id]) {
        uint32_t count = table->facts.label_count;
        struct text *labels = arena_extend(&table->arena, table->labels, count, sizeof *labels);
        char *copy = arena_copy(&table->arena, text.data, text.len);
        if (!labels || !copy)
            return false;
        labels[count] = (struct text){copy, text.len};
        table->labels = labels;
        build->listed[id] = ++table->facts.label_count;
    }
    *place = build->listed[id] - 1;
    return true;
}

/* The labels of `stats` are ids in the pool, or else places in the list of `old`. */
static void add_block(struct build *build, const struct block *block, struct stats *stats,
                      const struct table *old)
{
    for (uint32_t i = 0; stats && stats->labels_known && i < stats->use_count; i++) {
        uint32_t *label = &stats->uses[i].label;
        label_id id = old ? label_intern(build->pool, old->labels[*label]) : *label;
        stats->labels_known = list_label(build, id, label_text(build->pool, id), label);
    }
    build->record.len = 0;
    if (stats)
        stats_encode(stats, &build->record);
    if (stats && !build->record.failed)
        volume_put(build->writer, KEY_FIRST_STATS + build->table->facts.block_count,
                   build->record.data, build->record.len);
    buf_add(&build->blocks, block, sizeof *block);
    build->table->facts.block_count++;
    build->lines += block->lines;
}

static void commit(struct build *build, struct examined *piece, int rc, struct error *err)
{
    if (rc) {
        if ((rc == EIO || rc == E2BIG) && !build->raw.marks.guarded)
            error_prefix(err, "line %llu",
                         (unsigned long long)build->lines + piece->fault_line + 1);
        build->error = *err;
        build->failed = true;
    } else if (piece->withheld) {
        build->table->facts.tail_withheld = true;
    } else {
        build->table->facts.has_tail = piece->is_tail;
        add_block(build, &piece->block, &piece->stats, NULL);
    }
}

static bool build_step(void *context, struct arena *scratch)
{
    struct build *build = context;
    struct piece piece;
    struct error err;
    pthread_mutex_lock(&build->lock);
    if (build->failed || cutter_is_done(&build->cutter)) {
        pthread_mutex_unlock(&build->lock);
        return false;
    }
    uint64_t order = build->claimed++;
    int rc = cutter_next(&build->cutter, scratch, &piece, &err);
    pthread_mutex_unlock(&build->lock);

    struct examined examined = {0};
    if (!rc)
        rc = job_check(build->job, &err);
    if (!rc)
        rc = examine(build, &piece, scratch, &examined, &err);
    turn_wait(&build->turn, order);
    if (!build->failed)
        commit(build, &examined, rc, &err);
    turn_pass(&build->turn);
    return rc == 0;
}

/* A short last block is cut afresh, so that many small appends do not leave many small blocks. */
static uint64_t reusable_blocks(const struct table *old, const struct table *table)
{
    if (!old || !old->volume || old->facts.stamp.size > table->facts.stamp.size ||
        memcmp(&old->layout.form, &table->layout.form, sizeof table->layout.form) != 0)
        return 0;
    uint64_t count = old->facts.block_count - old->facts.has_tail;
    return count && old->blocks[count - 1].len < BLOCK_BYTES / 2 ? count - 1 : count;
}

static int keep_old_blocks(struct build *build, const struct table *old, struct error *err)
{
    uint64_t count = reusable_blocks(old, build->table);
    if (count == 0)
        return 0;
    int rc = verify_blocks(old->blocks, count, build->request->input, build->job, err);
    if (rc)
        return rc == SOURCE_CHANGED ? 0 : rc;
    for (uint64_t number = 0; number < count; number++) {
        struct label_use uses[MOST_USES];
        struct stats stats;
        bool has_stats = stats_load(old, number, uses, &stats);
        add_block(build, &old->blocks[number], has_stats ? &stats : NULL, old);
    }
    build->cutter.offset = old->blocks[count - 1].offset + old->blocks[count - 1].len;
    return 0;
}

static int prepare(struct build *build, struct error *err)
{
    const struct table_request *request = build->request;
    struct table *table = build->table;
    const struct form *form = &table->layout.form;
    int rc = input_settled_stamp(request->input, &table->facts.stamp, err);
    if (!rc)
        rc = layout_detect(request->input, table->facts.stamp.size, &table->arena, &table->layout,
                           err);
    if (!rc)
        rc = raw_table_bind(&build->raw, &build->arena, &table->layout, request->spec, err);
    if (rc)
        return rc;
    build->cutter =
        (struct cutter){request->input, &form->dialect, form->rows_start, table->facts.stamp.size};
    build->lines = form->lines_before_rows;
    randombytes_buf(&table->facts.build_id, sizeof table->facts.build_id);
    if (!build->raw.marks.count)
        return 0;
    build->listed = ARENA_NEW(&build->arena, uint32_t, MOST_LABELS);
    return build->listed ? label_pool_open(POOL_BYTES, &build->pool, err) : fail_memory(err);
}

/* If the file was written meanwhile, what was read is one version only if it all still stands. */
static int confirm(struct build *build, struct error *err)
{
    const struct table *table = build->table;
    const struct input *input = build->request->input;
    struct stamp now;
    int rc = input_stamp(input, &now, err);
    if (rc || stamp_equal(&now, &table->facts.stamp))
        return rc;
    struct layout layout;
    rc = layout_detect(input, table->facts.stamp.size, &build->arena, &layout, err);
    if (!rc && memcmp(&layout.form, &table->layout.form, sizeof layout.form) != 0)
        return fail_changed(err);
    return rc ? rc : verify_blocks(table->blocks, table->facts.block_count, input, build->job, err);
}

static int read_blocks(struct build *build, const struct table *old, struct error *err)
{
    struct table *table = build->table;
    int rc = keep_old_blocks(build, old, err);
    if (rc)
        return rc;
    job_spread(build->job, build_step, build);
    table->blocks = (void *)arena_copy(&table->arena, build->blocks.data, build->blocks.len);
    if (!table->blocks || build->blocks.failed)
        return fail_memory(err);
    if (build->failed && build->error.code != EIO && build->error.code != E2BIG)
        return (*err = build->error).code;
    rc = confirm(build, err);
    return rc || !build->failed ? rc : (*err = build->error).code;
}

int table_build(const struct table_request *request, const struct table *old, struct store *store,
                struct job *job, struct table **table, struct error *err)
{
    struct build build = {.request = request, .job = job, .lock = PTHREAD_MUTEX_INITIALIZER};
    build.table = table_new(&request->name);
    int rc = build.table ? prepare(&build, err) : fail_memory(err);
    if (!rc) {
        build.writer = volume_begin(store, &request->name);
        rc = read_blocks(&build, old, err);
        struct error unsaved;
        if (rc)
            volume_abandon(build.writer);
        else
            table_save(build.table, store, build.writer, &unsaved);
    }
    if (build.pool)
        label_pool_close(build.pool);
    buf_free(&build.blocks);
    buf_free(&build.record);
    arena_free(&build.arena);
    if (rc)
        table_release(build.table);
    else
        *table = build.table;
    return rc;
}
