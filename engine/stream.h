/* For view.c and uploads. The rest of a stream's functions are in view.h. */
#pragma once

#include "engine/view.h"
#include "filters/plan.h"

int stream_make(const struct view *view, const char *folder, const char *name, struct job *job,
                struct stream **stream, struct error *err);
/* For a plan that does not follow. Takes it over, even on failure. */
int stream_of_plan(struct plan *plan, struct stream **stream, struct error *err);
/* As stream_read(), but SOURCE_CHANGED is not turned into EIO. */
int stream_pull(struct stream *stream, struct job *job, struct buf *bytes, struct error *err);
struct plan *stream_plan(const struct stream *stream);
/* Before the first read: has what its filters write to descriptor 3 appended to `lines`. */
void stream_keep_attributes(struct stream *stream, struct buf *lines);
