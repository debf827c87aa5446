/* One thread, the keeper, starts every sandbox, since a sandbox dies with the thread that started
 * it. The keeper also kills those that hold too much memory. */
#include "programs/sandbox.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/thread.h"
#include "programs/command.h"

#define PATROL_INTERVAL (50 * MILLISECOND)
enum { MOST_SANDBOXES = 256, MOST_FOR_A_USER = 64, SIGNAL_STATUS = 128 };

struct order {
    const struct command_line *command;
    int fds[COMMAND_FDS];
    struct error *err;
    int rc;
};

struct sandbox {
    struct keeper *keeper;
    struct order *order; /* until the keeper has seen to it */
    struct process process;
    int status; /* where bubblewrap reports */
    uid_t user;
    uint64_t memory;
    int64_t next_check;
    bool is_running, is_too_big;
    LIST_ENTRY(sandbox) link;
};

struct keeper {
    pthread_mutex_t lock; /* guards all below, and the sandboxes listed */
    pthread_cond_t wanted, served;
    pthread_t thread;
    bool has_thread, is_closing;
    LIST_HEAD(, sandbox) sandboxes;
    struct sandbox *busy; /* the keeper works on it without the lock, so it stays listed */
};

enum { TEXT_BYTES = 4096, PATH_BYTES = 320, FILE_OVERHEAD = 1024 };

static bool read_text(int folder, const char *path, char text[TEXT_BYTES])
{
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t len = read(fd, text, TEXT_BYTES - 1);
    close(fd);
    text[len > 0 ? len : 0] = '\0';
    return len > 0;
}

static uint64_t field(const char *text, const char *name)
{
    const char *at = strstr(text, name);
    return at ? strtoull(at + strlen(name), NULL, 10) << 10 : 0;
}

/* The exact figure shares out pages that a fork left in common, and is slow to get. */
static uint64_t held_by_processes(DIR *proc, bool is_exact)
{
    uint64_t total = 0;
    char path[PATH_BYTES], text[TEXT_BYTES];
    rewinddir(proc);
    for (const struct dirent *entry; (entry = readdir(proc));) {
        if (!isdigit((unsigned char)*entry->d_name))
            continue;
        snprintf(path, sizeof path, "%s/smaps_rollup", entry->d_name);
        if (is_exact && read_text(dirfd(proc), path, text)) {
            total += field(text, "\nPss_Anon:") + field(text, "\nPss_Shmem:");
            continue;
        }
        snprintf(path, sizeof path, "%s/status", entry->d_name);
        if (read_text(dirfd(proc), path, text))
            total += field(text, "\nRssAnon:") + field(text, "\nRssShmem:");
    }
    return total;
}

static uint64_t held_in_folder(long pid, const char *folder)
{
    char path[PATH_BYTES];
    struct statfs room;
    snprintf(path, sizeof path, "/proc/%ld/root%s", pid, folder);
    if (statfs(path, &room) != 0)
        return 0;
    return (room.f_blocks - room.f_bfree) * (uint64_t)room.f_bsize +
           (room.f_files - room.f_ffree) * FILE_OVERHEAD;
}

/* Until the sandbox is set up, its first process still has the machine's root. */
static bool has_own_root(long pid)
{
    char path[PATH_BYTES];
    struct stat ours, theirs;
    snprintf(path, sizeof path, "/proc/%ld/root", pid);
    return stat("/", &ours) == 0 && stat(path, &theirs) == 0 && ours.st_dev != theirs.st_dev;
}

/* Counts all the processes of a sandbox, and its files. `pid` is bubblewrap's. False too while it
 * is being set up, or if it has no /proc. */
static bool usage_exceeds(pid_t pid, uint64_t most)
{
    char path[PATH_BYTES], text[TEXT_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, pid);
    long first = read_text(AT_FDCWD, path, text) ? strtol(text, NULL, 10) : 0;
    if (!first || !has_own_root(first))
        return false;
    uint64_t files = held_in_folder(first, "/tmp") + held_in_folder(first, "/dev/shm");
    snprintf(path, sizeof path, "/proc/%ld/root/proc", first);
    DIR *proc = opendir(path);
    if (!proc)
        return files > most;
    bool exceeds = files + held_by_processes(proc, false) > most &&
                   files + held_by_processes(proc, true) > most;
    closedir(proc);
    return exceeds;
}

static void kill_all(const struct sandbox *sandbox)
{
    kill(-sandbox->process.pid, SIGKILL);
}

static void attend(struct keeper *keeper, struct sandbox *sandbox)
{
    struct order *order = sandbox->order;
    bool is_too_big = false;
    keeper->busy = sandbox;
    pthread_mutex_unlock(&keeper->lock);
    if (order)
        order->rc = spawn(order->command, order->fds, &sandbox->process, order->err);
    else
        is_too_big = usage_exceeds(sandbox->process.pid, sandbox->memory);
    pthread_mutex_lock(&keeper->lock);
    if (is_too_big)
        kill_all(sandbox);
    sandbox->is_too_big |= is_too_big;
    sandbox->is_running = !order || !order->rc;
    sandbox->next_check = clock_now() + PATROL_INTERVAL;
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

static int admit(struct keeper *keeper, uid_t user, struct error *err)
{
    const struct sandbox *other;
    size_t all = 0, theirs = 0;
    LIST_FOREACH(other, &keeper->sandboxes, link)
    {
        all++;
        theirs += other->user == user;
    }
    if (theirs >= MOST_FOR_A_USER)
        return fail(err, EIO, "you have %d filters running already", MOST_FOR_A_USER);
    if (all >= MOST_SANDBOXES)
        return fail(err, EIO, "%d filters are running already; try again later", MOST_SANDBOXES);
    return keeper->has_thread ? 0 : start_thread(keeper, err);
}

static int place_order(struct sandbox *sandbox, struct order *order)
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
    struct order order = {
        command, {fds[0], fds[1], fds[2], fds[3], ends[1], command->program}, err, 0};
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
    if (!rc)
        rc = launch(sandbox, &command, setup->fds, err);
    command_free(&command);
    if (rc) {
        free(sandbox);
        return error_code(err->code = EIO);
    }
    *started = sandbox;
    return 0;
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
    char text[TEXT_BYTES];
    return read_text(AT_FDCWD, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", text) &&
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
