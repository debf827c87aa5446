#include "filters/plan.h"

#include <stdlib.h>

#include "base/util.h"
#include "filters/stages.h"
#include "filters/types.h"
#include "filters/usage.h"
#include "labels/pool.h"

struct expr_scope plan_scope(struct plan *plan, struct pipeline *pipeline)
{
    return (struct expr_scope){.schema = &pipeline->schema,
                               .calls = pipeline->calls,
                               .in_policy = plan->target->in_policy,
                               .bad_is_null = plan->target->bad_is_null,
                               .types = types_of(plan, pipeline),
                               .today = plan->reader->today};
}

static int open_scan(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
                     struct error *err)
{
    const struct target *target = plan->request.bound[node->target];
    if (target->follows)
        return follow_open(plan, target, pipeline, err);
    if (target->kind == TARGET_FOLDER)
        return folder_open(plan, target, pipeline, err);
    return (target->kind == TARGET_RAW ? raw_open : scan_open)(plan, target->tables, pipeline, err);
}

static plan_operator wire;

static int open_view(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
                     struct error *err)
{
    int rc = wire(plan, node->branches[0], pipeline, err);
    return rc ? fail_within(err, "%s", plan->target->path) : 0;
}

static int raise_fault(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
                       struct error *err)
{
    (void)plan, (void)pipeline;
    return (*err = *node->fault).code;
}

static int add_slice(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
                     struct error *err)
{
    (void)plan;
    return slice_add(*pipeline, node->slice.offset, node->slice.limit, err);
}

static int add_cols(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
                    struct error *err)
{
    (void)plan;
    return cols_choose(*pipeline, &node->cols, err);
}

static plan_operator *const OPERATORS[] = {
    [PLAN_SCAN] = open_scan,       [PLAN_VIEW] = open_view,
    [PLAN_PROCESS] = process_open, [PLAN_BARRIER] = release_open,
    [PLAN_FAULT] = raise_fault,    [PLAN_PART] = part_add,
    [PLAN_JOIN] = join_add,        [PLAN_LET] = let_add,
    [PLAN_WHERE] = where_add,      [PLAN_SAMPLE] = sample_add,
    [PLAN_EVERY] = sample_add,     [PLAN_GROUP] = group_add,
    [PLAN_HAVING] = where_add,     [PLAN_SORT] = sort_add,
    [PLAN_SLICE] = add_slice,      [PLAN_COLS] = add_cols,
    [PLAN_LABELS] = labels_add,    [PLAN_WRITE] = write_add,
    [PLAN_UNION] = append_add,     [PLAN_DISTINCT] = distinct_rows_add,
    [PLAN_WINDOW] = window_add,    [PLAN_DESCRIBE] = describe_add};

static bool counts_subjects(const struct target *target)
{
    bool has_subject = false;
    for (size_t i = 0; i < target->table_count; i++)
        has_subject |= target->tables[i].spec.subject != NULL;
    while (has_subject && target && !target->min_group)
        target = target->outer;
    return has_subject && target;
}

/* What the rows of any source carry with them. */
static int finish_source(struct plan *plan, struct pipeline *pipeline, struct error *err)
{
    const struct target *target = plan->target;
    if (plan->labels && target->view && target->view->label) {
        label_id label = label_intern(plan->labels, text_of(target->view->label));
        pipeline->label = label_both(plan->labels, pipeline->label, label);
    }
    int rc = pipeline->slots && target->table_count ? scan_add_file(pipeline, err) : 0;
    return !rc && pipeline->slots && counts_subjects(target) ? scan_add_subject(pipeline, err) : rc;
}

static void explain(struct plan *plan, const struct plan_node *node,
                    const struct pipeline *pipeline)
{
    size_t before = plan->steps.len;
    plan_describe(node, plan->target, &plan->steps);
    if (node->kind == PLAN_WHERE && pipeline->takes_hints &&
        pipeline->source->producer.make == SCAN_PRODUCER.make)
        buf_add_string(&plan->steps, " (blocks that the index rules out are not read)");
    if (plan->steps.len > before)
        buf_add_char(&plan->steps, '\n');
}

/* Whether the operator keeps no label from one batch to the next, and hands none to another
 * pipeline. */
