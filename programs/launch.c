#include "programs/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

static int make_pipe(struct launch *launch, int number, struct sandbox_setup *setup,
                     struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_system(err, "cannot make a pipe");
    setup->fds[number] = ends[number != PIPE_INPUT];
    launch->fds[number] = ends[number == PIPE_INPUT];
    fcntl(launch->fds[number], F_SETFL, O_NONBLOCK);
    if (number <= PIPE_OUTPUT && !setup->is_endless)
        fcntl(launch->fds[number], F_SETPIPE_SZ, PIPE_BYTES);
    return 0;
}

int launch_start(struct engine *engine, struct sandbox_setup setup, struct launch *launch,
                 struct error *err)
{
    signal(SIGPIPE, SIG_IGN); /* a filter need not read all of its input */
    *launch = NO_LAUNCH;
    int made = 0, rc = 0;
    while (made < PIPES && !(rc = make_pipe(launch, made, &setup, err)))
        made++;
    if (!rc)
        rc = sandbox_start(engine, &setup, &launch->sandbox, err);
    while (made)
        close(setup.fds[--made]);
    if (rc)
        launch_close(launch);
    return rc;
}

bool launch_has_ended(const struct launch *launch)
{
    return poll(&(struct pollfd){sandbox_fd(launch->sandbox), POLLIN, 0}, 1, 0) > 0;
}

void launch_close_pipe(struct launch *launch, int number)
{
    if (launch->fds[number] >= 0)
        close(launch->fds[number]);
    launch->fds[number] = -1;
}

/* The program goes first, so that it never takes the end of a failed input for the real end. */
void launch_close(struct launch *launch)
{
    if (launch->sandbox)
        sandbox_close(launch->sandbox);
    launch->sandbox = NULL;
    for (int number = 0; number < PIPES; number++)
        launch_close_pipe(launch, number);
}
