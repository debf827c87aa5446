/* What a file for `cridfs plan` describes: periodic analytics, each a tree of stages, on some
 * cores. Times are in nanoseconds. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

/* A time with no bound, or none that 64 bits hold. */
#define UNBOUNDED INT64_MAX

enum { MAX_STAGES = 4096 };

enum step_kind { STEP_STAGE, STEP_SEQUENCE, STEP_PARALLEL };

struct step {
    enum step_kind kind;
    unsigned line, depth;
    struct analytic *analytic;
    struct step *parent;
    struct step *parts; /* of a sequence or a parallel step */
    size_t part_count;

    /* The rest is a stage's. */
    int64_t cost, least_cost, blocking;
    const char *data, *view, *config; /* if the cost is to be measured */
    unsigned core;                    /* from 1; 0 until it is placed */
    bool is_pinned;                   /* the file names its core */
    unsigned core_line;
    size_t number; /* in the workload, from 0 */
    /* From the analysis. `response` counts from the stage's release, `end` from the analytic's. */
    int64_t jitter, response, end;
    bool is_coarse; /* the exact response took too many steps */
};

struct analytic {
    const char *name;
    int64_t period, deadline;
    unsigned share; /* of the cores; those in another cannot delay it */
    struct step root;
    struct step **stages; /* its part of the workload's */
    size_t stage_count;
    /* From the analysis. */
    int64_t response;
    bool overlaps; /* a run may still be going when the next one starts */
};

enum priority { PRIORITY_DEADLINE, PRIORITY_EQUAL };

struct workload {
    unsigned cores;
    unsigned priority; /* enum priority */
    double max_utilisation;
    struct analytic *analytics;
    size_t analytic_count;
    struct step **stages; /* in the file's order */
    size_t stage_count;
    uint64_t effort; /* terms that analyses have summed: a measure of time that repeats exactly */
};

/* A fault is EINVAL, and reads `NAME:LINE: cause`. The workload lives in the arena. */
int workload_parse(struct arena *arena, const char *name, struct text source,
                   struct workload *workload, struct error *err);

/* For one that has its cores and its analytics: lists the stages. `name` is its file's. */
int workload_link(struct workload *workload, const char *name, struct arena *arena,
                  struct error *err);

/* Finds the worst response times, under fixed priorities with pre-emption on each core. Every stage
 * must have its cost and its core. */
void response_analyse(struct workload *workload);

static inline bool analytic_is_feasible(const struct analytic *analytic)
{
    return analytic->response != UNBOUNDED && analytic->response <= analytic->deadline;
}

/* The first stage that may end after the deadline; NULL if the analytic is feasible. */
const struct step *analytic_late_stage(const struct analytic *analytic);
size_t workload_misses(const struct workload *workload);

static inline long double stage_utilisation(const struct step *stage)
{
    return (long double)stage->cost / stage->analytic->period;
}

long double workload_utilisation(const struct workload *workload);
/* The least m with utilisation < (m - 1/2) * max_utilisation. It may not fit an integer. */
double workload_cores_bound(const struct workload *workload);

/* Chooses cores for the stages that name none. Leaves the workload analysed, in the best placement
 * that a bounded search finds. The same workload always gets the same one. */
int placement_choose(struct workload *workload, struct arena *arena, struct error *err);
