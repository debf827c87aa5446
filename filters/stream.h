/* Making a stream; view.h has the calls that read one. */
#pragma once

#include "filters/plan.h"

/* It takes the plan, whatever the outcome. */
int stream_make(struct plan *plan, struct stream **stream, struct error *err);
