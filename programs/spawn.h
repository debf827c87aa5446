/* Starts bubblewrap without copying the daemon. */
#pragma once

#include "programs/command.h"

struct process {
    pid_t pid; /* leads a group */
    int fd;    /* a pidfd */
};

/* It dies with the calling thread, which must have every signal blocked. `fds` become its own from
 * 0 up; the last may be -1. */
int spawn(const struct command *command, const int fds[COMMAND_FDS], struct process *process,
          struct error *err);