static bool passes_rows(const struct plan_node *node)
{
    switch (node->kind) {
    case PLAN_JOIN:
        return node->join.kind == JOIN_ONE || node->join.kind == JOIN_SEMI ||
               node->join.kind == JOIN_ANTI;
    case PLAN_PART:
    case PLAN_LET:
    case PLAN_WHERE:
    case PLAN_SAMPLE:
    case PLAN_EVERY:
    case PLAN_SLICE:
    case PLAN_COLS:
    case PLAN_LABELS:
    case PLAN_WRITE:
        return true;
    default:
        return false;
    }
}

struct label_sharing {
    struct stage stage;
    const struct pipeline *pipeline;
};

static int share_labels(struct stage *stage, struct task *task, struct error *err)
{
    const struct label_sharing *sharing = CONTAINER_OF(stage, struct label_sharing, stage);
    return labels_share(&task->batch, sharing->pipeline->slots, err);
}

/* A scan's labels last only as long as their batch (see labels/pool.h), unless they pass this. */
static int add_label_sharing(struct pipeline *pipeline, struct error *err)
{
    if (!pipeline->labels || !pipeline->slots)
        return 0;
    struct label_sharing *sharing = ARENA_NEW(pipeline->arena, struct label_sharing, 1);
    if (!sharing)
        return fail_memory(err);
    *sharing = (struct label_sharing){{share_labels, .takes_deferred_errors = true}, pipeline};
    pipeline_add_stage(pipeline, &sharing->stage);
    return 0;
}

int plan_wire(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
              struct error *err)
{
    int rc = wire(plan, node, pipeline, err);
    return rc ? rc : add_label_sharing(*pipeline, err);
}

/* As plan_wire(), for a caller that only passes the rows on. */
static int wire(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
                struct error *err)
{
    int rc =
        node->input ? (passes_rows(node) ? wire : plan_wire)(plan, node->input, pipeline, err) : 0;
    /* An empty file is an empty view, whatever is asked of it. */
    if (rc || (node->input && !(*pipeline)->slots && node->kind != PLAN_WRITE &&
               node->kind != PLAN_UNION))
        return rc;
    const struct target *outer = plan->target;
    plan->target = plan->request.bound[node->target];
    rc = OPERATORS[node->kind](plan, node, pipeline, err);
    if (!rc && !node->input)
        rc = finish_source(plan, *pipeline, err);
    if (!rc && !(rc = types_note_origin(*pipeline, node, err)))
        explain(plan, node, *pipeline);
    plan->target = outer;
    return rc && plan_key(node) ? fail_within(err, "%s", plan_key(node)) : rc;
}

static void close_labels(void *pool)
{
    label_pool_close(pool);
}

static int track_labels(struct plan *plan, struct error *err)
{
    int rc = label_pool_open(plan->engine->memory.limit / 4, &plan->labels, err);
    return rc ? rc : arena_defer(&plan->arena, close_labels, plan->labels, err);
}

/* For each target a source and a spill file, and for each filter its pipes. */
static int take_files(struct plan *plan, struct error *err)
{
    enum { FOR_A_TARGET = 2, FOR_A_FILTER = 6 };
    const struct request *request = &plan->request;
    uint64_t files = (uint64_t)FOR_A_TARGET * request->targets -
                     request->target.follows; /* a follower counts its own */
    for (const struct filter_call *call = request->filters; call; call = call->next)
        files += FOR_A_FILTER;
    int rc = share_take_files(engine_share(plan->engine, plan->reader->uid), files, err);
    plan->files = rc ? 0 : files;
    return rc;
}

/* Most of it goes by the number of columns. */
static int take_bytes(struct plan *plan, struct error *err)
{
    int rc =
        share_take_buffers(engine_share(plan->engine, plan->reader->uid), plan->arena.size, err);
    plan->bytes = rc ? 0 : plan->arena.size;
    return rc;
}

static int plan_view(struct plan *plan, struct error *err)
{
    struct target *target = &plan->request.target;
    int rc = request_identify(&plan->request, &plan->identity, err);
    if (!rc)
        rc = take_files(plan, err);
    if (!rc && target->query.labels)
        rc = track_labels(plan, err);
    if (!rc)
        rc = wire(plan, plan->request.plan, &plan->pipeline, err);
    if (rc || (rc = take_bytes(plan, err)))
        return rc;
    if (*target->keys || target->kind != TARGET_TABLE || target->query.format)
        plan->verbatim = NULL;
    for (const struct filter_call *call = plan->request.filters; call; call = call->next)
        if (!call->is_secret)
            plan_step(plan, "pass the bytes through the filter %s", call->filter->name);
    if (target->query.explain) {
        plan->head.len = 0;
        buf_add(&plan->head, plan->steps.data, plan->steps.len);
        plan->pipeline->ended = true;
    }
    buf_string(&plan->notes);
    if (plan->head.failed || plan->notes.failed || plan->steps.failed)
        return fail_memory(err);
    /* Again, since opening the sources brought their stamps up to date. */
    return request_identify(&plan->request, &plan->identity, err);
}

