#include "filters/flow.h"

#include "base/clock.h"
#include "base/util.h"
#include "expr/expr.h"
#include "filters/advice.h"
#include "labels/pool.h"

int flow_open(struct arena *arena, struct label_pool *labels, struct source *source, uint32_t slots,
              struct flow **opened, struct error *err)
{
    struct flow *flow = *opened = ARENA_NEW(arena, struct flow, 1);
    if (!flow)
        return fail_memory(err);
    flow->arena = arena;
    flow->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    flow->labels = labels;
    flow->source = source;
    flow->replays = source->replays;
    flow->stages_end = &flow->stages;
    flow->takes_hints = source->hint != NULL;
    flow->is_dry = true;
    flow->last = UINT64_MAX;
    int rc = 0;
    for (uint32_t slot; !rc && flow->slots < slots;)
        rc = flow_add_slot(flow, &source->maker, &slot, err);
    return rc;
}

int flow_add_slot(struct flow *flow, const struct maker *maker, uint32_t *slot, struct error *err)
{
    flow->makers = arena_extend(flow->arena, flow->makers, flow->slots, sizeof(void *));
    flow->used = arena_extend(flow->arena, flow->used, flow->slots, sizeof(bool));
    if (!flow->makers || !flow->used)
        return fail_memory(err);
    *slot = flow->slots++;
    flow->makers[*slot] = maker;
    return 0;
}

void flow_add_stage(struct flow *flow, struct stage *stage)
{
    flow->takes_hints &= stage->takes_doubts;
    *flow->stages_end = stage;
    flow->stages_end = &stage->next;
}

void flow_use(struct flow *flow, const struct expr *expr)
{
    uint32_t count;
    const uint32_t *slots = expr_slots(expr, &count);
    for (uint32_t i = 0; i < count; i++)
        flow->used[slots[i]] = true;
}

int flow_hint(struct flow *flow, const struct expr *condition, struct error *err)
{
    return flow->takes_hints ? flow->source->hint(flow->source, condition, err) : 0;
}

static void end_at(struct flow *flow, uint64_t order)
{
    unsigned long long last = flow->last;
    while (order < last && !atomic_compare_exchange_weak(&flow->last, &last, order))
        continue;
}

struct counter {
    struct stage stage;
    struct flow *flow;
    uint32_t number;
    uint64_t seen, enough;
};

static int count_rows(struct stage *stage, struct pass *pass, struct error *err)
{
    (void)err;
    struct counter *counter = CONTAINER_OF(stage, struct counter, stage);
    pass->ordinal = counter->seen;
    if (counter->number < FLOW_COUNTERS)
        pass->place.counted[counter->number] = counter->seen;
    counter->seen += pass->batch.count;
    if (counter->seen >= counter->enough) {
        pass->fault.code = 0; /* it lay beyond the last row that is wanted */
        end_at(counter->flow, pass->order);
    }
    return 0;
}

int flow_add_counter(struct flow *flow, uint64_t enough, struct error *err)
{
    struct counter *counter = ARENA_NEW(flow->arena, struct counter, 1);
    if (!counter)
        return fail_memory(err);
    counter->stage.run = count_rows;
    counter->stage.ordered = true;
    counter->flow = flow;
    counter->number = flow->counters++;
    counter->enough = enough;
    flow->replays &= counter->number < FLOW_COUNTERS;
    flow->ended |= enough == 0;
    flow_add_stage(flow, &counter->stage);
    return 0;
}

int flow_begin_batch(const struct flow *flow, struct pass *pass, uint32_t size, struct error *err)
{
    int rc = batch_begin(&pass->batch, size, flow->makers, flow->slots, err);
    if (rc || !flow->labels)
        return rc;
    struct label_memo *memo = label_memo_new(flow->labels, pass->batch.arena);
    if (!memo)
        return fail_memory(err);
    pass->batch.labeller = &memo->labeller;
    return 0;
}

void pass_fault(struct pass *pass, uint32_t index, const struct fault *fault)
{
    pass->batch.count = index;
    error_set(&pass->fault, fault->code, "%s%s", fault->message,
              advice_offers_null(&pass->batch, fault) ? " (bad=null takes such cells as empty)"
                                                      : "");
}

int pass_columns(struct pass *pass, const struct schema *fields, const struct column ***made,
                 struct error *err)
{
    struct batch *batch = &pass->batch;
    const struct column **columns = *made =
        ARENA_NEW(batch->arena, const struct column *, fields->count);
    if (!columns)
        return fail_memory(err);
    for (uint32_t c = 0; c < fields->count; c++) {
        uint32_t slot = fields->fields[c].slot;
        int rc = batch_column(batch, slot, &columns[c], err);
        if (rc)
            return rc;
        for (uint32_t i = 0; batch->makers[slot]->may_fault && i < batch->count; i++) {
            const struct fault *fault = cell_fault(columns[c]->cells[batch->rows[i]]);
            if (fault)
                pass_fault(pass, i, fault);
        }
    }
    return 0;
}

