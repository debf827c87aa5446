/* The system's mounts, seen from outside the daemon. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

#define MOUNT_SUBTYPE "cridfs"

struct mount_point {
    char path[PATH_MAX];
    bool is_cridfs;  /* whether the topmost mount there is one */
    char device[24]; /* its `MAJOR:MINOR` */
};

/* Absolute and without links. The last part need not exist, and may be a dead mount. */
int path_resolve(const char *path, char resolved[PATH_MAX], struct error *err);
/* Asks nothing of a daemon, which may be dead or stuck. */
int mount_point_find(const char *path, struct mount_point *point, struct error *err);
/* As mount_point_find(), but EINVAL if it is no cridfs mount. */
int mount_point_require(const char *path, struct mount_point *point, struct error *err);
bool mount_point_is_dead(const struct mount_point *point);
/* EBUSY while it is in use, unless `lazily`. */
int mount_point_unmount(const struct mount_point *point, bool lazily, struct error *err);
