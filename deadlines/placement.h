/* Cores for the stages that name none. */
#pragma once

#include "deadlines/workload.h"

/* Leaves the workload analysed, in the best placement that a bounded search finds. The same
 * workload always gets the same one. */
int placement_choose(struct workload *workload, struct arena *arena, struct error *err);
