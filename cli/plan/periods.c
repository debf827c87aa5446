/* The workload of a policy. An activation has work to do only when a source has changed, so a
 * view's cost is that of computing it and of checking its largest source again. */
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/runqueue.h"
#include "base/util.h"
#include "cli/plan/plan.h"
#include "policy/policy.h"
#include "query/request.h"

#define MOUNT_PATIENCE (5 * SECOND)

struct measurer {
    struct engine *engine;
    struct reader *reader;
    struct arena *arena;
    struct job job; /* on a pool of one core */
};

static int time_check(struct measurer *measurer, struct table_entry *table, int64_t *longest,
                      struct error *err)
{
    char block[64 << 10];
    const int64_t began = clock_now();
    int fd, rc = catalog_open(measurer->reader, table, &fd, err);
    if (rc)
        return rc;
    volatile uint64_t sum = 0;
    for (ssize_t len; !rc && (len = read(fd, block, sizeof block)) > 0;) {
        sum = XXH3_64bits_withSeed(block, (size_t)len, sum);
        rc = job_check(&measurer->job, err);
    }
    close(fd);
    const int64_t took = clock_now() - began;
    *longest = MAX(*longest, took);
    return rc;
}

static int time_checks(struct measurer *measurer, const struct target *target, int64_t *longest,
                       struct error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < target->table_count; i++)
        if (!target->tables[i].spec.is_append_only)
            rc = time_check(measurer, &target->tables[i], longest, err);
    for (size_t i = 0; !rc && target_part(target, i); i++)
        rc = time_checks(measurer, target_part(target, i), longest, err);
    return rc;
}

/* `keys` state a purpose, if it needs one. */
static int compute(struct measurer *measurer, const struct named_view *named, const char *keys,
                   struct error *err)
{
    const char *name = arena_printf(measurer->arena, "%s%s", named->path, keys);
    struct view *view;
    struct result *result;
    int rc = name ? view_find(measurer->engine, measurer->reader, "", name, &view, err)
                  : fail_memory(err);
    if (rc)
        return rc;
    if (!(rc = view_compute(view, &measurer->job, &result, err)))
        result_release(result);
    view_release(view);
    return rc;
}

/* All the outputs of a process come from one run. The first run brings the index up to date. */
static int measure(struct measurer *measurer, const struct named_view *first, int64_t *cost,
                   struct error *err)
{
    const struct named_views *views = &measurer->reader->policy->views;
    struct request request;
    int64_t longest = 1, check = 0;
    int rc = workspace_resolve(measurer->reader, measurer->arena, first->path, &request, err);
    for (int run = 0; !rc && run <= TIMED_RUNS && longest <= first->period; run++) {
        engine_drop_recordings(measurer->engine, true);
        const int64_t began = clock_now();
        for (const struct named_view *view = first;
             !rc && view < views->items + views->count && view->number == first->number; view++)
            rc = compute(measurer, view, request.target.keys, err);
        const int64_t took = clock_now() - began;
        longest = run ? MAX(longest, took) : longest;
    }
    if (!rc)
        rc = time_checks(measurer, &request.target, &check, err);
    *cost = longest + check;
    return rc;
}

/* A view whose label is a reserved one has that share, since all its readers do. Any other is sure
 * only of what nobody has reserved. */
static unsigned share_of(const struct reservations *reserve, const struct named_view *view,
                         unsigned *part)
{
    *part = WHOLE_SHARE;
    for (unsigned i = 0; i < reserve->count; *part -= reserve->parts[i++]) {
        if (view->label && strcmp(view->label, reserve->labels[i]) == 0) {
            *part = reserve->parts[i];
            return i + 1;
        }
    }
    return 0;
}

/* For a core, and for the clock to pass the time of a write: see stamp_settle(). */
static int64_t longest_wait(void)
{
    struct timespec tick;
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    return RUNQUEUE_QUANTUM + 2 * nanoseconds_of(tick);
}

