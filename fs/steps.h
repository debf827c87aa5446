/* What is done to a draft. Its steps run one at a time, in order, and the slow ones on the pool.
 * Each that takes a request replies to it, now or later. The caller holds the draft. */
#pragma once

#include "fs/drafts.h"

/* An offset: wherever the file ends by then. */
#define AT_END UINT64_MAX

void draft_write(struct draft *draft, fuse_req_t req, uint64_t offset, const char *bytes,
                 size_t len);
/* Replies with the file's attributes. */
void draft_truncate(struct draft *draft, fuse_req_t req, uint64_t size);
/* Empties it, for an open with O_TRUNC. */
int draft_empty(struct draft *draft, struct error *err);
/* Reports a write that failed. */
void draft_sync(struct draft *draft, fuse_req_t req);
/* Reports whether it could be stored as it stands. */
void draft_flush(struct draft *draft, fuse_req_t req);
/* Stores it under this name, in its folder. */
void draft_rename(struct draft *draft, fuse_req_t req, const char *name);

/* Counts a descriptor, which holds the draft. EEXIST if this open would be a second upload. */
int draft_opened(struct draft *draft, int flags, struct error *err);
/* The last publishes it, unless it has a dot name. */
void draft_closed(struct draft *draft);
