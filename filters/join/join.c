/* Joins. `join` adds the columns of another view, from its row with the same key; `semi` and `anti`
 * only ask whether there is one. For `inner` and `left`, see expand.c.
 *
 * The other view is read first, whole, so that a repeated key is always found. Only the columns
 * that something reads are kept, and they are looked up only for the rows left by then. */
#include <assert.h>

#include "base/limits.h"
#include "base/util.h"
#include "filters/join/joiner.h"
#include "filters/stages.h"
#include "filters/usage.h"

static int pack(struct stage *stage, struct task *task, struct error *err)
{
    const struct joiner *joiner = CONTAINER_OF(stage, struct joiner, pack);
    struct batch *batch = &task->batch;
    const struct column **keys;
    struct field key = joiner->their_key;
    int rc = task_columns(task, &(struct schema){.fields = &key, .count = 1}, &keys, err);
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
    int rc = builder_add(joiner->builder, batch, task->carried, &added, err);
    if (rc || added == batch->count)
        return rc;
    return fail(err, EINVAL,
                "the key '%s' comes twice in column '%s'; left= gives a row for each match",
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
    const enum repeats_rule rule = joiner->kind == JOIN_ONE ? REPEATS_STOP
                                   : joiner->expansion      ? REPEATS_ARE_KEPT
                                                            : REPEATS_ARE_DROPPED;
    const struct lookup_terms terms = {joiner->shape, rule, job->memory,
                                       &engine_share(plan->engine, job->user)->disk,
                                       plan->is_nested};
    if (builder_open(&plan->arena, &terms, job, &joiner->builder, err) ||
        pipeline_run(joiner->theirs, job, err) ||
        builder_finish(joiner->builder, &joiner->lookup, err))
        return fail_within(err, "%s: %s", join_kind_name(joiner->kind),
                           text_shown(text_of(joiner->name)).string);
    return 0;
}

static int label_rows(struct stage *stage, struct task *task, struct error *err)
{
    return batch_label_rows(&task->batch, CONTAINER_OF(stage, struct joiner, stage)->our_key.slot,
                            err);
}

void joiner_label_row(const struct joiner *joiner, struct batch *batch, uint32_t row,
                      const char *record)
{
    struct cell key;
    label_id key_label, row_label, *own = &batch->row_labels[row];
    record_get(&(struct record_shape){1, NULL, true}, record, batch->arena, &key, &key_label,
               &row_label);
    *own = labels_join(batch->labeller, labels_join(batch->labeller, *own, joiner->theirs->label),
                       labels_join(batch->labeller, key_label, row_label));
}

/* A row whose key is a fault goes on with a doubt, as after a `where`. */
static int keep_by_match(struct stage *stage, struct task *task, struct error *err)
{
    const struct joiner *joiner = CONTAINER_OF(stage, struct joiner, stage);
    struct batch *batch = &task->batch;
    const struct column *keys;
    const char **records;
    int rc = batch_column(batch, joiner->our_key.slot, &keys, err);
    if (rc || (rc = lookup_find(joiner->lookup, batch, keys->cells, &records, err)) ||
        (rc = label_rows(stage, task, err)) ||
        (batch->labeller && (rc = batch_add_labels(batch, &batch->row_labels, err))))
        return rc;
    uint32_t kept = 0;
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        const uint32_t row = batch->rows[kept] = batch->rows[i];
        const struct fault *fault = cell_fault(keys->cells[row]);
        if (records[i] && batch->labeller)
            joiner_label_row(joiner, batch, row, records[i]);
        rc = fault ? batch_defer_error(batch, row, fault, err) : 0;
        kept += fault || !records[i] == (joiner->kind == JOIN_ANTI);
    }
    batch->count = kept;
    return rc;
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

int joiner_spread(const struct joiner *joiner, struct batch *batch, const struct cell *keys,
                  const char **records, struct error *err)
{
    const uint32_t width = joiner->shape.count;
    struct cell *cells = ARENA_NEW(batch->arena, struct cell, width);
    label_id *labels = ARENA_NEW(batch->arena, label_id, width);
    int rc = cells && labels ? make_room(joiner, batch, err) : fail_memory(err);
    if (rc)
        return rc;
    for (uint32_t i = 0; i < batch->count; i++) {
        uint32_t row = batch->rows[i];
        label_id row_label = 0;
        if (i + 12 < batch->count) /* they lie anywhere */
            __builtin_prefetch(records[i + 12]);
        if (records[i] &&
            !record_get(&joiner->shape, records[i], batch->arena, cells, labels, &row_label))
            return fail_memory(err);
        for (uint32_t c = 0; !records[i] && c < width; c++) {
            row_label = joiner->theirs->absence_label;
            cells[c] = keys && cell_fault(keys[row]) ? keys[row] : EMPTY_CELL;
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
    int rc = batch_column(batch, joiner->our_key.slot, &keys, err);
    if (rc || (rc = lookup_find(joiner->lookup, batch, keys->cells, &records, err)) ||
        (rc = joiner_spread(joiner, batch, keys->cells, records, err)))
        return rc;
    *column = batch->columns[slot];
    return 0;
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
    *joined = (struct joined_subject){joiner->first_slot, UNCOUNTABLE};
    if (!joiner->theirs->has_subject || joiner->theirs->joined_count)
        return 0;
    joiner->from[++joiner->count] = joiner->theirs->subject;
    return pipeline_add_slot(pipeline, &joiner->producer, &joined->subject, err);
}

static int add_columns(struct joiner *joiner, const bool *is_key, struct error *err)
{
    struct pipeline *pipeline = joiner->ours;
    const struct schema *theirs = &joiner->theirs->schema;
    joiner->first_slot = pipeline->slots;
    int rc = schema_make_unique(&pipeline->schema, pipeline->arena, err);
    for (uint32_t c = 0, slot; !rc && c < theirs->count; c++) {
        if (is_key[c] || (rc = pipeline_add_slot(pipeline, &joiner->producer, &slot, err)))
            continue;
        joiner->from[++joiner->count] = theirs->fields[c].slot;
        rc =
            pipeline->schema.count < MAX_COLUMNS
                ? schema_add_like(&pipeline->schema, pipeline->arena, &theirs->fields[c], slot, err)
                : fail(err, E2BIG, "more than %d columns", MAX_COLUMNS);
    }
    if (!rc && (joiner->theirs->has_subject || joiner->is_about_people))
        rc = add_subject(joiner, err);
    if (rc || (rc = schema_make_unique(&pipeline->schema, pipeline->arena, err)))
        return rc;
    return usage_carry(joiner->plan, joiner->theirs, joiner->from + 1, pipeline, joiner->first_slot,
                       joiner->count, err);
}

/* Their columns, if there is an `is_key` to be marked by position; else ours. */
static int find_key(struct pipeline *pipeline, const struct query_join *join, bool *is_key,
                    struct field *key, struct error *err)
{
    struct schema parts = {0};
    *key = (struct field){.name = ""};
    for (const struct join_key *pair = join->keys; pair < join->keys + join->key_count; pair++) {
        const struct field *field;
        if (cols_find(pipeline, is_key ? pair->theirs : pair->ours, &field, err) ||
            schema_add_like(&parts, pipeline->arena, field, field->slot, err))
            return error_code(err->code);
        *key = *field;
        if (is_key)
            is_key[field - pipeline->schema.fields] = true;
    }
    int rc = parts.count > 1 ? compound_add(pipeline, parts, true, key, err) : 0;
    if (!rc)
        pipeline->used[key->slot] = true;
    return rc;
}

static int attach(struct joiner *joiner, const struct query_join *join, struct error *err)
{
    struct pipeline *theirs = joiner->theirs;
    const bool adds_columns = join->kind != JOIN_SEMI && join->kind != JOIN_ANTI;
    bool *is_key = ARENA_NEW(theirs->arena, bool, theirs->schema.count);
    joiner->from = ARENA_NEW(theirs->arena, uint32_t, theirs->schema.count + 1);
    joiner->to = ARENA_NEW(theirs->arena, uint32_t, theirs->schema.count + 1);
    if (!is_key || !joiner->from || !joiner->to)
        return fail_memory(err);
    if (find_key(theirs, join, is_key, &joiner->their_key, err))
        return fail_within(err, "%s", text_shown(text_of(join->name)).string);
    joiner->from[0] = joiner->their_key.slot;
    joiner->ours->replays = false; /* a cached result must not keep the other view's rows */
    joiner->stage.run = adds_columns ? label_rows : keep_by_match;
    pipeline_add_stage(theirs, &joiner->pack);
    pipeline_add_stage(theirs, &joiner->insert);
    if (join->kind != JOIN_INNER && join->kind != JOIN_LEFT)
        pipeline_add_stage(joiner->ours, &joiner->stage);
    else if (expansion_add(joiner, err))
        return error_code(err->code);
    return adds_columns ? add_columns(joiner, is_key, err) : 0;
}

/* For a join that chooses which rows there are. */
static void label_choice(const struct joiner *joiner, struct label_pool *labels)
{
    struct pipeline *ours = joiner->ours;
    label_id *absence = joiner->kind == JOIN_ANTI ? &ours->label : &ours->absence_label;
    ours->label = label_both(labels, ours->label, joiner->theirs->label);
    *absence = label_both(labels, *absence, joiner->theirs->absence_label);
}

int join_add(struct plan *plan, const struct plan_node *node, struct pipeline **rows,
             struct error *err)
{
    static const char *const STEPS[] = {
        "join", "make a row for each match", "make a row for each match, or one if there is none,",
        "keep the rows that have a match", "keep the rows that have no match"};
    const struct query_join *join = &node->join;
    const struct shown name = text_shown(text_of(join->name));
    const struct target *other = plan->request.bound[node->branches[0]->target];
    struct joiner *joiner = ARENA_NEW(&plan->arena, struct joiner, 1);
    if (!joiner)
        return fail_memory(err);
    *joiner = (struct joiner){.stage = {.prepare = read_theirs, .takes_deferred_errors = true},
                              .producer = {make_columns, .may_fault = true},
                              .pack = {.run = pack},
                              .insert = {.run = insert, .ordered = true},
                              .plan = plan,
                              .kind = join->kind,
                              .name = join->name,
                              .ours = *rows,
                              .is_about_people =
                                  other->kind != TARGET_RELEASE && request_has_subject(other)};
    int rc = find_key(*rows, join, NULL, &joiner->our_key, err);
    if (rc)
        return rc;
    plan_step(plan, "%s on %s, with these rows:", STEPS[join->kind],
              text_shown(text_of(joiner->our_key.name)).string);
    if (plan_wire(plan, node->branches[0], &joiner->theirs, err))
        return fail_within(err, "%s", name.string);
    plan_step(plan, "(end of the rows of %s)", name.string);
    if (plan->labels && join->kind != JOIN_ONE && join->kind != JOIN_LEFT)
        label_choice(joiner, plan->labels);
    if (joiner->theirs->slots == 0) /* an empty file has no columns to add, and no match */
        return join->kind == JOIN_INNER || join->kind == JOIN_SEMI ? slice_add(*rows, 0, 0, err)
                                                                   : 0;
    rc = attach(joiner, join, err);
    *rows = joiner->ours;
    return rc;
}
