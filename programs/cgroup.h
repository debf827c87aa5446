/* A control group (version 2) that is the daemon's own, as systemd gives with `Delegate=`. It is
 * divided in two: `daemon`, and `filters` with a group for each sandbox. The kernel then bounds
 * each sandbox's memory, and the processor time of them all. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"
#include "policy/programs.h"

struct cgroup {
    char path[PATH_MAX]; /* "" for none */
};

/* The one that this process is in. */
struct cgroup cgroup_current(void);
/* Gives `filters`; or none, if the group is not ours to divide. It is ours if it has the
 * controllers, no process but this one and `starter`, and systemd's leave if it is systemd's. */
struct cgroup cgroup_divide(const struct cgroup *own, pid_t starter);

/* For one sandbox. `number` is never used twice. */
int cgroup_add(const struct cgroup *filters, unsigned long number, const struct filter *filter,
               struct cgroup *group, struct error *err);
/* Once its processes have ended. Says whether the kernel killed any for its memory. */
bool cgroup_remove(struct cgroup *group);
