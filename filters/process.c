/* A process as a source of rows. Each input is a pipeline of its own, which ends in the process's
 * block. They run only when more rows are wanted, and pause once enough have been emitted.
 *
 * Every `emit` runs, whichever output is read, so that a run is the same for them all and can be
 * shared (filters/recording.h). */
#include "base/util.h"
#include "expr/flow.h"
#include "expr/machine.h"
#include "filters/recording.h"
#include "filters/stages.h"
#include "filters/usage.h"
#include "labels/label.h"
#include "labels/pool.h"

/* A round's bytes start small, for a `limit` or a stream, and grow. */
enum { FIRST_ROUND = 1, ROUND_GROWTH = 64, LARGEST_ROUND = 1 << 20 };
_Static_assert((int)MACHINE_HIDDEN == (int)LABEL_MALFORMED, "no other label has that id");

struct process_input {
    struct process_source *process;
    struct pipeline *pipeline;
    const struct program_block *block;
    struct stage prepare, run;
    bool has_ended;
    struct source_use *earlier_use, *latest_use; /* it added those in between */
};

struct process_source {
    struct plan *plan;
    const struct target *target;
    const char *path;
    uint32_t output;
    struct program program; /* a copy of the target's */
    struct machine *machine;
    struct process_input *inputs;
    size_t input_count, current;

    size_t ended_inputs;
    struct queue queue;
    size_t enough; /* bytes for this round */
    bool started, ended, round_is_old;
    struct bell *bell;
    struct error failure; /* given once the rows before it are out */

    struct recording *recording; /* that it fills or replays; or NULL */
    struct digest run_key;
    bool replays;
    size_t position;
};

static int named(const struct process_source *process, int rc, struct error *err)
{
    return rc ? fail_within(err, "process %s", process->path) : 0;
}

static int prepare_batch(struct stage *stage, struct task *task, struct error *err)
{
    struct process_input *input = CONTAINER_OF(stage, struct process_input, prepare);
    return named(input->process, block_prepare(input->block, &task->batch, &task->carried, err),
                 err);
}

static int run_batch(struct stage *stage, struct task *task, struct error *err)
{
    struct process_input *input = CONTAINER_OF(stage, struct process_input, run);
    struct process_source *process = input->process;
    int rc = machine_run(process->machine, input->block, &task->batch, task->carried, err);
    input->pipeline->is_full = process->queue.is_full;
    if (process->queue.bytes >= process->enough)
        input->pipeline->pause_at = 1;
    return named(process, rc, err);
}

static void leave_recording(void *object)
{
    struct process_source *process = object;
    recording_leave(process->recording);
    process->recording = NULL;
}

static int take_row(void *context, uint32_t output, const struct cell *cells,
                    const label_id *labels, label_id row_label, struct error *err)
{
    struct process_source *process = context;
    const struct record_shape shape = {process->program.outputs[output].columns.count,
                                       .has_labels = process->queue.shape.has_labels};
    if (process->recording &&
        !recording_add(process->recording, output, &shape, cells, labels, row_label))
        leave_recording(process);
    return output == process->output ? queue_add(&process->queue, cells, labels, row_label, err)
                                     : 0;
}

/* Not before the first row is wanted: by then a join's side may have run the same process. */
static int start(struct process_source *process, struct job *job, struct error *err)
{
    int rc = 0;
    process->started = true;
    if (process->program.output_count > 1 && !process->target->follows) {
        process->run_key = request_run_key(&process->plan->request, process->target);
        const struct recording_setup setup = {process->plan, process->run_key,
                                              process->program.output_count};
        rc = recording_join(&setup, job, &process->recording, &process->replays, err);
    }
    return rc || process->replays ? rc
                                  : named(process, machine_start(process->machine, job, err), err);
}

static int replay(struct process_source *process, struct job *job, struct error *err)
{
    const size_t had = process->queue.bytes;
    int rc = recording_replay(process->recording, process->output, &process->position,
                              process->plan, &process->queue, err);
    process->ended = process->queue.bytes == had;
    return rc ? rc : job_yield(job, err);
}