static int add_analytic(struct measurer *measurer, const struct named_view *view,
                        struct analytic *analytic, struct error *err)
{
    const struct policy *policy = measurer->reader->policy;
    unsigned part;
    int64_t cost;
    if (measure(measurer, view, &cost, err))
        return fail_within(err, "%s:%u: view '%s'", policy->path, view->line,
                           text_shown(text_of(named_view_key(view))).string);
    *analytic = (struct analytic){.name = arena_string(measurer->arena, named_view_key(view)),
                                  .period = view->period,
                                  .deadline = view->deadline ? view->deadline : view->period,
                                  .share = share_of(&policy->reserve, view, &part)};
    analytic->root = (struct step){.line = view->line,
                                   .cost = cost * WHOLE_SHARE / part,
                                   .blocking = longest_wait(),
                                   .view = analytic->name};
    return analytic->name ? 0 : fail_memory(err);
}

static int add_analytics(struct measurer *measurer, struct workload *workload, struct error *err)
{
    const struct named_views *views = &measurer->reader->policy->views;
    if (!(workload->analytics = ARENA_NEW(measurer->arena, struct analytic, views->count)))
        return fail_memory(err);
    int rc = 0;
    job_enter(&measurer->job);
    for (size_t i = 0; !rc && i < views->count; i++)
        if (views->items[i].period && !views->items[i].output)
            rc = add_analytic(measurer, &views->items[i],
                              &workload->analytics[workload->analytic_count++], err);
    job_leave(&measurer->job);
    return rc;
}

int plan_of_policy(struct engine *engine, struct reader *reader, int64_t limit, struct arena *arena,
                   struct workload *workload, struct error *err)
{
    struct measurer measurer = {engine, reader, .arena = arena};
    *workload = (struct workload){.cores = pool_cores(engine->pool), .max_utilisation = 1};
    engine_job(engine, reader->uid, &measurer.job);
    measurer.job.deadline = limit;
    measurer.job.expires = true;
    int rc = pool_open(1, &measurer.job.pool, err);
    if (rc)
        return rc;
    rc = add_analytics(&measurer, workload, err);
    pool_close(measurer.job.pool);
    engine_drop_recordings(engine, true);
    return rc ? rc : workload_link(workload, reader->policy->path, arena, err);
}

static bool has_periods(const struct named_views *views)
{
    for (size_t i = 0; i < views->count; i++)
        if (views->items[i].period)
            return true;
    return false;
}

static int find_misses(struct engine *engine, struct reader *overseer, struct arena *arena,
                       struct buf *lines, struct error *err)
{
    struct workload workload;
    int rc = plan_of_policy(engine, overseer, clock_now() + MOUNT_PATIENCE, arena, &workload, err);
    if (rc || (rc = placement_choose(&workload, arena, err)))
        return rc;
    for (const struct analytic *each = workload.analytics;
         each < workload.analytics + workload.analytic_count; each++)
        if (!analytic_is_feasible(each))
            buf_printf(lines,
                       "%s:%u: view '%s' may miss its deadline of %s at a period of %s, so the "
                       "plan is not feasible; `cridfs plan DATA` has the figures\n",
                       overseer->policy->path, each->root.line,
                       text_shown(text_of(each->name)).string, time_shown(each->deadline).string,
                       time_shown(each->period).string);
    return 0;
}

void plan_warnings(struct engine *engine, struct buf *lines)
{
    struct reader *overseer = NULL;
    struct arena arena = {0};
    struct error err;
    int rc = site_overseer(engine->site, &overseer, &err);
    if (!rc && has_periods(&overseer->policy->views))
        rc = find_misses(engine, overseer, &arena, lines, &err);
    if (rc == ETIME)
        buf_printf(lines,
                   "the views with a period take over %s to measure, and may miss their "
                   "deadlines; `cridfs plan DATA` says whether they hold\n",
                   time_shown(MOUNT_PATIENCE).string);
    else if (rc)
        buf_printf(lines, "the views with a period cannot be planned: %s\n", err.message);
    arena_free(&arena);
    reader_release(overseer);
}
