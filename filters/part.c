/* `part`: one of N equal runs of the reader's rows. A source that can count them goes straight to
 * its run. Any other pipeline is run once to count, and the counts are kept for the other parts: by
 * block, if each row comes from a block of one table whatever came before it. */
#include "base/util.h"
#include "filters/scan.h"
#include "filters/stages.h"
#include "index/memo.h"
#include "index/table_cache.h"
#include "query/identity.h"

struct tally {
    struct stage stage;
    struct scan *scan; /* NULL if there is one count for all */
    uint64_t count;
    atomic_ullong *rows;
};

static int add_rows(struct stage *stage, struct task *task, struct error *err)
{
    (void)err;
    struct tally *tally = CONTAINER_OF(stage, struct tally, stage);
    tally->rows[tally->scan ? task->place.block : 0] += task->batch.count;
    return 0;
}

static struct digest tally_name(const struct plan *plan, const struct target *target,
                                const struct tally *tally)
{
    struct digest source = request_source_key(&plan->request, target);
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, "tally");
    digest_add_string(&digester, site_data_path(plan->engine->site));
    digest_add(&digester, &source, sizeof source);
    digest_add_number(&digester, tally->scan ? tally->scan->opened.table->facts.build_id : 0);
    return digest_end(&digester);
}

static int run_twin(struct plan *plan, struct target *target, struct tally *tally,
                    const struct digest *name, struct error *err)
{
    size_t notes = plan->notes.len, steps = plan->steps.len;
    struct pipeline *twin;
    int rc = plan_source(plan, target, &twin, err);
    if (rc)
        return rc;
    plan->notes.len = notes;
    plan->steps.len = steps;
    const struct scan *scan = scan_of_pipeline(twin);
    if (tally->scan &&
        scan->opened.table->facts.build_id != tally->scan->opened.table->facts.build_id)
        return fail_changed(err);
    pipeline_add_stage(twin, &tally->stage);
    if ((rc = pipeline_run(twin, plan->job, err)))
        return rc;
    struct digest after = tally_name(plan, target, tally);
    return digest_equal(name, &after) ? 0 : fail_changed(err);
}

static int take_tally(struct plan *plan, struct target *target, struct tally *tally,
                      struct error *err)
{
    struct engine *engine = plan->engine;
    struct claim claim = {.name = tally_name(plan, target, tally)};
    size_t size = tally->count * sizeof *tally->rows;
    int rc = table_cache_claim(engine->table_cache, &claim, plan->job, err);
    if (rc)
        return rc;
    if (!memo_recall(engine->store, &claim.name, tally->rows, size) &&
        !(rc = run_twin(plan, target, tally, &claim.name, err))) {
        struct buf origin = {0};
        origin_add_target(engine->site, target, &origin);
        memo_keep(engine->store, &claim.name, &origin, tally->rows, size);
        buf_free(&origin);
    }
    table_cache_unclaim(engine->table_cache, &claim);
    return rc;
}

/* `*by_block` is whether the source can be narrowed afterwards. */
static int count_by_running(struct plan *plan, struct pipeline *pipeline, struct target *target,
                            uint64_t *rows, bool *by_block, struct error *err)
{
    struct tally *tally = ARENA_NEW(&plan->arena, struct tally, 1);
    if (!tally)
        return fail_memory(err);
    tally->stage.run = add_rows;
    tally->scan = pipeline->counters ? NULL : scan_of_pipeline(pipeline);
    tally->count = tally->scan ? tally->scan->end : 1;
    uint32_t *row_counts = ARENA_NEW(&plan->arena, uint32_t, tally->count);
    if (!row_counts || !(tally->rows = ARENA_NEW(&plan->arena, atomic_ullong, tally->count)))
        return fail_memory(err);
    int rc = take_tally(plan, target, tally, err);
    *rows = 0;
    for (uint64_t i = 0; i < tally->count; i++) {
        *rows += tally->rows[i];
        row_counts[i] = (uint32_t)tally->rows[i];
    }
    if ((*by_block = tally->scan))
        tally->scan->row_counts = row_counts;
    return rc;
}

int part_add(struct plan *plan, struct pipeline *pipeline, struct target *target, struct error *err)
{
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
