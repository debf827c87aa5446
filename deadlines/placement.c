/* Worst fit, largest first; then moves and swaps for as long as they help. While a deadline is
 * missed, the search starts again from scattered placements. */
#include <stdlib.h>

#include "base/util.h"
#include "deadlines/workload.h"

enum { MAX_EFFORT = 30000000, RESTARTS = 64, WORST_LATENESS = 1000 };

/* Less is better, and `fault` comes first. It is 0 if every deadline is met. */
struct score {
    double fault, tightness;
};

struct placement_search {
    struct workload *workload;
    struct step **loose; /* the stages to place */
    size_t count;
    unsigned cores; /* those worth trying: one that nothing names is as good as another */
    double *loads;  /* by core, from 1 */
    struct score score;
    uint64_t effort_limit;
};

static bool is_better(struct score a, struct score b)
{
    return a.fault < b.fault || (a.fault == b.fault && a.tightness < b.tightness - 1e-12);
}

static bool may_go_on(const struct placement_search *search)
{
    return search->workload->effort < search->effort_limit;
}

/* Stages that are not placed yet count towards core 0. */
static void sum_loads(struct placement_search *search)
{
    const struct workload *workload = search->workload;
    memset(search->loads, 0, (search->cores + 1) * sizeof *search->loads);
    for (size_t i = 0; i < workload->stage_count; i++)
        search->loads[workload->stages[i]->core] += (double)stage_utilisation(workload->stages[i]);
}

static struct score evaluate(struct placement_search *search)
{
    struct workload *workload = search->workload;
    struct score score = {0};
    response_analyse(workload);
    for (size_t i = 0; i < workload->analytic_count; i++) {
        const struct analytic *analytic = &workload->analytics[i];
        double share = (double)analytic->response / (double)analytic->deadline;
        if (analytic_is_feasible(analytic))
            score.tightness += share;
        else
            score.fault += MIN(share, WORST_LATENESS);
    }
    /* Among placements with no bound, this leads towards one that has. */
    sum_loads(search);
    workload->effort += search->cores;
    for (unsigned core = 1; score.fault > 0 && core <= search->cores; core++)
        score.fault += MAX(search->loads[core] - 1, 0) * WORST_LATENESS;
    return score;
}

/* Gives `a` and `b`, which may be one stage, these cores if that helps. */
static bool try_cores(struct placement_search *search, struct step *a, unsigned core_a,
                      struct step *b, unsigned core_b)
{
    unsigned old_a = a->core, old_b = b->core;
    if (old_a == core_a || !may_go_on(search))
        return false;
    a->core = core_a;
    b->core = core_b;
    struct score score = evaluate(search);
    if (is_better(score, search->score)) {
        search->score = score;
        return true;
    }
    a->core = old_a;
    b->core = old_b;
    return false;
}

static void improve(struct placement_search *search)
{
    search->score = evaluate(search);
    for (bool has_improved = true; has_improved;) {
        has_improved = false;
        for (size_t i = 0; i < search->count && may_go_on(search); i++) {
            struct step *stage = search->loose[i];
            for (unsigned core = 1; core <= search->cores; core++)
                has_improved |= try_cores(search, stage, core, stage, core);
            for (size_t j = 0; j < i && search->score.fault > 0; j++)
                has_improved |=
                    try_cores(search, stage, search->loose[j]->core, search->loose[j], stage->core);
        }
    }
}

static int largest_first(const void *left, const void *right)
{
    const struct step *a = *(struct step *const *)left, *b = *(struct step *const *)right;
    long double difference = stage_utilisation(b) - stage_utilisation(a);
    return difference != 0 ? (difference > 0 ? 1 : -1) : (a->number > b->number ? 1 : -1);
}

static void fit_worst(struct placement_search *search)
{
    qsort(search->loose, search->count, sizeof *search->loose, largest_first);
    sum_loads(search);
    for (size_t i = 0; i < search->count; i++) {
        unsigned emptiest = 1;
        for (unsigned core = 2; core <= search->cores; core++)
            if (search->loads[core] < search->loads[emptiest])
                emptiest = core;
        search->loose[i]->core = emptiest;
        search->loads[emptiest] += (double)stage_utilisation(search->loose[i]);
    }
}

static void scatter(struct placement_search *search, uint64_t *state)
{
    for (size_t i = 0; i < search->count; i++) {
        *state = *state * 6364136223846793005U + 1442695040888963407U;
        search->loose[i]->core = 1 + (unsigned)(*state >> 33) % search->cores;
    }
}

static void search_widely(struct placement_search *search, unsigned *best_cores)
{
    struct score best = {0};
    uint64_t state = 0;
    for (int start = 0; !start || (start <= RESTARTS && best.fault > 0 && may_go_on(search));
         start++) {
        if (start)
            scatter(search, &state);
        improve(search);
        if (start && !is_better(search->score, best))
            continue;
        best = search->score;
        for (size_t i = 0; i < search->count; i++)
            best_cores[i] = search->loose[i]->core;
    }
    for (size_t i = 0; i < search->count; i++)
        search->loose[i]->core = best_cores[i];
}

int placement_choose(struct workload *workload, struct arena *arena, struct error *err)
{
    struct placement_search search = {
        .workload = workload,
        .loose = ARENA_NEW(arena, struct step *, workload->stage_count),
        .cores = (unsigned)MIN(workload->cores, workload->stage_count),
        .loads = ARENA_NEW(arena, double, workload->cores + 1),
        .effort_limit = workload->effort + MAX_EFFORT,
    };
    unsigned *best_cores = ARENA_NEW(arena, unsigned, workload->stage_count);
    if (!search.loose || !search.loads || !best_cores)
        return fail_memory(err);
    for (size_t i = 0; i < workload->stage_count; i++) {
        struct step *stage = workload->stages[i];
        search.cores = MAX(search.cores, stage->core);
        if (!stage->is_pinned)
            search.loose[search.count++] = stage;
    }
    fit_worst(&search);
    if (search.count && search.cores > 1 && workload_utilisation(workload) < search.cores + 1e-9)
        search_widely(&search, best_cores);
    response_analyse(workload);
    return 0;
}
