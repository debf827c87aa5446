/* Views with a `period`: each is computed ahead, at that interval, for the users who have lately
 * read it. An activation only fills the cache. A read finds its view afresh as any read does, and
 * so gets that result only if nothing has changed since. Any thread may use it. */
#pragma once

#include "fs/fs.h"

int periodic_open(struct fs *fs, struct error *err);
/* Starts no more activations. */
void periodic_stop(struct fs *fs);
/* After all tasks have ended. */
void periodic_close(struct fs *fs);

/* For every view that is served. */
void periodic_note_read(struct fs *fs, const struct node_name *name, const struct view *view);
