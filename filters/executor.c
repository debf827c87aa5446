/* Runs a pipeline (filters/pipeline.h): carries each task through the stages, in slices if need be.
 */
#include "base/clock.h"
#include "base/util.h"
#include "filters/pipeline.h"

enum { MOST_ADDED_CELLS = 1 << 18 };

static void end_at(struct pipeline *pipeline, uint64_t order)
{
    unsigned long long last = pipeline->last;
    while (order < last && !atomic_compare_exchange_weak(&pipeline->last, &last, order))
        continue;
}

struct counter {
    struct stage stage;
    struct pipeline *pipeline;
    uint32_t number;
    uint64_t seen, enough;
};

static int count_rows(struct stage *stage, struct task *task, struct error *err)
{
    (void)err;
    struct counter *counter = CONTAINER_OF(stage, struct counter, stage);
    task->ordinal = counter->seen;
    if (counter->number < PIPELINE_COUNTERS) {
        task->place.counted[counter->number] = counter->seen;
        task->place.counted_from[counter->number] = task->batch.first;
    }
    counter->seen += task->batch.count;
    if (counter->seen >= counter->enough) {
        task->fault.code = 0; /* it lay beyond the last row that is wanted */
        task->is_enough = true;
        end_at(counter->pipeline, task->order);
    }
    return 0;
}

int pipeline_add_counter(struct pipeline *pipeline, uint64_t enough, struct error *err)
{
    struct counter *counter = ARENA_NEW(pipeline->arena, struct counter, 1);
    if (!counter)
        return fail_memory(err);
    counter->stage.run = count_rows;
    counter->stage.ordered = true;
    counter->pipeline = pipeline;
    counter->number = pipeline->counters++;
    counter->enough = enough;
    pipeline->replays &= counter->number < PIPELINE_COUNTERS;
    pipeline->ended |= enough == 0;
    pipeline_add_stage(pipeline, &counter->stage);
    return 0;
}

static void raise_deferred_errors(struct task *task)
{
    struct batch *batch = &task->batch;
    for (uint32_t i = 0; batch->deferred_errors && i < batch->count; i++)
        if (batch->deferred_errors[batch->rows[i]])
            task_fault(task, i, batch->deferred_errors[batch->rows[i]]);
    batch->deferred_errors = NULL;
}

/* A failure that belongs to no row takes the whole batch. */
static void note_failure(struct task *task, int rc, const struct error *err)
{
    if (rc) {
        task->fault = *err;
        task->batch.count = 0;
        task->output.len = 0;
        task->carried = NULL;
    }
}

/* False if the batch is too large for the stage. */
static bool run_stage(const struct pipeline *pipeline, struct stage *stage, struct task *task)
{
    struct error err;
    if (!stage->takes_deferred_errors)
        raise_deferred_errors(task);
    if (task->batch.count > pipeline->most_rows)
        return false;
    int rc = task->batch.count ? stage->run(stage, task, &err) : 0;
    if (rc && task->batch.is_full)
        return false;
    note_failure(task, rc, &err);
    return true;
}

static bool is_from_source(const struct pipeline *pipeline, uint32_t slot)
{
    return pipeline->producers[slot] == &pipeline->source->producer ||
           (pipeline->has_subject && slot == pipeline->subject &&
            !pipeline->producers[slot]->may_fault);
}

/* A source counts on a selection that only shrinks, so slices must not ask it for anything. */
static int seal(const struct pipeline *pipeline, struct batch *batch, struct error *err)
{
    const struct column *column;
    int rc = 0;
    for (uint32_t slot = 0; !rc && slot < pipeline->slots; slot++)
        if (is_from_source(pipeline, slot) &&
            (pipeline->used[slot] || (pipeline->has_subject && slot == pipeline->subject)))
            rc = batch_column(batch, slot, &column, err);
    batch->sealed = &pipeline->source->producer;
    return rc;
}

/* Arrays by row number then need no room for the rows before and after the selection. */
static void tighten(struct batch *batch)
{
    if (batch->count) {
        batch->first = batch->rows[0];
        batch->size = batch->rows[batch->count - 1] + 1;
    }
}

/* A copy of the slice's part of an array by row number, which may be NULL. */
static void *copy_part(const struct batch *slice, const void *items, size_t item_size, bool *is_out)
{
    char *copy = items ? batch_array(slice, item_size) : NULL;
    size_t at = slice->first * item_size;
    if (copy)
        memcpy(copy + at, (const char *)items + at, slice->size * item_size - at);
    *is_out |= items && !copy;
    return copy;
}