static int advance(struct process_source *process, struct job *job, struct error *err)
{
    if (process->replays)
        return replay(process, job, err);
    if (process->ended_inputs == process->input_count) {
        process->ended = true;
        return named(process, machine_end(process->machine, job, err), err);
    }
    struct pipeline *pipeline = process->inputs[process->current].pipeline;
    bool had_ended = process->inputs[process->current].has_ended;
    int rc = pipeline_run(pipeline, job, err);
    process->inputs[process->current].has_ended = pipeline->ended;
    process->ended_inputs += pipeline->ended && !had_ended;
    process->current += pipeline->ended || pipeline->waits;
    return rc;
}

/* Inputs that follow take turns, in rounds. */
static bool all_wait(const struct process_source *process)
{
    return process->current == process->input_count && process->ended_inputs < process->input_count;
}

/* A folder's tables are opened as they are read, and may have changed since the key was made. */
static void end_recording(struct process_source *process)
{
    if (!process->replays && !process->failure.code) {
        const struct digest key = request_run_key(&process->plan->request, process->target);
        if (digest_equal(&key, &process->run_key))
            recording_finish(process->recording);
    }
    leave_recording(process);
}

static void run_round(struct process_source *process, struct job *job)
{
    const struct buf *notes = &process->plan->notes;
    const size_t noted = notes->len;
    struct error err;
    int rc = process->started ? 0 : start(process, job, &err);
    if (process->recording && !process->replays)
        recording_set_busy(process->recording, true);
    while (!rc && !process->ended && !all_wait(process) && !process->queue.is_full &&
           process->queue.bytes < process->enough)
        rc = advance(process, job, &err);
    if (rc)
        process->failure = err;
    process->ended |= rc != 0;

    if (notes->failed && !process->replays)
        leave_recording(process);
    if (process->recording && !process->replays) {
        recording_set_busy(process->recording, false);
        if (notes->len > noted)
            recording_add_notes(process->recording,
                                (struct text){notes->data + noted, notes->len - noted});
    }
    if (process->recording && process->ended)
        end_recording(process);
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct process_source *process = CONTAINER_OF(source, struct process_source, queue.source);
    queue_empty(&process->queue);
    run_round(process, job);
    process->enough = MIN(ROUND_GROWTH * process->enough, LARGEST_ROUND);
    *supply = process->queue.bytes ? SUPPLY_READY : SUPPLY_ENDED;
    process->round_is_old |= process->queue.bytes > 0;
    if (process->queue.bytes)
        return named(process, queue_seal(&process->queue, err), err);
    if (!process->ended) {
        /* An input's bell may have rung during an earlier read, after its turn. */
        if (process->round_is_old)
            process->bell->ring(process->bell);
        process->current = process->round_is_old = 0;
        *supply = SUPPLY_WAIT;
    }
    if (process->failure.code)
        *err = process->failure;
    return process->failure.code;
}

static int open_input(struct plan *plan, const struct plan_node *node,
                      struct process_source *process, size_t number, struct error *err)
{
    struct process_input *input = &process->inputs[number];
    *input = (struct process_input){process, .prepare = {.run = prepare_batch},
                                    .run = {.run = run_batch, .ordered = true},
                                    .earlier_use = usage_latest(plan)};
    int rc = plan_wire(plan, node->branches[number], &input->pipeline, err);
    if (rc)
        return rc;
    input->latest_use = usage_latest(plan);
    plan_step(plan, "run block %zu of process %s for each of these rows, in order", number + 1,
              process->path);
    struct pipeline *pipeline = input->pipeline;
    if (!pipeline->schema.count) /* an empty file has no rows, and lacks no column */
        return 0;
    rc = program_bind(&process->program, number, &pipeline->schema, plan->target->bad_is_null,
                      &input->block, err);
    if (rc)
        return named(process, rc, err);
    if (!usage_traces(plan))
        pipeline_use(pipeline, &input->block->reads);
    pipeline_add_stage(pipeline, &input->prepare);
    pipeline_add_stage(pipeline, &input->run);
    return 0;
}

