/* A write through a mapping sets a file's times only if it faults, and a page that is dirty already
 * does not. Writing pages back makes them fault again. A file in memory is never written back, so
 * there the stamp tells whether a writer has the file open. */
#include "formats/stamp.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"

static uint32_t file_system_of(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 ? (uint32_t)system.f_type : 0;
}

/* The kernel gives no lease on a file that is open or mapped for writing, nor on another user's. A
 * writer who comes meanwhile causes a signal, so one is chosen that is ignored. */
static bool may_have_writer(int fd)
{
    int own = open(fd_path(fd).string, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (own < 0)
        return true;
    bool is_leased = fcntl(own, F_SETSIG, SIGURG) == 0 && fcntl(own, F_SETLEASE, F_RDLCK) == 0;
    if (is_leased)
        fcntl(own, F_SETLEASE, F_UNLCK);
    close(own);
    return !is_leased;
}

static struct timespec time_of(struct statx_timestamp time)
{
    return (struct timespec){time.tv_sec, time.tv_nsec};
}

int64_t stamp_birth(int fd)
{
    struct statx found;
    bool is_known =
        statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &found) == 0 && (found.stx_mask & STATX_BTIME);
    return is_known ? nanoseconds_of(time_of(found.stx_btime)) : 0;
}

int stamp_stat(int fd, struct stat *status)
{
    struct statx found;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &found) != 0)
        return -1;
    *status = (struct stat){.st_dev = makedev(found.stx_dev_major, found.stx_dev_minor),
                            .st_ino = found.stx_ino,
                            .st_mode = found.stx_mode,
                            .st_nlink = found.stx_nlink,
                            .st_uid = found.stx_uid,
                            .st_gid = found.stx_gid,
                            .st_size = (off_t)found.stx_size,
                            .st_mtim = time_of(found.stx_mtime),
                            .st_ctim = time_of(found.stx_ctime)};
    bool is_in_memory =
        S_ISREG(found.stx_mode) && !found.stx_dev_major && file_system_of(fd) == TMPFS_MAGIC;
    if (is_in_memory && may_have_writer(fd))
        status->st_ctim.tv_nsec ^= 1; /* so the stamp moves when the last writer closes it */
    return 0;
}

/* NFS learns that a file was replaced only when it asks about the old one. */
bool stamp_at(const char *path, struct stamp *stamp)
{
    *stamp = (struct stamp){0};
    int cause = ESTALE;
    for (int attempt = 0; cause == ESTALE && attempt < 2; attempt++) {
        struct stat status;
        int fd = open(path, O_PATH | O_CLOEXEC);
        bool is_known = fd >= 0 && stamp_stat(fd, &status) == 0;
        cause = errno;
        if (fd >= 0)
            close(fd);
        if (is_known) {
            *stamp = stamp_of(&status);
            return true;
        }
    }
    errno = cause;
    return false;
}

/* File times come from a coarse clock, so two writes in one tick can share a stamp. A time in the
 * future is another machine's, and is not waited for. */
bool stamp_is_recent(const struct stamp *stamp)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    const int64_t tick = stamp->changed % SECOND == 0 ? 2 * SECOND : 0,
                  left = stamp->changed + tick - nanoseconds_of(now);
    return left >= 0 && left <= tick + 20 * MILLISECOND;
}

void stamp_settle(int fd, const struct stamp *stamp)
{
    while (stamp_is_recent(stamp))
        nanosleep(&(struct timespec){0, MILLISECOND / 2}, NULL);
    /* A write sets the time first and copies afterwards. This seek waits for one under way. */
    lseek(fd, 0, SEEK_DATA);
    /* An overlay's pages and mappings belong to the file beneath, which only a full sync reaches.
     */
    if (file_system_of(fd) == OVERLAYFS_SUPER_MAGIC)
        fdatasync(fd);
    else if (may_have_writer(fd))
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE_AND_WAIT);
}
