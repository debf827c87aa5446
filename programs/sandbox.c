/* One thread, the keeper, starts every sandbox, since a sandbox dies with the thread that started
 * it. The keeper also kills those that hold too much memory. */
#include "programs/sandbox.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/thread.h"
#include "programs/cgroup.h"
#include "programs/command.h"
#include "programs/memory.h"

#define PATROL_INTERVAL (50 * MILLISECOND)
#define SPARE_PATROL_INTERVAL SECOND
enum { MOST_SANDBOXES = 256, MOST_FOR_A_USER = 64, SIGNAL_STATUS = 128 };

struct spawn_order {
    const struct command_line *command;
    int fds[COMMAND_FDS];
    struct error *err;
    int rc;
};

struct sandbox {
    struct keeper *keeper;
    struct spawn_order *order; /* until the keeper has seen to it */
    struct process process;
    int status; /* where bubblewrap reports */
    uid_t user;
    uint64_t memory;
    struct cgroup cgroup;
    int64_t next_check;
    bool is_running, is_too_big;
    LIST_ENTRY(sandbox) link;
};

struct keeper {
    struct cgroup cgroup; /* for all of them; set before the first */
    atomic_ulong started;

    pthread_mutex_t lock; /* guards all below, and the sandboxes listed */
    pthread_cond_t wanted, served;
    pthread_t thread;
    bool has_thread, is_closing;
    LIST_HEAD(, sandbox) sandboxes;
    struct sandbox *busy; /* the keeper works on it without the lock, so it stays listed */
};

static void kill_all(const struct sandbox *sandbox)
{
    kill(-sandbox->process.pid, SIGKILL);
}

static void attend(struct keeper *keeper, struct sandbox *sandbox)
{
    struct spawn_order *order = sandbox->order;
    bool is_too_big = false;
    keeper->busy = sandbox;
    pthread_mutex_unlock(&keeper->lock);
    if (order)
        order->rc = spawn(order->command, order->fds, &sandbox->process, order->err);
    else
        is_too_big = memory_exceeds(sandbox->process.pid, sandbox->memory);
    pthread_mutex_lock(&keeper->lock);
    if (is_too_big)
        kill_all(sandbox);
    sandbox->is_too_big |= is_too_big;
    sandbox->is_running = !order || !order->rc;
    sandbox->next_check =
        clock_now() + (sandbox->user == SANDBOX_SPARE ? SPARE_PATROL_INTERVAL : PATROL_INTERVAL);
    sandbox->order = NULL;
    keeper->busy = NULL;
    pthread_cond_broadcast(&keeper->served);
}

static struct sandbox *most_urgent(struct keeper *keeper)
{
    struct sandbox *sandbox, *found = NULL;
    LIST_FOREACH(sandbox, &keeper->sandboxes, link)
    if ((sandbox->order || sandbox->is_running) &&
        (!found || sandbox->next_check < found->next_check))
        found = sandbox;
    return found;
}

static void *keep(void *argument)
{
    struct keeper *keeper = argument;
    pthread_mutex_lock(&keeper->lock);
    while (!keeper->is_closing) {
        struct sandbox *sandbox = most_urgent(keeper);
        struct timespec until = timespec_of(sandbox ? sandbox->next_check : 0);
        if (!sandbox)
            pthread_cond_wait(&keeper->wanted, &keeper->lock);
        else if (sandbox->next_check > clock_now())
            pthread_cond_clockwait(&keeper->wanted, &keeper->lock, CLOCK_MONOTONIC, &until);
        else
            attend(keeper, sandbox);
    }
    pthread_mutex_unlock(&keeper->lock);
    return NULL;
}

int keeper_open(struct keeper **keeper, struct error *err)
{
    if (!(*keeper = malloc(sizeof **keeper)))
        return fail_memory(err);
    **keeper = (struct keeper){.lock = PTHREAD_MUTEX_INITIALIZER,
                               .wanted = PTHREAD_COND_INITIALIZER,
                               .served = PTHREAD_COND_INITIALIZER};
    return 0;
}