/* The reader satisfies the labels of all that the inputs give, so only these can hide. */
static int judge_labels(struct plan *plan, const struct target *target,
                        const struct program *program, label_id *ids, struct error *err)
{
    for (size_t i = 0; i < program->label_count; i++) {
        struct text label = text_of(program->labels[i]);
        int rc = label_check(label, err);
        if (rc)
            return rc;
        if (label_judge(label, &target->auths) != LABEL_SHOWS) {
            ids[i] = MACHINE_HIDDEN;
            plan->hides = true;
        } else if (plan->labels) {
            ids[i] = label_intern(plan->labels, label);
        }
    }
    return 0;
}

static int open_machine(struct plan *plan, const struct target *target,
                        struct process_source *process, struct error *err)
{
    struct arena *arena = &plan->arena;
    label_id *labels = ARENA_NEW(arena, label_id, process->program.label_count);
    struct label_memo *memo = plan->labels ? label_memo_new(plan->labels, arena) : NULL;
    if (!labels || (plan->labels && !memo))
        return fail_memory(err);
    struct machine_setup setup = {.program = &process->program,
                                  .memory = plan->job->memory,
                                  .labeller = memo ? &memo->labeller : NULL,
                                  .labels = labels,
                                  .bad_is_null = target->bad_is_null,
                                  .emit = take_row,
                                  .context = process,
                                  .is_full = &process->queue.is_full};
    int rc = judge_labels(plan, target, &process->program, labels, err);
    return rc ? rc : machine_open(arena, &setup, &process->machine, err);
}

/* For a plan that is never run: it uses only what can flow into its output. */
static int trace(struct process_source *process, struct error *err)
{
    struct plan *plan = process->plan;
    const struct program *program = &process->program;
    struct input_flow *flows = ARENA_NEW(&plan->arena, struct input_flow, process->input_count);
    bool *labels = ARENA_NEW(&plan->arena, bool, program->label_count);
    if (!flows || !labels)
        return fail_memory(err);
    for (size_t i = 0; i < process->input_count; i++)
        flows[i] = (struct input_flow){process->inputs[i].block,
                                       .slots = process->inputs[i].pipeline->used};
    int rc = program_trace(program, process->output, flows, labels, err);
    for (size_t i = 0; !rc && i < process->input_count; i++)
        if (!flows[i].has_effect)
            usage_disregard(process->inputs[i].latest_use, process->inputs[i].earlier_use);
    for (size_t i = 0; !rc && i < program->label_count; i++)
        rc = labels[i] ? usage_add_label(plan, program->labels[i], err) : 0;
    return rc;
}

int process_open(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
                 struct error *err)
{
    const struct target *target = plan->target;
    struct process_source *process = ARENA_NEW(&plan->arena, struct process_source, 1);
    struct process_input *inputs =
        ARENA_NEW(&plan->arena, struct process_input, target->input_count);
    if (!process || !inputs)
        return fail_memory(err);
    *process = (struct process_source){
        .queue = {.source.refill = refill, .shape.has_labels = plan->labels != NULL},
        .plan = plan,
        .target = target,
        .path = named_view_key(target->view),
        .output = target->view->output,
        .program = *target->program,
        .bell = plan->bell,
        .inputs = inputs,
        .input_count = target->input_count,
        .enough = FIRST_ROUND};
    process->program.arena = &plan->arena;
    int rc = arena_defer(&plan->arena, leave_recording, process, err);
    for (size_t i = 0; !rc && i < process->input_count; i++)
        rc = open_input(plan, node, process, i, err);
    if (!rc && usage_traces(plan))
        rc = trace(process, err);
    if (!rc)
        rc = named(process, open_machine(plan, target, process, err), err);
    plan->verbatim = NULL;
    if (!rc)
        rc = queue_open(&process->queue, plan, &process->program.outputs[process->output].columns,
                        pipeline, err);
    for (size_t i = 0; !rc && plan->labels && i < process->input_count; i++)
        (*pipeline)->label =
            label_both(plan->labels, (*pipeline)->label, inputs[i].pipeline->label);
    return rc;
}
