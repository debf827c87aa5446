/* `cridfs mount`: checks the mount point, and serves it, in front or as a daemon. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <syslog.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "cli/plan/plan.h"
#include "cli/workspace.h"
#include "fs/libfuse.h"
#include "fs/mounts.h"
#include "fs/session.h"
#include "policy/root.h"
#include "programs/sandbox.h"

enum { NO_PARENT = -1 };

static int clear_dead_mounts(const char *path, struct mount_point *point, struct error *err)
{
    for (;;) {
        int code = mount_point_find(path, point, err);
        if (code || !point->is_cridfs)
            return code;
        if (!mount_point_is_dead(point))
            return fail(err, EBUSY, "%s is mounted already; `cridfs umount` ends that mount", path);
        code = mount_point_unmount(point, true, err);
        if (code)
            return code;
    }
}

/* A daemon that read its own files through its own mount would wait for itself. */
static int check_apart(const char *mount, const char *path, bool is_data, struct error *err)
{
    char resolved[PATH_MAX];
    struct error ignored; /* Opening it gives the better message. */
    if (!path || path_resolve(path, resolved, &ignored))
        return 0;
    if (path_within(mount, resolved))
        return fail(err, EINVAL, "a mount on %s would cover %s; mount elsewhere", mount, path);
    if (is_data && path_within(resolved, mount))
        return fail(err, EINVAL, "%s is inside the data folder %s; mount elsewhere", mount, path);
    return 0;
}

static int check_mount_point(const char *mount, const struct engine_options *options,
                             struct error *err)
{
    struct stat status;
    if (stat(mount, &status) != 0)
        return fail_system(err, "cannot mount on %s", mount);
    if (!S_ISDIR(status.st_mode))
        return fail(err, ENOTDIR, "cannot mount on %s: it is not a folder", mount);
    if (check_apart(mount, options->data, true, err) ||
        check_apart(mount, options->config, false, err) ||
        check_apart(mount, options->index, false, err))
        return err->code;
    return 0;
}

/* Every open view that follows, or is too large for memory, keeps its sources open. */
static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void print_warnings(struct engine *engine)
{
    struct buf lines = {0};
    site_warnings(engine->site, &lines);
    plan_warnings(engine, &lines);
    print_remarks("warning", buf_string(&lines));
    buf_free(&lines);
}

/* libfuse's levels are syslog's. */
__attribute__((format(printf, 2, 0))) static void log_to_syslog(enum fuse_log_level level,
                                                                const char *format, va_list args)
{
    vsyslog(LOG_DAEMON | (int)level, format, args);
}

/* It is smaller than PIPE_BUF, so it arrives whole. */
static void tell_parent(int *parent, const struct error *verdict)
{
    if (write(*parent, verdict, sizeof *verdict) < 0)
        syslog(LOG_DAEMON | LOG_WARNING, "the command that started this mount is gone");
    close(*parent);
    *parent = NO_PARENT;
}

/* Lets go of the terminal and the working folder, and lets the parent return. */
static int detach(int *parent, struct error *err)
{
    setsid();
    int null = open("/dev/null", O_RDWR);
    if (null < 0)
        return fail_system(err, "cannot open /dev/null");
    int code = chdir("/") == 0 ? 0 : fail_system(err, "cannot change to /");
    for (int fd = STDIN_FILENO; !code && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    close(null);
    if (code)
        return code;
    fuse_set_log_func(log_to_syslog);
    tell_parent(parent, &(struct error){0});
    return 0;
}

/* Under systemd's automount, the caller's process group is the one that autofs ignores. Any other
 * that touched MNT would wait for this very mount, so the daemon mounts from that group. But DATA
 * may be mounted on demand too, so it is opened from a group of the daemon's own. */
static int open_engine(const struct invocation *call, struct engine **engine, struct error *err)
{
    pid_t group = call->options[OPTION_FOREGROUND]
                      ? 0
                      : getpgrp(); /* 0 too if it is in another PID namespace */
    if (group)
        setpgid(0, 0);
    int code = engine_open(&call->engine, engine, err);
    if (code)
        return code;
    if (group && setpgid(0, group) != 0)
        code = fail(err, ECANCELED, "the command that started this mount is gone");
    if (!code && !call->options[OPTION_OPEN_DATA])
        code = site_require_closed_data((*engine)->site, err);
    if (code)
        engine_close(*engine);
    return code;
}

static int serve(const struct invocation *call, const char *mount, int *parent, struct error *err)
{
    session_block_signals();
    raise_file_limit();
    struct engine *engine;
    int code = open_engine(call, &engine, err);
    if (code)
        return code;
    keeper_claim_cgroup(engine->keeper, *parent == NO_PARENT ? 0 : getppid());
    print_warnings(engine);
    struct session *session;
    code = session_open(engine, mount, &session, err);
    if (!code) {
        if (*parent != NO_PARENT)
            code = detach(parent, err);
        if (!code) {
            sd_notify(false, "READY=1");
            code = session_wait(session, err);
        }
        session_close(session);
    }
    engine_close(engine);
    return code;
}

static _Noreturn void be_daemon(const struct invocation *call, const char *mount, int parent)
{
    struct error err = {0};
    int code = serve(call, mount, &parent, &err);
    if (code && parent != NO_PARENT)
        tell_parent(&parent, &err);
    else if (code)
        syslog(LOG_DAEMON | LOG_ERR, "%s", err.message);
    exit(code ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* If one were closed, a file of the daemon's would take its number, and be lost in detach(). */
static void fill_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static int start_daemon(const struct invocation *call, const char *mount, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_system(err, "cannot make a pipe");
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        be_daemon(call, mount, ends[1]);
    }
    if (child < 0)
        error_set_system(err, "cannot start the daemon");
    close(ends[1]);
    if (child > 0 && read(ends[0], err, sizeof *err) != sizeof *err)
        error_set(err, EIO, "the daemon ended before the mount was ready; -f shows its log");
    close(ends[0]);
    if (child > 0 && err->code)
        waitpid(child, NULL, 0);
    return err->code;
}

int command_mount(const struct invocation *invocation, struct error *err)
{
    const struct engine_options *options = &invocation->engine;
    fill_standard_descriptors();
    struct mount_point point;
    if (clear_dead_mounts(invocation->args[1], &point, err) ||
        check_mount_point(point.path, options, err))
        return err->code;
    if (invocation->options[OPTION_FOREGROUND])
        return serve(invocation, point.path, &(int){NO_PARENT}, err);
    return start_daemon(invocation, point.path, err);
}
