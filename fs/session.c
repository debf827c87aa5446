/* The connection to the kernel, and the threads that serve it. */
#include "fs/session.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "fs/fs.h"
#include "fs/mounts.h"
#include "fs/operations.h"
#include "programs/warm.h"

/* FUSE threads copy bytes to the kernel, and wait for little but folders. */
enum { MIN_THREADS = 4, MAX_THREADS = 12, READ_AHEAD_KB = 4096 };

/* Gets a FUSE thread out of its read. */
#define WAKE_SIGNAL SIGUSR1

struct session {
    struct fs *fs;
    struct fuse_session *fuse;
    bool mounted;
    pthread_t main, evictor, threads[MAX_THREADS];
    bool has_evictor;
    unsigned thread_count;
    atomic_bool stopping;
    atomic_int failure; /* of a read from the kernel */
};

static sigset_t awaited_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

static void on_wake(int signal)
{
    (void)signal;
}

void session_block_signals(void)
{
    sigset_t signals = awaited_signals();
    sigaddset(&signals, WAKE_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = on_wake}, NULL);
    signal(SIGPIPE, SIG_IGN);
}

/* False when there will be no more requests. */
static bool serve_one(struct session *session, struct fuse_buf *request)
{
    int got = fuse_session_receive_buf(session->fuse, request);
    if (got > 0)
        fuse_session_process_buf(session->fuse, request);
    else if (got < 0 && got != -EINTR && got != -ECONNABORTED) /* that: unmounted in mid-read */
        session->failure = -got;
    return (got > 0 || got == -EINTR) && !fuse_session_exited(session->fuse);
}

static void *serve(void *argument)
{
    struct session *session = argument;
    sigset_t wake;
    sigemptyset(&wake);
    sigaddset(&wake, WAKE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &wake, NULL);

    struct fuse_buf request = {0};
    while (!session->stopping && serve_one(session, &request))
        continue;
    free(request.mem);
    pthread_kill(session->main, SIGINT); /* ends session_wait() */
    return NULL;
}

/* The kernel forgets no name of its own accord. Telling it to takes the folder's lock, which a
 * lookup may hold while it waits for a FUSE thread: hence a thread apart. */
static void *evict(void *argument)
{
    struct session *session = argument;
    for (struct node *node; (node = nodes_evict(session->fs->nodes)); free(node))
        fuse_lowlevel_notify_inval_entry(session->fuse, node->is.parent, node->is.name,
                                         strlen(node->is.name));
    return NULL;
}

static bool others_may_be_allowed(void)
{
    FILE *settings = fopen("/etc/fuse.conf", "re");
    if (!settings)
        return errno != ENOENT; /* fusermount3 may be able to read it */
    bool allowed = false;
    char line[256], word[32];
    while (!allowed && fgets(line, sizeof line, settings))
        allowed = sscanf(line, " %31[^# \t\r\n]", word) == 1 && !strcmp(word, "user_allow_other");
    fclose(settings);
    return allowed;
}

static int check_permission(bool shared, struct error *err)
{
    if (access("/dev/fuse", R_OK | W_OK) != 0) {
        if (errno == ENOENT)
            return fail(err, ENOENT,
                        "there is no /dev/fuse: run `modprobe fuse` as root, or give the container "
                        "that device");
        return fail(err, EACCES,
                    "/dev/fuse is closed to you: mount as root, or have root run "
                    "`chmod 666 /dev/fuse`");
    }
    if (shared && geteuid() != 0 && !others_may_be_allowed())
        return fail(err, EACCES,
                    "the policy has `users` or `groups`, so others must be let into the mount: "
                    "mount as root, or have root add the line user_allow_other to /etc/fuse.conf");
    return 0;
}