static void settle_doubts(struct pass *pass)
{
    struct batch *batch = &pass->batch;
    for (uint32_t i = 0; batch->doubts && i < batch->count; i++)
        if (batch->doubts[batch->rows[i]])
            pass_fault(pass, i, batch->doubts[batch->rows[i]]);
    batch->doubts = NULL;
}

/* A failure that belongs to no row takes the whole batch. */
static void note_failure(struct pass *pass, int rc, const struct error *err)
{
    if (rc) {
        pass->fault = *err;
        pass->batch.count = 0;
        pass->output.len = 0;
        pass->carried = NULL;
    }
}

static void run_stage(struct stage *stage, struct pass *pass)
{
    struct error err;
    if (!stage->takes_doubts)
        settle_doubts(pass);
    if (pass->batch.count)
        note_failure(pass, stage->run(stage, pass, &err), &err);
}

static void carry(struct flow *flow, struct pass *pass, struct job *job)
{
    for (struct stage *stage = flow->stages; stage; stage = stage->next) {
        if (pass->fault.code)
            end_at(flow, pass->order);
        if (stage->ordered)
            turn_wait(&stage->turn, pass->order, job);
        if (pass->order <= flow->last)
            run_stage(stage, pass);
        else
            pass->batch.count = 0;
        if (pass->fault.code)
            end_at(flow, pass->order);
        if (stage->ordered)
            turn_pass(&stage->turn);
    }
    if (!pass->fault.code)
        return;
    pthread_mutex_lock(&flow->lock);
    if (pass->order <= flow->last && (!flow->failure.code || pass->order < flow->failed_at)) {
        flow->failure = pass->fault;
        flow->failed_at = pass->order;
    }
    pthread_mutex_unlock(&flow->lock);
}

struct run {
    struct flow *flow;
    struct job *job;
};

static bool is_paused(const struct flow *flow)
{
    return flow->pause_at && clock_now() >= flow->pause_at;
}

static bool claim(struct flow *flow, struct pass *pass)
{
    pthread_mutex_lock(&flow->lock);
    bool claimed = !flow->is_dry && !is_paused(flow) && flow->last == UINT64_MAX;
    if (claimed && !(claimed = flow->source->claim(flow->source, pass)))
        flow->is_dry = true;
    if (claimed)
        pass->order = flow->claimed++;
    pthread_mutex_unlock(&flow->lock);
    return claimed;
}

static bool flow_step(void *context, struct arena *scratch)
{
    struct run *run = context;
    struct flow *flow = run->flow;
    struct pass pass = {.batch = {.job = run->job, .arena = scratch}};
    if (!claim(flow, &pass))
        return false;
    struct error err;
    int rc = job_check(run->job, &err);
    if (!rc && !pass.fault.code)
        rc = flow->source->fill(flow->source, flow, &pass, &err);
    note_failure(&pass, rc, &err);
    carry(flow, &pass, run->job);
    buf_free(&pass.output);
    return true;
}

static void prepare(struct flow *flow, struct job *job)
{
    struct error err;
    flow->is_prepared = true;
    for (struct stage *stage = flow->stages; stage && !flow->ended; stage = stage->next) {
        if (stage->prepare && stage->prepare(stage, job, &err)) {
            flow->failure = err;
            flow->ended = true;
        }
    }
}

int flow_run(struct flow *flow, struct job *job, struct error *err)
{
    if (!flow->is_prepared)
        prepare(flow, job);
    flow->pause_at = 0;
    flow->waits = false;
    while (!flow->ended && !flow->waits && !is_paused(flow)) {
        enum supply supply = SUPPLY_READY;
        if (flow->is_dry && flow->source->refill(flow->source, job, &supply, err)) {
            flow->failure = *err;
            supply = SUPPLY_ENDED;
        }
        flow->is_dry = supply != SUPPLY_READY;
        flow->waits = supply == SUPPLY_WAIT;
        if (!flow->is_dry)
            job_spread(job, flow_step, &(struct run){flow, job});
        flow->ended = supply == SUPPLY_ENDED || flow->last != UINT64_MAX;
    }
    if (flow->failure.code)
        *err = flow->failure;
    return flow->failure.code;
}

int flow_replay(const struct flow *flow, struct pass *pass, struct error *err)
{
    int rc = flow->source->fill(flow->source, flow, pass, err);
    for (struct stage *stage = flow->stages; !rc && stage; stage = stage->next) {
        if (!stage->takes_doubts)
            settle_doubts(pass);
        if (stage->run == count_rows)
            pass->ordinal = pass->place.counted[CONTAINER_OF(stage, struct counter, stage)->number];
        else if (!stage->ordered && pass->batch.count)
            rc = stage->run(stage, pass, err);
    }
    return rc;
}
