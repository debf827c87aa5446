/* A sandbox that has been started, with our ends of its pipes. They never block. */
#pragma once

#include "programs/sandbox.h"

enum { PIPE_INPUT, PIPE_OUTPUT, PIPE_LOG, PIPE_ATTRIBUTES, PIPES };
enum { PIPE_BYTES = 256 << 10 }; /* a larger pipe is slower */

struct launch {
    struct sandbox *sandbox; /* or NULL */
    int fds[PIPES];          /* -1 once closed */
};

#define NO_LAUNCH ((struct launch){.fds = {-1, -1, -1, -1}})

/* It makes the setup's `fds`. Nothing is left of one that fails. */
int launch_start(struct engine *engine, struct sandbox_setup setup, struct launch *launch,
                 struct error *err);
bool launch_has_ended(const struct launch *launch);
void launch_close_pipe(struct launch *launch, int number);
void launch_close(struct launch *launch);