/* Narrows a copy of a task to some of its rows. Nothing that it does then changes the original. */
static int cut_slice(const struct pipeline *pipeline, struct task *slice, uint32_t at,
                     uint32_t count, struct arena *arena, struct error *err)
{
    struct batch *batch = &slice->batch;
    batch->arena = arena;
    batch->rows = (void *)arena_copy(arena, batch->rows + at, count * sizeof *batch->rows);
    batch->columns =
        (void *)arena_copy(arena, batch->columns, pipeline->slots * sizeof *batch->columns);
    if (!batch->rows || !batch->columns)
        return fail_memory(err);
    batch->count = count;
    batch->grown = batch->is_full = slice->is_enough = false;
    tighten(batch);
    slice->place.slice_first = batch->first;
    slice->place.slice_end = batch->size;
    slice->ordinal += at;
    slice->fault.code = 0;
    bool is_out = false;
    batch->row_labels = copy_part(batch, batch->row_labels, sizeof(label_id), &is_out);
    batch->computed = copy_part(batch, batch->computed, sizeof(uint32_t), &is_out);
    batch->deferred_errors = copy_part(batch, batch->deferred_errors, sizeof(void *), &is_out);
    return is_out ? fail_memory(err) : job_yield(batch->job, err);
}

/* A task that waits for a stage. It lies in its own arena, which a slice of it may point into. */
struct parked {
    struct parked *next;
    struct stage *stage;
    struct task task;
    struct arena arena;
    struct budget *memory;
};

static void add_parked(struct pipeline *pipeline, struct parked *parked)
{
    pthread_mutex_lock(&pipeline->lock);
    struct parked **at = &pipeline->parked;
    while (*at && (*at)->task.order <= parked->task.order)
        at = &(*at)->next;
    parked->next = *at;
    *at = parked;
    pthread_mutex_unlock(&pipeline->lock);
}

/* Takes the rows, the output and the memory of a sealed task. Its fault stays with it. */
static void park(struct pipeline *pipeline, struct stage *stage, struct task *task,
                 struct parked *parked)
{
    struct batch *batch = &task->batch;
    *parked = (struct parked){NULL, stage, *task, arena_detach(batch->arena), batch->job->memory};
    parked->task.fault.code = 0;
    parked->task.is_enough = parked->task.batch.is_full = false;
    parked->task.was_parked = true;
    budget_force(parked->memory, parked->arena.size + task->output.len);
    task->output = (struct buf){0};
    batch->count = 0;
    add_parked(pipeline, parked);
}

/* Moves its memory to `arena`, which is empty. */
static struct task unpark(struct parked *parked, struct arena *arena)
{
    budget_give(parked->memory, parked->arena.size + parked->task.output.len);
    parked->arena.admit = arena->admit;
    parked->task.batch.job = parked->arena.job = arena->job;
    parked->task.batch.arena = arena;
    *arena = parked->arena;
    return parked->task;
}

static void drop_parked(void *object)
{
    struct pipeline *pipeline = object;
    for (struct parked *parked; (parked = pipeline->parked);) {
        struct arena arena = {0};
        struct task task = unpark(parked, &arena);
        pipeline->parked = parked->next;
        buf_free(&task.output);
        arena_free(&arena);
    }
}

/* Seals the task, and makes the room that park() needs. NULL after a failure, which is noted. */
static struct parked *prepare_to_park(const struct pipeline *pipeline, struct task *task)
{
    struct error err;
    struct parked *parked = ARENA_NEW(task->batch.arena, struct parked, 1);
    int rc = parked ? seal(pipeline, &task->batch, &err) : fail_memory(&err);
    note_failure(task, rc, &err);
    return rc ? NULL : parked;
}

static bool carry_from(struct pipeline *pipeline, struct stage *first, struct task *task,
                       bool is_slice);

/* Takes the task's rows through this stage and the rest, and leaves it empty. Its own fault comes
 * after them all. */
