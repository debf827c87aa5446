/* How much memory a sandbox holds: that of all its processes, and its files. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* `pid` is bubblewrap's. False too while it is being set up, or if it has no /proc. */
bool usage_exceeds(pid_t pid, uint64_t most);
