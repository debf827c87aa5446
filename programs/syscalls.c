/* A filter reads, computes and writes, so it is refused the calls that reach further into the
 * kernel, and those that reach past its namespaces: keyrings belong to a user, and vsock to the
 * machine. A call that is newer than libseccomp does not exist for it. */
#include "programs/syscalls.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/util.h"

enum { LAST_NUMBER = 1023 };

/* These are ENOSYS too, on which a library falls back to older calls. clone3() is here because its
 * flags cannot be seen. */
static const char REFUSED[] =
    " acct add_key adjtimex bpf chroot clock_adjtime clock_settime clone3 delete_module"
    " fanotify_init finit_module fsconfig fsmount fsopen fspick init_module io_uring_enter"
    " io_uring_register io_uring_setup ioperm iopl kcmp kexec_file_load kexec_load keyctl"
    " listmount lookup_dcookie memfd_secret migrate_pages modify_ldt mount mount_setattr move_mount"
    " move_pages name_to_handle_at open_by_handle_at open_tree open_tree_attr perf_event_open"
    " pidfd_getfd pivot_root process_madvise process_vm_readv process_vm_writev ptrace quotactl"
    " quotactl_fd reboot request_key setdomainname sethostname setns settimeofday statmount swapoff"
    " swapon syslog umount2 unshare uselib userfaultfd vhangup vmsplice"
    /* These are allowed below, with some arguments. */
    " clone socket socketpair ";

static bool is_refused(const char *name)
{
    const size_t len = strlen(name);
    for (const char *at = REFUSED; (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && at[len] == ' ')
            return true;
    return false;
}

static int allow_plain_calls(scmp_filter_ctx filter)
{
    int rc = 0;
    for (int number = 0; !rc && number <= LAST_NUMBER; number++) {
        char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        if (name && !is_refused(name))
            rc = seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0);
        free(name);
    }
    return rc;
}

/* It has a loopback network of its own. */
static int allow_some_arguments(scmp_filter_ctx filter)
{
    static const int FAMILIES[] = {AF_UNIX, AF_INET, AF_INET6};
    const uint64_t namespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
    int rc = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                              SCMP_A0(SCMP_CMP_MASKED_EQ, namespaces, 0));
    for (size_t i = 0; !rc && i < COUNT_OF(FAMILIES); i++)
        rc = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1,
                              SCMP_A0(SCMP_CMP_EQ, (uint64_t)FAMILIES[i]));
    return rc ? rc
              : seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socketpair), 1,
                                 SCMP_A0(SCMP_CMP_EQ, AF_UNIX));
}

/* Into a new file. libseccomp gives errors as negative codes. */
static int compile(int *fd, struct error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    if (!filter)
        return fail_memory(err);
    *fd = memfd_create("seccomp", MFD_CLOEXEC);
    int rc = *fd < 0 ? -errno : seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    if (!rc && !(rc = allow_plain_calls(filter)) && !(rc = allow_some_arguments(filter)))
        rc = seccomp_export_bpf(filter, *fd);
    seccomp_release(filter);
    if (rc && *fd >= 0)
        close(*fd);
    errno = -rc;
    return rc ? fail_system(err, "cannot make its filter on system calls") : 0;
}

int syscalls_open_filter(int *fd, struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool is_compiled;
    static int compiled;
    pthread_mutex_lock(&lock);
    int rc = is_compiled ? 0 : compile(&compiled, err);
    is_compiled = !rc;
    if (!rc && (*fd = open(fd_path(compiled).string, O_RDONLY | O_CLOEXEC)) < 0)
        rc = fail_system(err, "cannot open its filter on system calls");
    pthread_mutex_unlock(&lock);
    return rc;
}
