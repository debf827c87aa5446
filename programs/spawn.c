/* Where the kernel allows, bubblewrap is itself the first process of a namespace. Its death then
 * takes all the rest along, even half set up, and leaves no orphan for anyone to reap.
 *
 * Until it runs bubblewrap, the child shares the daemon's memory. So it makes only bare system
 * calls: the C library's setuid() would change every thread of the daemon. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "programs/command.h"

#define IN_CHILD __attribute__((no_sanitize("address", "thread")))

enum { STACK_BYTES = 64 << 10, NICENESS = 10 };

struct child {
    const struct command_line *command;
    const int *fds;
    int namespaces;
    char uid_map[32], gid_map[32];
    const char *fault; /* the step that failed */
    int code;
};

IN_CHILD static bool put(const char *path, const char *text)
{
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && syscall(SYS_write, fd, text, strlen(text)) > 0;
}

IN_CHILD static bool enclose(const struct child *child)
{
    if ((child->namespaces & CLONE_NEWUSER) &&
        !(put("/proc/self/setgroups", "deny") && put("/proc/self/uid_map", child->uid_map) &&
          put("/proc/self/gid_map", child->gid_map)))
        return false;
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) != 0)
        return false;
    /* A copy of a mount would keep its daemon running after an unmount. */
    for (size_t i = 0; i < child->command->mounts.count; i++)
        umount2(child->command->mounts.items[i], MNT_DETACH | UMOUNT_NOFOLLOW);
    return mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0;
}

IN_CHILD static bool place_fds(const int *fds)
{
    long copies[COMMAND_FDS];
    int count = fds[PROGRAM_FD] < 0 ? PROGRAM_FD : COMMAND_FDS, top = COMMAND_FDS;
    for (int i = 0; i < count; i++)
        if ((copies[i] = syscall(SYS_fcntl, fds[i], F_DUPFD, top)) < 0)
            return false;
    for (int i = 0; i < count; i++)
        if (syscall(SYS_dup3, copies[i], i, 0) < 0)
            return false;
    return syscall(SYS_close_range, count, ~0U, 0) == 0;
}

/* The pipes become its own, so that it can open them again as /dev/stdin and the like. */
IN_CHILD static bool drop_root(void)
{
    if (geteuid() != 0)
        return true;
    for (int fd = 0; fd < STATUS_FD; fd++)
        syscall(SYS_fchown, fd, NOBODY, NOBODY);
    return syscall(SYS_setgroups, 0, NULL) == 0 &&
           syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY) == 0 &&
           syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY) == 0;
}

IN_CHILD static void reset_signals(void)
{
    static const uint64_t ZEROS[8]; /* as an action, the default; as a mask, none */
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, ZEROS, NULL, NSIG / 8);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, ZEROS, NULL, NSIG / 8);
}

/* Returns only on failure, with the step that failed. */
IN_CHILD static const char *become_bubblewrap(const struct child *child)
{
    if (child->command->cgroup && !put(child->command->cgroup, "0"))
        return "cannot enter its control group";
    if (child->namespaces && !enclose(child))
        return "cannot make namespaces";
    put("/proc/self/oom_score_adj", "1000");
    if (!place_fds(child->fds))
        return "cannot pass descriptors";
    if (setsid() < 0 || chdir("/") != 0 || !drop_root())
        return "cannot give up privileges";
    /* If the daemon died before this, its end of the pipe is closed. */
    struct pollfd daemon = {STATUS_FD, 0, 0};
    struct timespec at_once = {0};
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
        syscall(SYS_ppoll, &daemon, 1, &at_once, NULL, 0) != 0)
        return "cannot tie it to the daemon";
    setpriority(PRIO_PROCESS, 0, NICENESS);
    reset_signals();
    syscall(SYS_execve, BUBBLEWRAP, child->command->arguments.items,
            child->command->environment.items);
    return "cannot run bubblewrap, " BUBBLEWRAP;
}

IN_CHILD static int run_child(void *argument)
{
    struct child *child = argument;
    child->fault = become_bubblewrap(child);
    child->code = errno;
    return 1;
}

IN_CHILD static bool try_child(struct child *child, struct process *process)
{
    _Alignas(16) char stack[STACK_BYTES];
    child->fault = NULL;
    process->pid = clone(run_child, stack + sizeof stack,
                         CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD | child->namespaces, child,
                         &process->fd);
    if (process->pid < 0) {
        child->fault = "cannot start a process";
        child->code = errno;
    } else if (child->fault) {
        waitpid(process->pid, NULL, 0);
        close(process->fd);
    }
    return !child->fault;
}

int spawn(const struct command_line *command, const int fds[COMMAND_FDS], struct process *process,
          struct error *err)
{
    struct child child = {.command = command, .fds = fds};
    snprintf(child.uid_map, sizeof child.uid_map, "%u %u 1", geteuid(), geteuid());
    snprintf(child.gid_map, sizeof child.gid_map, "%u %u 1", getegid(), getegid());
    child.namespaces = CLONE_NEWPID | CLONE_NEWNS | (geteuid() ? CLONE_NEWUSER : 0);
    if (command->has_proc && try_child(&child, process))
        return 0;
    child.namespaces = 0;
    if (try_child(&child, process))
        return 0;
    errno = child.code;
    return fail_system(err, "its sandbox cannot be set up: %s", child.fault);
}
