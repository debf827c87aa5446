#include "filters/plan.h"

#include <stdlib.h>

#include "base/util.h"
#include "filters/stages.h"
#include "filters/usage.h"
#include "labels/pool.h"

struct expr_scope plan_scope(const struct plan *plan, const struct schema *schema)
{
    return (struct expr_scope){.schema = schema,
                               .in_policy = plan->target->in_policy,
                               .bad_is_null = plan->target->bad_is_null};
}

static int add_row_stages(struct plan *plan, struct pipeline *pipeline, struct target *target,
                          struct error *err)
{
    const struct query *query = &target->query;
    for (size_t i = 0; i < query->join.count; i++)
        if (join_add(plan, pipeline, &target->joins[i], err))
            return fail_within(err, "join");
    for (size_t i = 0; i < query->let.count; i++)
        if (let_add(plan, pipeline, query->let.items[i], err))
            return fail_within(err, "let");
    for (size_t i = 0; i < query->where.count; i++)
        if (where_add(plan, pipeline, query->where.items[i], err))
            return fail_within(err, "where");
    return sample_add(plan, pipeline, query, err);
}

static int add_slice(struct plan *plan, struct pipeline *pipeline, const struct query *query,
                     struct error *err)
{
    if (query->offset)
        plan_step(plan, "skip the first %llu rows", (unsigned long long)query->offset);
    if (query->limit != UINT64_MAX)
        plan_step(plan, "stop after %llu rows", (unsigned long long)query->limit);
    return slice_add(pipeline, query->offset, query->limit, err);
}

static int open_source(struct plan *plan, struct target *target, struct pipeline **pipeline,
                       struct error *err)
{
    if (target->follows && !target->view)
        return follow_open(plan, target, pipeline, err);
    switch (target->kind) {
    case TARGET_TABLE:
        return scan_open(plan, target->tables, pipeline, err);
    case TARGET_RAW:
        return raw_open(plan, target->tables, pipeline, err);
    case TARGET_FOLDER:
        return folder_open(plan, target, pipeline, err);
    case TARGET_PROCESS:
        return process_open(plan, target, pipeline, err);
    case TARGET_RELEASE:
        return release_open(plan, target, pipeline, err);
    case TARGET_VIEW:
        break;
    }
    return plan_rows(plan, target->inputs, pipeline, err) ? fail_within(err, "%s", target->path)
                                                          : 0;
}

static bool counts_subjects(const struct target *target)
{
    bool has_subject = false;
    for (size_t i = 0; i < target->table_count; i++)
        has_subject |= target->tables[i].spec.subject != NULL;
    while (has_subject && target && !target->min_group)
        target = target->outer;
    return has_subject && target;
}

int plan_source(struct plan *plan, struct target *target, struct pipeline **pipeline,
                struct error *err)
{
    int rc = open_source(plan, target, pipeline, err);
    if (!rc && (*pipeline)->slots && counts_subjects(target))
        rc = scan_add_subject(*pipeline, err);
    if (!rc && plan->labels && target->view && target->view->label) {
        label_id label = label_intern(plan->labels, text_of(target->view->label));
        (*pipeline)->label = label_both(plan->labels, (*pipeline)->label, label);
    }
    return rc;
}

static int add_stages(struct plan *plan, struct target *target, struct pipeline **pipeline,
                      struct error *err)
{
    const struct query *query = &target->query;
    int rc = query->parts ? part_add(plan, *pipeline, target, err) : 0;
    if (!rc)
        rc = add_row_stages(plan, *pipeline, target, err);
    if (!rc && (query->group || query->agg))
        rc = having_add(plan, pipeline, query, err);
    if (!rc && query->sort) {
        uint64_t most = query->offset + MIN(query->limit, UINT64_MAX - query->offset);
        rc = sort_add(plan, pipeline, query->sort, most, err);
    }
    if (!rc)
        rc = add_slice(plan, *pipeline, query, err);
    if (!rc && query->cols && cols_choose(*pipeline, query->cols, err))
        return fail_within(err, "cols");
    return rc;
}

int plan_rows(struct plan *plan, struct target *target, struct pipeline **pipeline,
              struct error *err)
{
    const struct target *outer = plan->target;
    plan->target = target;
    int rc = plan_source(plan, target, pipeline, err);
    if (!rc && (*pipeline)->slots) /* an empty file is an empty view, whatever is asked of it */
        rc = add_stages(plan, target, pipeline, err);
    plan->target = outer;
    return rc;
}

static void close_labels(void *pool)
{
    label_pool_close(pool);
}

static int track_labels(struct plan *plan, struct error *err)
{
    int rc = label_pool_open(plan->engine->memory.limit / 8, &plan->labels, err);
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
        rc = plan_rows(plan, target, &plan->pipeline, err);
    if (!rc && target->query.labels && plan->pipeline->slots)
        rc = labels_add(plan, plan->pipeline, err);
    if (!rc && !plan->pipeline->is_raw)
        rc = write_add(plan, plan->pipeline,
                       plan->request.written_as ? plan->request.written_as : target, err);
    if (rc || (rc = take_bytes(plan, err)))
        return rc;
    if (*target->keys || target->kind != TARGET_TABLE)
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

int plan_open(struct engine *engine, struct reader *reader, const char *folder, const char *name,
              struct bell *bell, struct job *job, struct plan **opened, struct error *err)
{
    struct plan *plan = malloc(sizeof *plan);
    if (!plan)
        return fail_memory(err);
    *plan = (struct plan){.engine = engine,
                          .reader = reader_hold(reader),
                          .latest = reader_hold(reader),
                          .bell = bell,
                          .job = job};
    int rc = request_resolve(&plan->request, &plan->arena, reader, folder, name, err);
    if (!rc && !(rc = usage_open(plan, err)))
        rc = plan_view(plan, err);
    if (rc == NO_HEADER_YET) {
        plan->pipeline = NULL;
        plan->notes.len = 0;
        rc = 0;
    }
    if (!rc)
        rc = usage_finish(plan, err);
    plan->job = NULL;
    if (rc)
        plan_close(plan);
    else
        *opened = plan;
    return rc;
}

int plan_staged(struct engine *engine, struct reader *reader, const struct target *target,
                struct job *job, struct plan **opened, struct error *err)
{
    struct plan *plan = malloc(sizeof *plan);
    if (!plan)
        return fail_memory(err);
    *plan = (struct plan){.engine = engine,
                          .reader = reader_hold(reader),
                          .latest = reader_hold(reader),
                          .request = {&plan->arena, reader, target->path, .target = *target},
                          .job = job};
    int rc = calls_resolve(&plan->request, err);
    if (!rc)
        rc = plan_view(plan, err);
    plan->job = NULL;
    if (rc)
        plan_close(plan);
    else
        *opened = plan;
    return rc;
}

int plan_nest(const struct plan *outer, struct plan **plan, struct error *err)
{
    if (!(*plan = malloc(sizeof **plan)))
        return fail_memory(err);
    **plan = (struct plan){.engine = outer->engine,
                           .reader = reader_hold(outer->reader),
                           .latest = reader_hold(outer->latest),
                           .bell = outer->bell,
                           .request = outer->request,
                           .usage = outer->usage,
                           .job = outer->job};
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
