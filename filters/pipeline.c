/* Putting a pipeline together, and what its stages call. filters/executor.c runs it. */
#include "filters/pipeline.h"

#include "expr/expr.h"
#include "filters/advice.h"
#include "labels/pool.h"

int pipeline_open(struct arena *arena, struct label_pool *labels, struct source *source,
                  uint32_t slots, struct pipeline **opened, struct error *err)
{
    struct pipeline *pipeline = *opened = ARENA_NEW(arena, struct pipeline, 1);
    if (!pipeline)
        return fail_memory(err);
    pipeline->arena = arena;
    pipeline->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pipeline->labels = labels;
    pipeline->source = source;
    pipeline->replays = source->replays;
    pipeline->stages_end = &pipeline->stages;
    pipeline->takes_hints = source->hint != NULL;
    pipeline->is_dry = true;
    pipeline->last = UINT64_MAX;
    int rc = 0;
    for (uint32_t slot; !rc && pipeline->slots < slots;)
        rc = pipeline_add_slot(pipeline, &source->producer, &slot, err);
    return rc;
}

int pipeline_open_like(const struct pipeline *input, struct source *source,
                       struct pipeline **opened, struct error *err)
{
    int rc = pipeline_open(input->arena, input->labels, source, input->slots, opened, err);
    if (rc)
        return rc;
    struct pipeline *output = *opened;
    output->schema = input->schema;
    output->calls = input->calls;
    output->label = input->label;
    output->absence_label = input->absence_label;
    output->is_lines = input->is_lines;
    output->has_subject = input->has_subject;
    output->subject = input->subject;
    output->joined = input->joined;
    output->joined_count = input->joined_count;
    return 0;
}

int pipeline_add_slot(struct pipeline *pipeline, const struct producer *producer, uint32_t *slot,
                      struct error *err)
{
    pipeline->producers =
        arena_extend(pipeline->arena, pipeline->producers, pipeline->slots, sizeof(void *));
    pipeline->used = arena_extend(pipeline->arena, pipeline->used, pipeline->slots, sizeof(bool));
    if (!pipeline->producers || !pipeline->used)
        return fail_memory(err);
    *slot = pipeline->slots++;
    pipeline->producers[*slot] = producer;
    return 0;
}

void pipeline_add_stage(struct pipeline *pipeline, struct stage *stage)
{
    pipeline->takes_hints &= stage->takes_deferred_errors;
    *pipeline->stages_end = stage;
    pipeline->stages_end = &stage->next;
}

void pipeline_use(struct pipeline *pipeline, const struct expr *expr)
{
    for (uint32_t i = 0; i < expr->slot_count; i++)
        pipeline->used[expr->slots[i]] = true;
}

int pipeline_hint(struct pipeline *pipeline, const struct expr *condition, struct error *err)
{
    return pipeline->takes_hints ? pipeline->source->hint(pipeline->source, condition, err) : 0;
}

int pipeline_begin_batch(const struct pipeline *pipeline, struct task *task, uint32_t size,
                         struct error *err)
{
    int rc = batch_begin(&task->batch, size, pipeline->producers, pipeline->slots, err);
    if (rc || !pipeline->labels)
        return rc;
    struct label_memo *memo = label_memo_new(pipeline->labels, task->batch.arena);
    if (!memo)
        return fail_memory(err);
    task->batch.labeller = &memo->labeller;
    return 0;
}

void task_fault(struct task *task, uint32_t index, const struct fault *fault)
{
    task->batch.count = index;
    error_set(&task->fault, fault->code, "%s%s", fault->message,
              advice_offers_null(&task->batch, fault) ? " (bad=null takes such cells as empty)"
                                                      : "");
}

int task_columns(struct task *task, const struct schema *fields, const struct column ***made,
                 struct error *err)
{
    struct batch *batch = &task->batch;
    const struct column **columns = *made =
        ARENA_NEW(batch->arena, const struct column *, fields->count);
    if (!columns)
        return fail_memory(err);
    for (uint32_t c = 0; c < fields->count; c++) {
        uint32_t slot = fields->fields[c].slot;
        int rc = batch_column(batch, slot, &columns[c], err);
        if (rc)
            return rc;
        for (uint32_t i = 0; batch->producers[slot]->may_fault && i < batch->count; i++) {
            const struct fault *fault = cell_fault(columns[c]->cells[batch->rows[i]]);
            if (fault)
                task_fault(task, i, fault);
        }
    }
    return 0;
}