void keeper_claim_cgroup(struct keeper *keeper, pid_t starter)
{
    const struct cgroup own = cgroup_current();
    keeper->cgroup = cgroup_divide(&own, starter);
}

void keeper_close(struct keeper *keeper)
{
    if (keeper && keeper->has_thread) {
        pthread_mutex_lock(&keeper->lock);
        keeper->is_closing = true;
        pthread_cond_signal(&keeper->wanted);
        pthread_mutex_unlock(&keeper->lock);
        pthread_join(keeper->thread, NULL);
    }
    free(keeper);
}

static int start_thread(struct keeper *keeper, struct error *err)
{
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, no exit status would be kept */
    keeper->has_thread = thread_start(&keeper->thread, keep, keeper, err) == 0;
    return keeper->has_thread ? 0 : err->code;
}

static size_t count_sandboxes(const struct keeper *keeper, uid_t user, size_t *all)
{
    size_t theirs = *all = 0;
    for (const struct sandbox *at = LIST_FIRST(&keeper->sandboxes); at; at = LIST_NEXT(at, link)) {
        ++*all;
        theirs += at->user == user;
    }
    return theirs;
}

static int admit(struct keeper *keeper, uid_t user, struct error *err)
{
    size_t all;
    if (count_sandboxes(keeper, user, &all) >= MOST_FOR_A_USER)
        return fail(err, EIO, "you have %d filters running already", MOST_FOR_A_USER);
    if (all >= MOST_SANDBOXES)
        return fail(err, EIO, "%d filters are running already; try again later", MOST_SANDBOXES);
    return keeper->has_thread ? 0 : start_thread(keeper, err);
}

static int place_order(struct sandbox *sandbox, struct spawn_order *order)
{
    struct keeper *keeper = sandbox->keeper;
    pthread_mutex_lock(&keeper->lock);
    if (!(order->rc = admit(keeper, sandbox->user, order->err))) {
        sandbox->order = order;
        sandbox->next_check = clock_now();
        LIST_INSERT_HEAD(&keeper->sandboxes, sandbox, link);
        pthread_cond_signal(&keeper->wanted);
        while (sandbox->order)
            pthread_cond_wait(&keeper->served, &keeper->lock);
        if (order->rc)
            LIST_REMOVE(sandbox, link);
    }
    pthread_mutex_unlock(&keeper->lock);
    return order->rc;
}

static int launch(struct sandbox *sandbox, const struct command_line *command, const int *fds,
                  struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return fail_system(err, "cannot make a pipe");
    struct spawn_order order = {
        command,
        {fds[0], fds[1], fds[2], fds[3], ends[1], command->syscalls, command->program},
        err,
        0};
    sandbox->status = ends[0];
    int rc = place_order(sandbox, &order);
    close(ends[1]);
    if (rc)
        close(ends[0]);
    return rc;
}

int sandbox_start(struct engine *engine, const struct sandbox_setup *setup,
                  struct sandbox **started, struct error *err)
{
    struct sandbox *sandbox = malloc(sizeof *sandbox);
    if (!sandbox)
        return fail(err, EIO, "out of memory");
    *sandbox = (struct sandbox){
        .keeper = engine->keeper, .user = setup->user, .memory = setup->filter->memory};
    struct command_line command;
    int rc = command_build(&command, engine, setup, err);
    struct keeper *keeper = engine->keeper;
    if (!rc && *keeper->cgroup.path)
        rc = cgroup_add(&keeper->cgroup, keeper->started++, setup->filter, &sandbox->cgroup, err);
    if (!rc && *sandbox->cgroup.path &&
        !(command.cgroup = arena_printf(&command.arena, "%s/cgroup.procs", sandbox->cgroup.path)))
        rc = fail_memory(err);
    if (!rc)
        rc = launch(sandbox, &command, setup->fds, err);
    command_free(&command);
    if (rc) {
        cgroup_remove(&sandbox->cgroup);
        free(sandbox);
        return error_code(err->code = EIO);
    }
    *started = sandbox;
    return 0;
}

