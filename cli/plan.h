/* The parts of `cridfs plan`. */
#pragma once

#include "cli/cli.h"
#include "deadlines/workload.h"

/* Sets the cost of a stage that names a view. */
int plan_measure(const struct invocation *call, struct step *stage, struct arena *arena,
                 struct error *err);

/* These print an analysed workload to standard output. */
void plan_print_tables(const struct workload *workload);
int plan_print_json(const struct workload *workload, struct error *err);