static struct plan *new_plan(struct engine *engine, struct reader *reader, struct bell *bell,
                             struct job *job)
{
    struct plan *plan = malloc(sizeof *plan);
    if (plan)
        *plan = (struct plan){.engine = engine,
                              .reader = reader_hold(reader),
                              .latest = reader_hold(reader),
                              .bell = bell,
                              .job = job};
    return plan;
}

static int hand_over(struct plan *plan, int rc, struct plan **opened)
{
    plan->job = NULL;
    if (rc)
        plan_close(plan);
    else
        *opened = plan;
    return rc;
}

static int plan_for_reader(struct plan *plan, struct error *err)
{
    int rc = usage_open(plan, err);
    if (!rc && (rc = plan_view(plan, err)) == NO_HEADER_YET) {
        plan->pipeline = NULL;
        plan->notes.len = 0;
        rc = 0;
    }
    return rc ? rc : usage_finish(plan, err);
}

int plan_open(struct engine *engine, struct reader *reader, const char *folder, const char *name,
              struct bell *bell, struct job *job, struct plan **opened, struct error *err)
{
    struct plan *plan = new_plan(engine, reader, bell, job);
    if (!plan)
        return fail_memory(err);
    int rc = request_resolve(&plan->request, &plan->arena, reader, folder, name, err);
    return hand_over(plan, rc ? rc : plan_for_reader(plan, err), opened);
}

int plan_resolved(struct engine *engine, struct reader *reader, struct shared_request shared,
                  struct bell *bell, struct job *job, struct plan **opened, struct error *err)
{
    struct plan *plan = new_plan(engine, reader, bell, job);
    if (!plan) {
        shared.release(shared.owner);
        return fail_memory(err);
    }
    int rc = arena_defer(&plan->arena, shared.release, shared.owner, err);
    if (!rc)
        rc = request_copy(&plan->request, &plan->arena, shared.request, err);
    return hand_over(plan, rc ? rc : plan_for_reader(plan, err), opened);
}

int plan_staged(struct engine *engine, struct reader *reader, const struct target *target,
                struct job *job, struct plan **opened, struct error *err)
{
    struct plan *plan = new_plan(engine, reader, NULL, job);
    if (!plan)
        return fail_memory(err);
    plan->request = (struct request){&plan->arena, reader, target->path, .target = *target};
    int rc = calls_resolve(&plan->request, err);
    if (!rc)
        rc = plan_bind(&plan->request, err);
    return hand_over(plan, rc ? rc : plan_view(plan, err), opened);
}

int plan_trace(struct engine *engine, struct reader *reader, const char *path, struct job *job,
               const struct tracer *tracer, struct error *err)
{
    struct plan *plan = new_plan(engine, reader, NULL, job);
    if (!plan)
        return fail_memory(err);
    int rc = request_resolve(&plan->request, &plan->arena, reader, "", path, err);
    if (!rc && !(rc = usage_open_trace(plan, err)) && !(rc = plan_view(plan, err)))
        rc = usage_report(plan, tracer, err);
    plan_close(plan);
    return input_errno(rc, err);
}

int plan_nest(const struct plan *outer, struct plan **plan, struct error *err)
{
    if (!(*plan = new_plan(outer->engine, outer->reader, outer->bell, outer->job)))
        return fail_memory(err);
    reader_release((*plan)->latest);
    (*plan)->latest = reader_hold(outer->latest);
    (*plan)->request = outer->request;
    (*plan)->usage = outer->usage;
    (*plan)->is_nested = true;
    return 0;
}

void plan_close(struct plan *plan)
{
    if (!plan)
        return;
    arena_free(&plan->arena);
    struct share *share = engine_share(plan->engine, plan->reader->uid);
    budget_give(&share->files, plan->files);
    budget_give(&share->buffers, plan->bytes);
    audit_reads_release(plan->reads);
    buf_free(&plan->head);
    buf_free(&plan->notes);
    buf_free(&plan->steps);
    reader_release(plan->reader);
    reader_release(plan->latest);
    free(plan);
}
