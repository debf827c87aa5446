/* What a mount tells its caller about one view. `.cridfs/errors` also has lines from before, and
 * from the same user's other programs, so only new lines about that view count. */
#pragma once

#include "fs/error_log.h"
#include "fs/mounts.h"

struct remarks {
    char path[PATH_MAX + sizeof "/" STATUS_FOLDER "/errors"];
    struct buf topic;  /* what follows the time in each of the view's lines */
    struct buf before; /* those lines, at the last look */
    struct buf said;   /* the latest notes that were printed */
    char since[ERROR_LOG_TIME_BYTES + 1];
};

/* Before the view is opened. `folder` is named from the top of the mount. */
void remarks_open(struct remarks *remarks, const char *mount, const char *folder, const char *name);
void remarks_print_notes(struct remarks *remarks);
/* After a failure: prints the notes, and gives the reason. False if the mount has recorded none. */
bool remarks_explain(struct remarks *remarks, int code, struct error *err);
void remarks_close(struct remarks *remarks);
