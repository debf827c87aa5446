/* Requests that may have to wait for a view: to know its size, and to open it. A failure is
 * replied, and its reason goes to the reader's errors. */
#pragma once

#include "fs/fs.h"

/* Replies to a request about a node. `room` is the size of the caller's buffer, if it has one. */
typedef void content_reply(fuse_req_t req, struct node *node, const struct content *content,
                           size_t room);

/* Calls `reply`, now or from the pool, once the view is known to be sound and its size exact. */
void settle_view(struct fs *fs, fuse_req_t req, struct node *node, content_reply *reply,
                 size_t room);
/* For the node's own user. */
void open_view(struct fs *fs, fuse_req_t req, struct node *node);
