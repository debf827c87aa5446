/* A view's extended attributes: its version, and those that a filter gave it at its upload. */
#pragma once

#include "fs/drafts.h"

#define XATTR_PREFIX "user.cridfs."

/* The attribute's name starts with the prefix. */
void answer_getxattr(struct fs *fs, const struct call *call, struct node *node);
void answer_listxattr(struct fs *fs, const struct call *call, struct node *node);
