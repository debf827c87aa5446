/* How much memory a sandbox holds, as /proc tells. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Counts all the processes of a sandbox, and its files. `pid` is bubblewrap's. False too while it
 * is being set up, or if it has no /proc. */
bool memory_exceeds(pid_t pid, uint64_t most);
