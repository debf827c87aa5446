/* For view.c. The rest of a stream's functions are in view.h. */
#pragma once

#include "filters/plan.h"

int stream_make(struct engine *engine, struct reader *reader, const char *folder, const char *name,
                struct job *job, struct stream **stream, struct error *err);
