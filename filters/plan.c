#include "filters/plan.h"

#include <stdlib.h>

#include "filters/stages.h"

static int add_wheres(struct plan *plan, struct flow *flow, const struct query *query,
                      struct error *err)
{
    for (size_t i = 0; i < query->where.count; i++)
        if (where_add(plan, flow, query->where.items[i], err))
            return fail_within(err, "where");
    return 0;
}

static int add_slice(struct plan *plan, struct flow *flow, const struct query *query,
                     struct error *err)
{
    if (query->offset)
        plan_step(plan, "skip the first %llu rows", (unsigned long long)query->offset);
    if (query->limit != UINT64_MAX)
        plan_step(plan, "stop after %llu rows", (unsigned long long)query->limit);
    return slice_add(flow, query->offset, query->limit, err);
}

static int plan_rows(struct plan *plan, struct target *target, struct flow **flow,
                     struct error *err)
{
    const struct query *query = &target->query;
    int rc = target->kind == TARGET_FOLDER ? folder_open(plan, target, flow, err)
                                           : scan_open(plan, target->tables, flow, err);
    if (rc || (*flow)->slots == 0) /* an empty file is an empty view, whatever is asked of it */
        return rc;
    if (query->parts)
        rc = part_add(plan, *flow, query->part, query->parts, err);
    if (!rc)
        rc = add_wheres(plan, *flow, query, err);
    if (!rc)
        rc = add_slice(plan, *flow, query, err);
    if (!rc && query->cols && cols_choose(*flow, query->cols, err))
        return fail_within(err, "cols");
    return rc;
}

static int plan_view(struct plan *plan, struct error *err)
{
    struct target *target = &plan->request.target;
    plan->bad_is_null = target->query.bad_is_null;
    int rc = request_identify(&plan->request, &plan->identity, err);
    if (!rc)
        rc = plan_rows(plan, target, &plan->flow, err);
    if (!rc)
        rc = write_add(plan, plan->flow, target, err);
    if (rc)
        return rc;
    if (*target->keys)
        plan->verbatim = NULL;
    if (target->query.explain) {
        plan->head.len = 0;
        buf_add(&plan->head, plan->steps.data, plan->steps.len);
        plan->flow->ended = true;
    }
    buf_string(&plan->notes);
    if (plan->head.failed || plan->notes.failed || plan->steps.failed)
        return fail_memory(err);
    /* Again, since opening the sources brought their stamps up to date. */
    return request_identify(&plan->request, &plan->identity, err);
}

int plan_open(struct engine *engine, struct reader *reader, const char *folder, const char *name,
              struct job *job, struct plan **opened, struct error *err)
{
    struct plan *plan = malloc(sizeof *plan);
    if (!plan)
        return fail_memory(err);
    *plan = (struct plan){.engine = engine, .reader = reader_hold(reader), .job = job};
    int rc = request_resolve(&plan->request, &plan->arena, reader, folder, name, err);
    if (!rc)
        rc = plan_view(plan, err);
    plan->job = NULL;
    if (rc)
        plan_close(plan);
    else
        *opened = plan;
    return rc;
}

void plan_close(struct plan *plan)
{
    if (!plan)
        return;
    arena_free(&plan->arena);
    buf_free(&plan->head);
    buf_free(&plan->notes);
    buf_free(&plan->steps);
    reader_release(plan->reader);
    free(plan);
}
