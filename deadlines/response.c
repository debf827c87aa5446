/* Responses set jitters, and jitters set responses. Both only grow, so rounds that start from zero
 * end at the least fixed point. Sums stop at UNBOUNDED. */
#include <math.h>

#include "base/util.h"
#include "deadlines/workload.h"

enum {
    MAX_STEPS = 10000,     /* for one stage in one round; then a coarser bound serves */
    MAX_EFFORT = 20000000, /* likewise, for a whole analysis */
    MAX_ROUNDS = 300,      /* what still grows after these has no bound */
};

/* More than rounding can add to a sum of utilisations near 1. */
#define ROUNDING 1e-15L

/* The stages that can delay one stage. */
struct rivals {
    const struct step *stages[MAX_STAGES];
    size_t count;
    long double utilisation;
    unsigned steps_left;
};

static int64_t add(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? UNBOUNDED : sum;
}

static int64_t times(uint64_t count, int64_t time)
{
    int64_t product;
    return __builtin_mul_overflow(count, time, &product) ? UNBOUNDED : product;
}

static int64_t time_of(long double time)
{
    return time < 0x1p63L - 1024 ? (int64_t)time : UNBOUNDED;
}

static bool are_parallel(const struct step *a, const struct step *b)
{
    while (a != b) {
        if (a->depth > b->depth)
            a = a->parent;
        else
            b = b->parent;
    }
    return a->kind == STEP_PARALLEL;
}

/* False if there can be no bound: the core is overloaded, or a rival's jitter has none. */
static bool find_rivals(const struct workload *workload, const struct step *stage,
                        struct rivals *rivals)
{
    const struct analytic *own = stage->analytic;
    long double in_sequence = 0;
    rivals->count = 0;
    rivals->utilisation = 0;
    for (size_t i = 0; i < workload->stage_count; i++) {
        const struct step *other = workload->stages[i];
        if (other->core != stage->core || other->analytic->share != own->share ||
            (workload->priority == PRIORITY_DEADLINE && other->analytic->deadline > own->deadline))
            continue;
        if (other == stage ||
            (other->analytic == own && !own->overlaps && !are_parallel(stage, other))) {
            in_sequence += stage_utilisation(other);
            continue;
        }
        if (other->jitter == UNBOUNDED)
            return false;
        rivals->stages[rivals->count++] = other;
        rivals->utilisation += stage_utilisation(other);
    }
    return rivals->utilisation + in_sequence <= 1 + ROUNDING;
}

/* The least time in which `work` and the rivals' share of that time are both done. */
static int64_t busy_time(struct rivals *rivals, int64_t work)
{
    /* Starting from a lower bound saves most steps on a core that is nearly full. */
    int64_t time = time_of(work / (1 - rivals->utilisation + 2 * ROUNDING));
    while (time != UNBOUNDED && rivals->steps_left) {
        rivals->steps_left--;
        time = MAX(time, work);
        int64_t demand = work;
        for (size_t i = 0; i < rivals->count; i++) {
            const struct step *rival = rivals->stages[i];
            uint64_t window = (uint64_t)time + (uint64_t)rival->jitter;
            uint64_t releases = (window - 1) / (uint64_t)rival->analytic->period + 1;
            demand = add(demand, times(releases, rival->cost));
        }
        if (demand <= time)
            return time;
        time = demand;
    }
    return UNBOUNDED;
}

/* Where runs overlap, a stage also waits for its own earlier runs: each run of a busy spell is
 * tried, released as early as its jitter allows. */
static int64_t exact_response(const struct step *stage, struct rivals *rivals)
{
    int64_t worst = 0, release = 0;
    for (uint64_t runs = 1;; runs++) {
        int64_t end = busy_time(rivals, add(stage->blocking, times(runs, stage->cost)));
        if (end == UNBOUNDED || !stage->analytic->overlaps)
            return end;
        worst = MAX(worst, end - release);
        release = MAX(times(runs, stage->analytic->period) - stage->jitter, 0);
        if (end <= release)
            return worst;
    }
}

