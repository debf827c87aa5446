/* A process as a source of rows. Each input is a pipeline of its own, which ends in the process's
 * block. They run only when more rows are wanted, and pause once enough have been emitted. */
#include "base/util.h"
#include "expr/machine.h"
#include "filters/queue.h"
#include "filters/stages.h"
#include "labels/label.h"
#include "labels/pool.h"

/* A round's bytes start small, for a `limit` or a stream, and grow. */
enum { FIRST_ROUND = 1, ROUND_GROWTH = 64, LARGEST_ROUND = 1 << 20 };
_Static_assert((int)MACHINE_HIDDEN == (int)LABEL_MALFORMED, "no other label has that id");

struct process_input {
    struct process_source *process;
    struct pipeline *pipeline;
    const struct block *block;
    struct stage prepare, run;
    bool has_ended;
};

struct process_source {
    const char *path;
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

static int take_row(void *queue, const struct cell *cells, const label_id *labels,
                    label_id row_label, struct error *err)
{
    return queue_add(queue, cells, labels, row_label, err);
}

static int advance(struct process_source *process, struct job *job, struct error *err)
{
    if (!process->started) {
        process->started = true;
        return named(process, machine_start(process->machine, job, err), err);
    }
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

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct process_source *process = CONTAINER_OF(source, struct process_source, queue.source);
    queue_empty(&process->queue);
    while (!process->ended && !all_wait(process) && !process->queue.is_full &&
           process->queue.bytes < process->enough) {
        if (advance(process, job, err)) {
            process->failure = *err;
            process->ended = true;
        }
    }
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
                                    .run = {.run = run_batch, .ordered = true}};
    int rc = plan_wire(plan, node->branches[number], &input->pipeline, err);
    if (rc)
        return rc;
    plan_step(plan, "run block %zu of process %s for each of these rows, in order", number + 1,
              process->path);
    struct pipeline *pipeline = input->pipeline;
    if (!pipeline->schema.count) /* an empty file has no rows, and lacks no column */
        return 0;
    rc = program_bind(&process->program, number, &pipeline->schema, plan->target->bad_is_null,
                      &input->block, err);
    if (rc)
        return named(process, rc, err);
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
                                  .context = &process->queue,
                                  .is_full = &process->queue.is_full};
    int rc = judge_labels(plan, target, &process->program, labels, err);
    return rc ? rc : machine_open(arena, &setup, &process->machine, err);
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
        .path = target->view->path,
        .program = *target->program,
        .bell = plan->bell,
        .inputs = inputs,
        .input_count = target->input_count,
        .enough = FIRST_ROUND};
    process->program.arena = &plan->arena;
    int rc = 0;
    for (size_t i = 0; !rc && i < process->input_count; i++)
        rc = open_input(plan, node, process, i, err);
    if (!rc)
        rc = named(process, open_machine(plan, target, process, err), err);
    plan->verbatim = NULL;
    if (!rc)
        rc = queue_open(&process->queue, plan, &process->program.columns, pipeline, err);
    for (size_t i = 0; !rc && plan->labels && i < process->input_count; i++)
        (*pipeline)->label =
            label_both(plan->labels, (*pipeline)->label, inputs[i].pipeline->label);
    return rc;
}