static void carry_slices(struct pipeline *pipeline, struct stage *stage, struct task *task)
{
    struct batch *batch = &task->batch;
    struct parked *parked = prepare_to_park(pipeline, task);
    struct arena scratch = job_scratch(batch->job);
    struct error err;
    int rc = 0;
    uint32_t at = 0, most = MIN((batch->count + 3) / 4, pipeline->most_rows);
    for (; !rc && at < batch->count && !pipeline->is_full; arena_reset(&scratch)) {
        struct task slice = *task;
        uint32_t count = MIN(most, batch->count - at);
        if ((rc = cut_slice(pipeline, &slice, at, count, &scratch, &err)))
            continue;
        bool fits = carry_from(pipeline, stage, &slice, true);
        buf_free(&slice.output);
        at += fits ? count : 0;
        if (!fits)
            most = (count + 3) / 4;
        else if (slice.batch.grown < BATCH_GROWTH / 4)
            most = MIN(2 * count, pipeline->most_rows);
        if (fits && (slice.fault.code || slice.is_enough || task->order > pipeline->last)) {
            task->fault = slice.fault;
            task->is_enough |= slice.is_enough;
            at = batch->count;
        }
    }
    arena_free(&scratch);
    batch->rows += at;
    batch->count -= at;
    task->ordinal += at;
    note_failure(task, rc, &err);
    if (parked && pipeline->is_full)
        park(pipeline, stage, task, parked);
}

/* False, with nothing done, for a slice that is too large for `first`. A slice waits for its
 * batch's turns, which only the batch passes on. */
static bool carry_from(struct pipeline *pipeline, struct stage *first, struct task *task,
                       bool is_slice)
{
    for (struct stage *stage = first; stage; stage = stage->next) {
        if (task->fault.code)
            end_at(pipeline, task->order);
        bool takes_turn = stage->ordered && !task->was_parked;
        if (takes_turn)
            turn_wait(&stage->turn, task->order, task->batch.job);
        bool is_held = stage->ordered && pipeline->is_full;
        if (task->order > pipeline->last) {
            task->batch.count = 0;
        } else if (!is_held && !run_stage(pipeline, stage, task)) {
            if (is_slice && stage == first)
                return false;
            carry_slices(pipeline, stage, task);
        }
        struct parked *parked;
        if (task->batch.count && (is_held || (!stage->next && pipeline->is_full)) &&
            (parked = prepare_to_park(pipeline, task)))
            park(pipeline, stage, task, parked);
        if (task->fault.code)
            end_at(pipeline, task->order);
        if (takes_turn && !is_slice)
            turn_pass(&stage->turn);
    }
    return true;
}

static void carry(struct pipeline *pipeline, struct task *task)
{
    task->batch.may_split = true;
    tighten(&task->batch);
    carry_from(pipeline, pipeline->stages, task, false);
    if (!task->fault.code)
        return;
    pthread_mutex_lock(&pipeline->lock);
    if (task->order <= pipeline->last &&
        (!pipeline->failure.code || task->order < pipeline->failed_at)) {
        pipeline->failure = task->fault;
        pipeline->failed_at = task->order;
    }
    pthread_mutex_unlock(&pipeline->lock);
}

/* Parked rows come before any failure that is known, so their own outcome takes its place. Those
 * that are not wanted any more keep their place in line, for the slices that point into them. */
static void resume(struct pipeline *pipeline, struct job *job)
{
    struct parked *rest = pipeline->parked;
    bool is_over = false;
    pipeline->parked = NULL;
    for (struct parked *parked; (parked = rest);) {
        rest = parked->next;
        if (is_over)
            parked->task.batch.count = 0;
        if (pipeline->is_full) {
            add_parked(pipeline, parked);
            continue;
        }
        struct arena scratch = job_scratch(job);
        struct task task = unpark(parked, &scratch);
        arena_expect(&scratch, 0);
        tighten(&task.batch);
        carry_from(pipeline, parked->stage, &task, false);
        if (task.fault.code || task.is_enough)
            pipeline->failure = task.fault;
        is_over |= task.fault.code || task.is_enough;
        buf_free(&task.output);
        arena_free(&scratch);
    }
    pipeline->ended = !pipeline->parked && pipeline->last != UINT64_MAX;
}

struct pipeline_run {
    struct pipeline *pipeline;
    struct job *job;
};

static bool is_paused(const struct pipeline *pipeline)
{
    return pipeline->is_full || (pipeline->pause_at && clock_now() >= pipeline->pause_at);
}

