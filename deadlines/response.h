/* Worst response times, under fixed priorities with pre-emption on each core. */
#pragma once

#include "deadlines/workload.h"

/* Every stage must have its cost and its core. */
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