static int create(struct session *session, const struct site *site, struct error *err)
{
    char source[PATH_MAX + 16];
    snprintf(source, sizeof source, "fsname=%s", site_data_path(site));
    char *options = NULL;
    struct fuse_args args = FUSE_ARGS_INIT(0, NULL);
    /* Without default_permissions: the kernel would then stat every view before it opens it. */
    bool failed = fuse_opt_add_opt(&options, "subtype=" MOUNT_SUBTYPE ",noatime") ||
                  fuse_opt_add_opt_escaped(&options, source) ||
                  (site_is_shared(site) && fuse_opt_add_opt(&options, "allow_other")) ||
                  fuse_opt_add_arg(&args, "cridfs") || fuse_opt_add_arg(&args, "-o") ||
                  fuse_opt_add_arg(&args, options);
    struct fuse_lowlevel_ops handlers = READ_HANDLERS;
    add_write_handlers(&handlers);
    if (!failed)
        session->fuse = fuse_session_new(&args, &handlers, sizeof handlers, &session->fs);
    fuse_opt_free_args(&args);
    free(options);
    session->fs->session = session->fuse;
    return session->fuse ? 0 : fail_memory(err);
}

/* The default of 128 KiB keeps reads small, and few in computation. Only root may raise it, and
 * only after the handshake, which would lower it again. */
static void widen_read_ahead(const char *path)
{
    struct statx root;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &root) != 0)
        return;
    char setting[80];
    snprintf(setting, sizeof setting, "/sys/class/bdi/%u:%u/read_ahead_kb", root.stx_dev_major,
             root.stx_dev_minor);
    int fd = open(setting, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    dprintf(fd, "%d\n", READ_AHEAD_KB);
    close(fd);
}

static int attach(struct session *session, const char *path, struct error *err)
{
    session->mounted = fuse_session_mount(session->fuse, path) == 0;
    if (!session->mounted) /* libfuse or fusermount3 has said why */
        return fail(err, EIO, "cannot mount on %s", path);
    struct fuse_buf handshake = {0};
    bool agreed = serve_one(session, &handshake);
    free(handshake.mem);
    return agreed ? 0 : fail(err, EIO, "the kernel broke off the mount on %s", path);
}

static int start_threads(struct session *session, unsigned cores, struct error *err)
{
    int code = pthread_create(&session->evictor, NULL, evict, session);
    session->has_evictor = code == 0;
    unsigned count = MIN(MAX(cores, MIN_THREADS), MAX_THREADS);
    while (!code && session->thread_count < count) {
        code = pthread_create(&session->threads[session->thread_count], NULL, serve, session);
        session->thread_count += code == 0;
    }
    return code ? fail(err, code, "cannot start a thread") : 0;
}

/* Warm filters come last: a sandbox lets go of the mounts that it knows of, and a copy of this one
 * would keep the daemon alive. */
int session_open(struct engine *engine, const char *path, struct session **session,
                 struct error *err)
{
    struct session *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(err);
    made->main = pthread_self();
    if (check_permission(site_is_shared(engine->site), err) || fs_open(engine, &made->fs, err) ||
        create(made, engine->site, err) || attach(made, path, err) ||
        start_threads(made, pool_cores(engine->pool), err) || warmer_start(engine->warmer, err)) {
        session_close(made);
        return error_code(err->code);
    }
    widen_read_ahead(path);
    *session = made;
    return 0;
}

int session_wait(struct session *session, struct error *err)
{
    sigset_t signals = awaited_signals();
    struct error logged;
    for (int signal; sigwait(&signals, &signal) == 0 && signal == SIGHUP;)
        fs_reload(session->fs, session->fs->owner, &logged);
    errno = session->failure;
    return errno ? fail_system(err, "cannot read from /dev/fuse") : 0;
}

struct fs *session_fs(const struct session *session)
{
    return session->fs;
}

/* A signal that comes just before the thread's read is lost, so it is repeated. */
static void stop_thread(pthread_t thread)
{
    struct timespec until;
    do {
        pthread_kill(thread, WAKE_SIGNAL);
        clock_gettime(CLOCK_REALTIME, &until);
        until = timespec_of(nanoseconds_of(until) + 10 * MILLISECOND);
    } while (pthread_timedjoin_np(thread, NULL, &until) == ETIMEDOUT);
}

void session_close(struct session *session)
{
    if (session->has_evictor) { /* first, since it may be waiting for a lookup's answer */
        nodes_stop_evicting(session->fs->nodes);
        pthread_join(session->evictor, NULL);
    }
    session->stopping = true;
    for (unsigned i = 0; i < session->thread_count; i++)
        stop_thread(session->threads[i]);
    if (session->fs)
        fs_close(session->fs);
    if (session->mounted)
        fuse_session_unmount(session->fuse);
    if (session->fuse)
        fuse_session_destroy(session->fuse);
    free(session);
}
