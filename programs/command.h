/* The command that makes a sandbox: what a filter sees, and its limits. */
#pragma once

#include "base/arena.h"
#include "programs/sandbox.h"

#define BUBBLEWRAP "/usr/bin/bwrap"
#define SANDBOX_PATH "/usr/local/bin:/usr/bin:/bin"

/* Bubblewrap's own descriptors follow the filter's four, and do not reach the filter. */
enum { STATUS_FD = 4, SYSCALLS_FD, PROGRAM_FD, COMMAND_FDS };
enum { NOBODY = 65534 };

/* Ends with NULL. */
struct words {
    const char **items;
    size_t count;
};

struct command_line {
    struct arena arena;
    struct words arguments, environment;
    struct words mounts; /* of cridfs, anywhere */
    int program;         /* to be copied in; or -1 */
    int syscalls;        /* its seccomp filter; or -1 */
    const char *cgroup;  /* the file through which it enters one; or NULL */
    bool has_proc;
    bool failed; /* an allocation did */
};

/* Whether or not it succeeds, command_free() follows. */
int command_build(struct command_line *command, const struct engine *engine,
                  const struct sandbox_setup *setup, struct error *err);
void command_free(struct command_line *command);
/* Whether a sandbox has a program at this path. */
bool command_shows_program(const char *path);

struct process {
    pid_t pid; /* leads a group */
    int fd;    /* a pidfd */
};

/* Starts bubblewrap without copying the daemon. It dies with the calling thread, which must have
 * every signal blocked. `fds` become its own from 0 up; the last may be -1. */
int spawn(const struct command_line *command, const int fds[COMMAND_FDS], struct process *process,
          struct error *err);
