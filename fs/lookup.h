/* From a name to a node. */
#pragma once

#include "fs/fs.h"

/* Replies at once: the kernel holds the folder's lock meanwhile, against all users. */
void look_up(struct fs *fs, fuse_req_t req, const struct node *parent, const char *name);