/* Takes each ceiling as its argument plus one. */
static int64_t coarse_response(const struct step *stage, const struct rivals *rivals)
{
    if (rivals->utilisation + stage_utilisation(stage) > 1 - ROUNDING)
        return UNBOUNDED;
    long double work = (long double)stage->blocking + stage->cost;
    for (size_t i = 0; i < rivals->count; i++) {
        const struct step *rival = rivals->stages[i];
        work += rival->cost + rival->jitter * stage_utilisation(rival);
    }
    int64_t response = time_of(work / (1 - rivals->utilisation - ROUNDING) + 1);
    return add(response, stage->analytic->overlaps ? stage->jitter : 0);
}

static int64_t stage_response(struct workload *workload, struct step *stage, bool is_weary)
{
    struct rivals rivals;
    workload->effort += workload->stage_count;
    if (stage->jitter == UNBOUNDED || !find_rivals(workload, stage, &rivals))
        return UNBOUNDED;
    unsigned steps = rivals.steps_left = is_weary || stage->is_coarse ? 0 : MAX_STEPS;
    int64_t response = exact_response(stage, &rivals);
    workload->effort += (steps - rivals.steps_left) * (rivals.count + 1);
    stage->is_coarse = response == UNBOUNDED;
    return stage->is_coarse ? coarse_response(stage, &rivals) : response;
}

/* The earliest and the latest time of something, from the release of its analytic. */
struct time_span {
    int64_t best, worst;
};

/* Sets the jitter and the end of each stage, and returns when the step ends. */
static struct time_span propagate(struct step *step, struct time_span start)
{
    if (step->kind == STEP_STAGE) {
        step->jitter = start.worst == UNBOUNDED ? UNBOUNDED : start.worst - start.best;
        step->end = add(start.worst, step->response);
        return (struct time_span){add(start.best, step->least_cost), step->end};
    }
    struct time_span end = start;
    for (size_t i = 0; i < step->part_count; i++) {
        struct time_span part =
            propagate(&step->parts[i], step->kind == STEP_SEQUENCE ? end : start);
        end = (struct time_span){MAX(end.best, part.best), MAX(end.worst, part.worst)};
    }
    return end;
}

static void settle_analytics(struct workload *workload)
{
    for (size_t i = 0; i < workload->analytic_count; i++) {
        struct analytic *analytic = &workload->analytics[i];
        analytic->response = propagate(&analytic->root, (struct time_span){0}).worst;
        analytic->overlaps = analytic->response > analytic->period;
    }
}

void response_analyse(struct workload *workload)
{
    uint64_t effort_limit = workload->effort + MAX_EFFORT;
    for (size_t i = 0; i < workload->stage_count; i++) {
        workload->stages[i]->response = workload->stages[i]->cost;
        workload->stages[i]->is_coarse = false;
    }
    bool has_grown = true;
    for (unsigned round = 0; has_grown; round++) {
        settle_analytics(workload);
        has_grown = false;
        for (size_t i = 0; i < workload->stage_count; i++) {
            struct step *stage = workload->stages[i];
            if (stage->response == UNBOUNDED)
                continue;
            /* Looking for rivals is not held against a large plan. */
            effort_limit += workload->stage_count;
            int64_t response = stage_response(workload, stage, workload->effort > effort_limit);
            if (response > stage->response) {
                stage->response = round < MAX_ROUNDS ? response : UNBOUNDED;
                has_grown = true;
            }
        }
    }
}

const struct step *analytic_late_stage(const struct analytic *analytic)
{
    for (size_t i = 0; i < analytic->stage_count; i++) {
        const struct step *stage = analytic->stages[i];
        if (stage->end == UNBOUNDED || stage->end > analytic->deadline)
            return stage;
    }
    return NULL;
}

size_t workload_misses(const struct workload *workload)
{
    size_t misses = 0;
    for (size_t i = 0; i < workload->analytic_count; i++)
        misses += !analytic_is_feasible(&workload->analytics[i]);
    return misses;
}

long double workload_utilisation(const struct workload *workload)
{
    long double sum = 0;
    for (size_t i = 0; i < workload->stage_count; i++)
        sum += stage_utilisation(workload->stages[i]);
    return sum;
}

double workload_cores_bound(const struct workload *workload)
{
    /* The inequality is strict, so rounding must not put a tie below it. */
    long double cores = workload_utilisation(workload) / workload->max_utilisation;
    return (double)floorl(cores * (1 + ROUNDING) + 0.5L) + 1;
}
