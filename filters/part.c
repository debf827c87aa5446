/* `part`: one of N equal runs of the reader's rows. A source that can count them goes straight to
 * its run. Any other pipeline is run once to count, and the counts are kept for the other parts: by
 * ticket number, if each row comes from a scan of one table whatever came before it. */
#include "base/util.h"
#include "filters/scan.h"
#include "filters/stages.h"
#include "query/identity.h"

struct part_tally {
    struct stage stage;
    struct plan *plan;
    struct target *target;
    struct scan *scan; /* NULL if there is one count for all */
    uint64_t count;
    atomic_ullong *rows, all;
};

static int add_rows(struct stage *stage, struct task *task, struct error *err)
{
    (void)err;
    struct part_tally *tally = CONTAINER_OF(stage, struct part_tally, stage);
    tally->rows[tally->scan ? task->place.block : 0] += task->batch.count;
    return 0;
}

static struct digest tally_name(const struct part_tally *tally)
{
    const struct plan *plan = tally->plan;
    struct digest source = request_source_key(&plan->request, tally->target);
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, "tally");
    digest_add_string(&digester, site_data_path(plan->engine->site));
    digest_add(&digester, &source, sizeof source);
    digest_add_number(&digester, tally->scan ? tally->scan->facts->edition : 0);
    return digest_end(&digester);
}

static int run_twin(void *context, struct buf *origin, struct error *err)
{
    struct part_tally *tally = context;
    struct plan *plan = tally->plan;
    struct target *target = tally->target;
    struct digest before = tally_name(tally);
    size_t notes = plan->notes.len, steps = plan->steps.len;
    struct pipeline *twin;
    int rc = plan_wire(plan, target->source, &twin, err);
    if (rc)
        return rc;
    plan->notes.len = notes;
    plan->steps.len = steps;
    const struct scan *scan = scan_of_pipeline(twin);
    if (tally->scan && scan->facts->edition != tally->scan->facts->edition)
        return fail_changed(err);
    pipeline_add_stage(twin, &tally->stage);
    if ((rc = pipeline_run(twin, plan->job, err)))
        return rc;
    origin_add_target(plan->engine->site, target, origin);
    struct digest after = tally_name(tally);
    return digest_equal(&before, &after) ? 0 : fail_changed(err);
}

/* `*by_ticket` is whether the source can be narrowed afterwards. */
static int count_by_running(struct plan *plan, struct pipeline *pipeline, struct target *target,
                            uint64_t *rows, bool *by_ticket, struct error *err)
{
    struct part_tally *tally = ARENA_NEW(&plan->arena, struct part_tally, 1);
    if (!tally)
        return fail_memory(err);
    *tally = (struct part_tally){.stage.run = add_rows, .plan = plan, .target = target};
    tally->scan = pipeline->counters ? NULL : scan_of_pipeline(pipeline);
    tally->count = tally->scan ? tally->scan->facts->numbers : 1;
    const struct secure_scan *secure = tally->scan ? tally->scan->secure : NULL;
    uint32_t *row_counts = secure ? secure_array(secure, sizeof *row_counts, err) : &(uint32_t){0};
    tally->rows = secure ? secure_array(secure, sizeof *tally->rows, err) : &tally->all;
    if (!row_counts || !tally->rows)
        return ENOMEM;
    struct costly costly = {tally_name(tally), tally->rows, tally->count * sizeof *tally->rows,
                            run_twin, tally};
    int rc = engine_recall(plan->engine, &costly, plan->job, err);
    *rows = 0;
    for (uint64_t i = 0; i < tally->count; i++) {
        *rows += tally->rows[i];
        row_counts[i] = (uint32_t)tally->rows[i];
    }
    if ((*by_ticket = tally->scan))
        tally->scan->row_counts = row_counts;
    return rc;
}

int part_add(struct plan *plan, const struct plan_node *node, struct pipeline **input,
             struct error *err)
{
    struct pipeline *pipeline = *input;
    struct target *target = plan->request.bound[node->target];
    struct source *source = pipeline->source;
    bool narrows = source->count && !pipeline->stages;
    uint64_t part = target->query.part, parts = target->query.parts, rows, left_out = 0;
    int rc = narrows ? source->count(source, plan->job, &rows, err)
                     : count_by_running(plan, pipeline, target, &rows, &narrows, err);
    if (rc)
        return rc;
    uint64_t first = (uint64_t)((unsigned __int128)rows * (part - 1) / parts);
    uint64_t end = (uint64_t)((unsigned __int128)rows * part / parts);
    plan_step(plan, "take run %llu of %llu equal runs of those rows", (unsigned long long)part,
              (unsigned long long)parts);
    if (narrows && (rc = source->narrow(source, plan->job, first, &left_out, err)))
        return rc;
    return slice_add(pipeline, first - left_out, end - first, err);
}