bool sandbox_assign(struct sandbox *sandbox, uid_t user)
{
    struct keeper *keeper = sandbox->keeper;
    pthread_mutex_lock(&keeper->lock);
    const bool has_room = count_sandboxes(keeper, user, &(size_t){0}) < MOST_FOR_A_USER;
    if (has_room) {
        sandbox->user = user;
        sandbox->next_check = clock_now() + PATROL_INTERVAL;
        pthread_cond_signal(&keeper->wanted);
    }
    pthread_mutex_unlock(&keeper->lock);
    return has_room;
}

int sandbox_fd(const struct sandbox *sandbox)
{
    return sandbox->process.fd;
}

/* Gives its status, as waitpid() does, or -1. */
static int finish(struct sandbox *sandbox)
{
    struct keeper *keeper = sandbox->keeper;
    pthread_mutex_lock(&keeper->lock);
    while (keeper->busy == sandbox)
        pthread_cond_wait(&keeper->served, &keeper->lock);
    bool was_running = sandbox->is_running;
    if (was_running)
        LIST_REMOVE(sandbox, link);
    sandbox->is_running = false;
    pthread_mutex_unlock(&keeper->lock);
    int status = -1;
    if (was_running)
        kill_all(sandbox);
    while (was_running && waitpid(sandbox->process.pid, &status, 0) < 0 && errno == EINTR)
        continue;
    sandbox->is_too_big |= cgroup_remove(&sandbox->cgroup);
    return status;
}

/* Bubblewrap reports an exit code only if it got as far as running something. */
static bool has_run(const struct sandbox *sandbox)
{
    char report[1024] = {0};
    return read(sandbox->status, report, sizeof report - 1) > 0 && strstr(report, "\"exit-code\"");
}

int sandbox_verdict(struct sandbox *sandbox, struct error *err)
{
    int status = finish(sandbox), code = WEXITSTATUS(status);
    if (sandbox->is_too_big)
        return fail(err, EIO, "it went past its memory limit");
    if (!WIFEXITED(status))
        return fail(err, EIO, "its sandbox was killed");
    if (code == 0)
        return 0;
    if (!has_run(sandbox))
        return fail(err, ENOEXEC, "its sandbox cannot be set up");
    if (code == 126 || code == 127)
        return fail(err, EIO,
                    "it exited with status %d, as when a program or interpreter that "
                    "it needs is not under /usr",
                    code);
    const char *name = code > SIGNAL_STATUS ? sigabbrev_np(code - SIGNAL_STATUS) : NULL;
    return name ? fail(err, EIO, "it was ended by SIG%s (status %d)", name, code)
                : fail(err, EIO, "it exited with status %d", code);
}

static bool apparmor_restricts_namespaces(void)
{
    char text[SMALL_TEXT_BYTES];
    return read_small_text(AT_FDCWD, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
                           text) &&
           *text == '1';
}

/* An older bubblewrap can neither forbid user namespaces nor bound /tmp, so it is not used. */
const char *sandbox_remedy(const char *reason)
{
    if (strstr(reason, "Unknown option"))
        return "; filters need bubblewrap 0.8 or later as " BUBBLEWRAP ": build a release with "
               "`meson setup build --prefix=/usr && sudo meson install -C build`";
    bool is_denied =
        strstr(reason, "uid map") || strstr(reason, "RTM_NEW") || strstr(reason, "namespace");
    if (is_denied && apparmor_restricts_namespaces())
        return "; AppArmor denies user namespaces to bubblewrap: as root, put `abi <abi/4.0>, "
               "profile bwrap " BUBBLEWRAP " flags=(unconfined) { userns, }` in "
               "/etc/apparmor.d/bwrap, and run `apparmor_parser -r /etc/apparmor.d/bwrap`";
    return "";
}

void sandbox_close(struct sandbox *sandbox)
{
    finish(sandbox);
    close(sandbox->process.fd);
    close(sandbox->status);
    free(sandbox);
}