static bool claim(struct pipeline *pipeline, struct task *task)
{
    pthread_mutex_lock(&pipeline->lock);
    bool claimed = !pipeline->is_dry && !is_paused(pipeline) && pipeline->last == UINT64_MAX;
    if (claimed && !(claimed = pipeline->source->claim(pipeline->source, task)))
        pipeline->is_dry = true;
    if (claimed)
        task->order = pipeline->claimed++;
    pthread_mutex_unlock(&pipeline->lock);
    return claimed;
}

static bool pipeline_step(void *context, struct arena *scratch)
{
    struct pipeline_run *run = context;
    struct pipeline *pipeline = run->pipeline;
    struct task task = {.batch = {.job = run->job, .arena = scratch}};
    if (!claim(pipeline, &task))
        return false;
    struct error err;
    int rc = job_check(run->job, &err);
    if (!rc && !task.fault.code)
        rc = pipeline->source->fill(pipeline->source, pipeline, &task, &err);
    note_failure(&task, rc, &err);
    carry(pipeline, &task);
    buf_free(&task.output);
    return true;
}

static void prepare(struct pipeline *pipeline, struct job *job)
{
    struct error err;
    uint32_t added = 1;
    for (uint32_t slot = 0; slot < pipeline->slots; slot++)
        added += pipeline->used[slot] && !is_from_source(pipeline, slot);
    pipeline->most_rows = MAX(MOST_ADDED_CELLS / added, 1);
    pipeline->is_prepared = true;
    for (struct stage *stage = pipeline->stages; stage && !pipeline->ended; stage = stage->next) {
        if (stage->prepare && stage->prepare(stage, job, &err)) {
            pipeline->failure = err;
            pipeline->ended = true;
        }
    }
}

int pipeline_run(struct pipeline *pipeline, struct job *job, struct error *err)
{
    if (!pipeline->is_prepared)
        prepare(pipeline, job);
    pipeline->pause_at = 0;
    pipeline->waits = false;
    pipeline->is_full = false;
    if (pipeline->parked)
        resume(pipeline, job);
    while (!pipeline->ended && !pipeline->waits && !is_paused(pipeline)) {
        enum supply supply = SUPPLY_READY;
        if (pipeline->is_dry && pipeline->source->refill(pipeline->source, job, &supply, err)) {
            pipeline->failure = *err;
            supply = SUPPLY_ENDED;
        }
        pipeline->is_dry = supply != SUPPLY_READY;
        pipeline->waits = supply == SUPPLY_WAIT;
        if (!pipeline->is_dry)
            job_spread(job, pipeline_step, &(struct pipeline_run){pipeline, job});
        pipeline->ended =
            supply == SUPPLY_ENDED || (!pipeline->parked && pipeline->last != UINT64_MAX);
    }
    /* Only now, so that parked tasks go before whatever the source has opened for them. */
    if (pipeline->parked && !pipeline->has_parked &&
        arena_defer(pipeline->arena, drop_parked, pipeline, &pipeline->failure))
        pipeline->ended = true;
    if (pipeline->parked) {
        pipeline->has_parked = true;
        return 0;
    }
    if (pipeline->failure.code)
        *err = pipeline->failure;
    return pipeline->failure.code;
}

/* Keeps the rows that went through the stages before a counter, or after the last one, with the
 * place's own. A counter may have seen a larger slice, and its count is from the start of that. */
static void keep_slice(const struct pipeline *pipeline, struct task *task, uint32_t counter)
{
    struct batch *batch = &task->batch;
    const struct place *place = &task->place;
    if (!place->slice_end)
        return;
    uint32_t first =
        counter < pipeline->counters ? place->counted_from[counter] : place->slice_first;
    for (; batch->count && batch->rows[0] < first; batch->count--)
        batch->rows++;
    while (batch->count && batch->rows[batch->count - 1] >= place->slice_end)
        batch->count--;
    tighten(batch);
}

int pipeline_replay(const struct pipeline *pipeline, struct task *task, struct error *err)
{
    int rc = pipeline->source->fill(pipeline->source, pipeline, task, err);
    uint32_t counters = 0;
    tighten(&task->batch);
    keep_slice(pipeline, task, counters);
    for (struct stage *stage = pipeline->stages; !rc && stage; stage = stage->next) {
        if (!stage->takes_deferred_errors)
            raise_deferred_errors(task);
        if (stage->run == count_rows) {
            task->ordinal = task->place.counted[counters++];
        } else if (!stage->ordered && task->batch.count) {
            rc = stage->run(stage, task, err);
            keep_slice(pipeline, task, counters);
        }
    }
    return rc;
}
