/* `part`: one of N equal runs of the reader's rows. A source that can count them goes straight to
 * its run; any other flow is run once just to count. */
#include "base/util.h"
#include "filters/stages.h"
#include "index/input.h"

struct tally {
    struct stage stage;
    atomic_ullong rows;
};

static int add_rows(struct stage *stage, struct pass *pass, struct error *err)
{
    (void)err;
    CONTAINER_OF(stage, struct tally, stage)->rows += pass->batch.count;
    return 0;
}

static int count_by_running(struct plan *plan, struct target *target, uint64_t *rows,
                            struct error *err)
{
    struct tally *tally = ARENA_NEW(&plan->arena, struct tally, 1);
    if (!tally)
        return fail_memory(err);
    size_t notes = plan->notes.len, steps = plan->steps.len;
    struct view_identity before, after;
    struct flow *twin;
    int rc = request_identify(&plan->request, &before, err);
    if (rc || (rc = plan_source(plan, target, &twin, err)))
        return rc;
    tally->stage.run = add_rows;
    flow_add_stage(twin, &tally->stage);
    if ((rc = flow_run(twin, plan->job, err)) ||
        (rc = request_identify(&plan->request, &after, err)))
        return rc;
    plan->notes.len = notes;
    plan->steps.len = steps;
    *rows = tally->rows;
    return digest_equal(&before.key, &after.key) ? 0 : fail_changed(err);
}

int part_add(struct plan *plan, struct flow *flow, struct target *target, struct error *err)
{
    struct source *source = flow->source;
    bool can_count = source->count && !flow->stages;
    uint64_t part = target->query.part, parts = target->query.parts, rows, left_out = 0;
    int rc = can_count ? source->count(source, plan->job, &rows, err)
                       : count_by_running(plan, target, &rows, err);
    if (rc)
        return rc;
    uint64_t first = (uint64_t)((unsigned __int128)rows * (part - 1) / parts);
    uint64_t end = (uint64_t)((unsigned __int128)rows * part / parts);
    plan_step(plan, "take run %llu of %llu equal runs of those rows", (unsigned long long)part,
              (unsigned long long)parts);
    if (can_count && (rc = source->narrow(source, plan->job, first, &left_out, err)))
        return rc;
    return slice_add(flow, first - left_out, end - first, err);
}
