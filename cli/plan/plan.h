/* `cridfs plan`: its report, and the two places that a workload can come from. */
#pragma once

#include "cli/workspace.h"
#include "deadlines/workload.h"

enum { TIMED_RUNS = 3 };

/* report.c, for a workload that has been placed. */
void plan_print_tables(const struct workload *workload);
int plan_print_json(const struct workload *workload, struct error *err);
struct shown time_shown(int64_t time);

/* file.c: reads the plan's file, and measures the stages that name a view. */
int plan_of_file(const struct invocation *call, struct arena *arena, struct workload *workload,
                 struct error *err);

/* periods.c: an analytic for each view with a `period`, measured for this reader. With a `limit`,
 * by clock_now(), it is ETIME if measuring takes longer. */
int plan_of_policy(struct engine *engine, struct reader *reader, int64_t limit, struct arena *arena,
                   struct workload *workload, struct error *err);
/* For a mount: a line for each such view that may miss its deadline. It takes a few seconds at
 * most.
 */
void plan_warnings(struct engine *engine, struct buf *lines);
