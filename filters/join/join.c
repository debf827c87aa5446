/* `join`: adds the columns of another view, from its row with the same key.
 *
 * The other view is read first, whole, so that a repeated key is always found. Only the columns
 * that something reads are kept, and they are looked up only for the rows left by then. */
#include <assert.h>

#include "base/limits.h"
#include "base/util.h"
#include "filters/join/lookup.h"
#include "filters/stages.h"
#include "filters/usage.h"

struct joiner {
    struct stage stage;
    struct producer producer;
    struct stage pack, insert; /* the end of `theirs` */
    struct plan *plan;
    const char *name;
    struct pipeline *ours, *theirs;
    uint32_t our_key;
    struct field their_key;
    uint32_t first_slot, count; /* the slots that it adds */
    /* For each cell of a record, the key first: its slot there, and here. */
    uint32_t *from, *to;
    struct record_shape shape;
    struct lookup *lookup;
};

static int pack(struct stage *stage, struct task *task, struct error *err)
{
    const struct joiner *joiner = CONTAINER_OF(stage, struct joiner, pack);
    struct batch *batch = &task->batch;
    const struct column **keys;
    struct field key = joiner->their_key;
    int rc = task_columns(task, &(struct schema){&key, 1}, &keys, err);
    if (rc)
        return rc;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < batch->count; i++)
        if (!cell_is_null(keys[0]->cells[batch->rows[i]]))
            batch->rows[kept++] = batch->rows[i];
    batch->count = kept;
    struct text *records;
    rc = records_of_batch(&joiner->shape, joiner->from, batch, &records, err);
    task->carried = records;
    return rc;
}

static int insert(struct stage *stage, struct task *task, struct error *err)
{
    struct joiner *joiner = CONTAINER_OF(stage, struct joiner, insert);
    struct batch *batch = &task->batch;
    const struct cell *keys = batch->columns[joiner->their_key.slot].cells;
    uint32_t added;
    int rc = lookup_add(joiner->lookup, batch, keys, task->carried, &added, err);
    if (rc || added == batch->count)
        return rc;
    return fail(err, EINVAL, "the key '%s' comes twice in column '%s'",
                text_shown(cell_text(keys[batch->rows[added]])).string,
                text_shown(text_of(joiner->their_key.name)).string);
}

