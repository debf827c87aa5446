/* The system's mounts, seen from outside the daemon, and how commands reach a running one. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/ioctl.h>

#include "base/error.h"

#define MOUNT_SUBTYPE "cridfs"
#define STATUS_FOLDER ".cridfs"

struct mount_point {
    char path[PATH_MAX];
    bool is_cridfs; /* whether the topmost mount there is one */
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

/* An ioctl on the status folder, for the mount's owner and root. It succeeds if the daemon has a
 * verdict, whose code is 0 if the new policy is in force. */
#define CONTROL_RELOAD _IOR(0xC7, 1, struct error)
