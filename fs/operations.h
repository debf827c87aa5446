/* The handlers of FUSE requests. Their user data points to a pointer to the struct fs. */
#pragma once

#include "fs/libfuse.h"

/* Held; or NULL, after a reply, if it is gone or not for the caller. */
struct node *reach_node(fuse_req_t req, fuse_ino_t id);

extern const struct fuse_lowlevel_ops OPERATIONS;
