/* The two places that `cridfs query` reads from. Either may give EPIPE if its reader has gone. */
#pragma once

#include "cli/cli.h"
#include "fs/mounts.h"

int query_data(const struct invocation *call, struct error *err);
/* `folder` is a path within `mount`, and `path` is a view's from there. */
int query_mount(const struct mount_point *mount, const char *folder, const char *path,
                struct error *err);
