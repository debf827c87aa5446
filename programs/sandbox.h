/* Runs a filter's program under bubblewrap. Where that cannot be set up, the program does not run.
 * Nothing of it outlives its sandbox, or the daemon. Any thread may use one, one at a time. */
#pragma once

#include "gate/shared.h"
#include "policy/programs.h"

struct sandbox;

/* The user of one that is started ahead. */
#define SANDBOX_SPARE ((uid_t)-1)

struct sandbox_setup {
    const struct filter *filter;
    const char *const *environment; /* besides a fixed few; ends with NULL */
    const struct policy *policy;    /* its own files stay out of sight, like DATA and the index */
    int fds[4];                     /* become its 0 to 3; the caller closes its own */
    bool is_endless;                /* it follows, so its processor time has no bound */
    uid_t user;                     /* for whom it runs; each may have only so many */
};

/* What the sandboxes of an engine share. They are closed before it. */
int keeper_open(struct keeper **keeper, struct error *err);
void keeper_close(struct keeper *keeper);
/* For a daemon, before any sandbox: if it has a control group of its own, that will bound them.
 * `starter` is the command that waits for it, or 0. */
void keeper_claim_cgroup(struct keeper *keeper, pid_t starter);

/* Every failure is EIO. No message names the filter, or quotes anything that it wrote. */
int sandbox_start(struct engine *engine, const struct sandbox_setup *setup,
                  struct sandbox **sandbox, struct error *err);
/* Gives a spare to a user. False if they have too many. */
bool sandbox_assign(struct sandbox *sandbox, uid_t user);
/* Becomes readable when the program has ended. */
int sandbox_fd(const struct sandbox *sandbox);
/* Only then: kills what is left of it, and gives 0 if it succeeded, else says how it ended.
 * ENOEXEC means that it never ran, and that its standard error has the reason. */
int sandbox_verdict(struct sandbox *sandbox, struct error *err);
/* What to do about the reason why a sandbox never ran, to go after it; or "". */
const char *sandbox_remedy(const char *reason);
/* Kills it if need be. */
void sandbox_close(struct sandbox *sandbox);
