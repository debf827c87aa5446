/* The handlers of FUSE requests. Their user data points to a pointer to the struct fs. */
#pragma once

#include "fs/libfuse.h"

extern const struct fuse_lowlevel_ops OPERATIONS;