static int read_theirs(struct stage *stage, struct job *job, struct error *err)
{
    struct joiner *joiner = CONTAINER_OF(stage, struct joiner, stage);
    struct plan *plan = joiner->plan;
    uint32_t count = 1;
    for (uint32_t i = 0; i < joiner->count; i++) {
        if (joiner->ours->used[joiner->first_slot + i]) {
            joiner->from[count] = joiner->from[1 + i];
            joiner->to[count++] = joiner->first_slot + i;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        joiner->theirs->used[joiner->from[i]] = true;
    joiner->shape = (struct record_shape){count, NULL, joiner->ours->labels != NULL};
    if (lookup_open(&plan->arena, &joiner->shape, &engine_share(plan->engine, job->user)->disk, job,
                    &joiner->lookup, err) ||
        pipeline_run(joiner->theirs, job, err))
        return fail_within(err, "join: %s", text_shown(text_of(joiner->name)).string);
    return 0;
}

static int label_rows(struct stage *stage, struct task *task, struct error *err)
{
    return batch_label_rows(&task->batch, CONTAINER_OF(stage, struct joiner, stage)->our_key, err);
}

static int make_room(const struct joiner *joiner, struct batch *batch, struct error *err)
{
    int rc = 0;
    for (uint32_t c = 1; !rc && c < joiner->shape.count; c++) {
        struct column *column = &batch->columns[joiner->to[c]];
        if (!(column->cells = batch_array(batch, sizeof(struct cell))))
            return fail_memory(err);
        if (batch->labeller)
            rc = batch_add_labels(batch, &column->labels, err);
    }
    return rc;
}

/* A cell takes the labels of its own row and key with it. Even an empty one tells of the view. */
static void label_cells(const struct joiner *joiner, struct batch *batch, uint32_t row,
                        const label_id *labels, label_id row_label)
{
    label_id common = labels_join(batch->labeller, row_label, joiner->theirs->label);
    common = labels_join(batch->labeller, common, labels[0]);
    for (uint32_t c = 1; c < joiner->shape.count; c++)
        batch->columns[joiner->to[c]].labels[row] = labels_join(batch->labeller, common, labels[c]);
}

static int spread(const struct joiner *joiner, struct batch *batch, const struct cell *keys,
                  const char **records, struct error *err)
{
    const uint32_t width = joiner->shape.count;
    struct cell *cells = ARENA_NEW(batch->arena, struct cell, width);
    label_id *labels = ARENA_NEW(batch->arena, label_id, width);
    if (!cells || !labels)
        return fail_memory(err);
    for (uint32_t i = 0; i < batch->count; i++) {
        uint32_t row = batch->rows[i];
        label_id row_label = 0;
        if (records[i] &&
            !record_get(&joiner->shape, records[i], batch->arena, cells, labels, &row_label))
            return fail_memory(err);
        for (uint32_t c = 0; !records[i] && c < width; c++) {
            cells[c] = cell_fault(keys[row]) ? keys[row] : EMPTY_CELL;
            labels[c] = 0;
        }
        for (uint32_t c = 1; c < width; c++)
            batch->columns[joiner->to[c]].cells[row] = cells[c];
        if (batch->labeller)
            label_cells(joiner, batch, row, labels, row_label);
    }
    return 0;
}

/* Makes all of the join's columns at once. */
static int make_columns(const struct producer *producer, struct batch *batch, uint32_t slot,
                        struct column *column, struct error *err)
{
    const struct joiner *joiner = CONTAINER_OF(producer, struct joiner, producer);
    const struct column *keys;
    const char **records;
    assert(joiner->ours->used[slot]);
    int rc = batch_column(batch, joiner->our_key, &keys, err);
    if (rc || (rc = lookup_find(joiner->lookup, batch, keys->cells, &records, err)) ||
        (rc = make_room(joiner, batch, err)))
        return rc;
    *column = batch->columns[slot];
    return spread(joiner, batch, keys->cells, records, err);
}

/* For min_group: a row that many of ours match is still about one person. */
static int add_subject(struct joiner *joiner, struct error *err)
{
    struct pipeline *pipeline = joiner->ours;
    pipeline->joined = arena_extend(pipeline->arena, pipeline->joined, pipeline->joined_count,
                                    sizeof *pipeline->joined);
    if (!pipeline->joined)
        return fail_memory(err);
    struct joined_subject *joined = &pipeline->joined[pipeline->joined_count++];
    joined->first = joiner->first_slot;
    joiner->from[++joiner->count] = joiner->theirs->subject;
    return pipeline_add_slot(pipeline, &joiner->producer, &joined->subject, err);
}

static int add_columns(struct joiner *joiner, const struct field *their_key, struct error *err)
{
    struct pipeline *pipeline = joiner->ours;
    const struct schema *theirs = &joiner->theirs->schema;
    if (pipeline->schema.count + theirs->count - 1 > MAX_COLUMNS)
        return fail(err, E2BIG, "more than %d columns", MAX_COLUMNS);
    joiner->from = ARENA_NEW(pipeline->arena, uint32_t, theirs->count + 1);
    joiner->to = ARENA_NEW(pipeline->arena, uint32_t, theirs->count + 1);
    if (!joiner->from || !joiner->to)
        return fail_memory(err);
    joiner->from[0] = their_key->slot;
    joiner->first_slot = pipeline->slots;
    int rc = schema_make_unique(&pipeline->schema, pipeline->arena, err);
    for (const struct field *field = theirs->fields; !rc && field < theirs->fields + theirs->count;
         field++) {
        uint32_t slot;
        if (field == their_key || (rc = pipeline_add_slot(pipeline, &joiner->producer, &slot, err)))
            continue;
        joiner->from[++joiner->count] = field->slot;
        rc = schema_add_like(&pipeline->schema, pipeline->arena, field, slot, err);
    }
    if (!rc && joiner->theirs->has_subject)
        rc = add_subject(joiner, err);
    return rc ? rc : schema_make_unique(&pipeline->schema, pipeline->arena, err);
}

int join_add(struct plan *plan, const struct plan_node *node, struct pipeline **rows,
             struct error *err)
{
    const struct field *our_key, *their_key;
    struct pipeline *pipeline = *rows, *theirs;
    struct shown name = text_shown(text_of(node->join.name));
    int rc = cols_find(pipeline, node->join.ours, &our_key, err);
    if (rc)
        return rc;
    plan_step(plan, "join on %s, with these rows:", text_shown(text_of(our_key->name)).string);
    if (plan_wire(plan, node->branches[0], &theirs, err) ||
        (theirs->slots && cols_find(theirs, node->join.theirs, &their_key, err)))
        return fail_within(err, "%s", name.string);
    plan_step(plan, "(end of the rows of %s)", name.string);
    if (theirs->slots == 0) /* an empty file has no columns to add */
        return 0;
    struct joiner *joiner = ARENA_NEW(pipeline->arena, struct joiner, 1);
    if (!joiner)
        return fail_memory(err);
    *joiner = (struct joiner){
        .stage = {.run = label_rows, .prepare = read_theirs, .takes_deferred_errors = true},
        .producer = {make_columns, .may_fault = true},
        .pack = {.run = pack},
        .insert = {.run = insert, .ordered = true},
        .plan = plan,
        .name = node->join.name,
        .ours = pipeline,
        .theirs = theirs,
        .our_key = our_key->slot,
        .their_key = *their_key};
    pipeline->used[our_key->slot] = theirs->used[their_key->slot] = true;
    pipeline->replays = false; /* a cached result must not keep the other view's rows */
    pipeline_add_stage(pipeline, &joiner->stage);
    pipeline_add_stage(theirs, &joiner->pack);
    pipeline_add_stage(theirs, &joiner->insert);
    rc = add_columns(joiner, their_key, err);
    return rc ? rc
              : usage_carry(plan, theirs, joiner->from + 1, pipeline, joiner->first_slot,
                            joiner->count, err);
}
