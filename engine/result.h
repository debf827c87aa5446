/* Making a result; view.h has the calls that read one. */
#pragma once

#include "engine/view.h"
#include "filters/plan.h"

/* Runs the plan to its end. It takes the plan, whatever the outcome. */
int result_make(struct plan *plan, struct job *job, struct result **result, struct error *err);
/* The size of a plan's view, where its table is verbatim. */
uint64_t result_verbatim_size(const struct plan *plan);
/* For a view with filters: reads the stream to its end, and closes it. */
int result_of_stream(struct stream *stream, struct job *job, struct result **result,
                     struct error *err);
