/* The Makefile finds each WRAP here, and has the linker put it in place of the real function. */
#include "tests/fault/faults.h"

#include <dirent.h>
#include <fcntl.h>
#include <iconv.h>
#include <pthread.h>
#include <pwd.h>
#include <search.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/util.h"
#include "policy/root.h"

static struct fault_plan plan;
static atomic_bool is_armed;
static atomic_uint calls;
static _Atomic(const char *) first_failed;
static _Thread_local bool is_spared;

void faults_begin(struct fault_plan fault)
{
    plan = fault;
    calls = 0;
    first_failed = NULL;
    is_armed = true;
}

const char *faults_end(void)
{
    is_armed = false;
    return first_failed;
}

bool faults_have_struck(void)
{
    return is_armed && first_failed;
}

void faults_spare_thread(void)
{
    is_spared = true;
}

/* Whether it allocates from memory that it has taken before. */
static bool is_pooled(const char *function)
{
    return strncmp(function, "arena", 5) == 0 || strcmp(function, "buf") == 0;
}

static bool strikes(enum fault_kind kind, const char *function, int code)
{
    if (!is_armed || is_spared || plan.kind != kind)
        return false;
    if (plan.lasts && is_pooled(function)) { /* these fail once the heap has run out */
        errno = first_failed ? code : errno;
        return first_failed;
    }
    unsigned call = ++calls;
    if (call < plan.nth || (call > plan.nth && !plan.lasts))
        return false;
    if (call == plan.nth)
        first_failed = function;
    errno = code;
    return true;
}

/* Declares real_NAME(), and begins the definition of what is called in its place. */
#define WRAP(name, type, parameters)                                                               \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrap_##name parameters __asm__("__wrap_" #name);                                          \
    type wrap_##name parameters

#define WRAP_FAILING(name, type, parameters, arguments, kind, code, failure)                       \
    WRAP(name, type, parameters)                                                                   \
    {                                                                                              \
        return strikes(kind, #name, code) ? (failure) : real_##name arguments;                     \
    }
#define WRAP_MEMORY(name, type, parameters, arguments, failure)                                    \
    WRAP_FAILING(name, type, parameters, arguments, FAULT_MEMORY, ENOMEM, failure)
#define WRAP_DISK(name, parameters, arguments, code)                                               \
    WRAP_FAILING(name, int, parameters, arguments, FAULT_DISK, code, -1)

typedef int comparison(const void *, const void *);
typedef void *thread_main(void *);

/* clang-format off */
WRAP_MEMORY(malloc, void *, (size_t size), (size), NULL)
WRAP_MEMORY(calloc, void *, (size_t count, size_t size), (count, size), NULL)
WRAP_MEMORY(realloc, void *, (void *old, size_t size), (old, size), NULL)
WRAP_MEMORY(posix_memalign, int, (void **made, size_t align, size_t size), (made, align, size),
            ENOMEM)
WRAP_MEMORY(strdup, char *, (const char *string), (string), NULL)
WRAP_MEMORY(realpath, char *, (const char *path, char *real), (path, real), NULL)
WRAP_MEMORY(fdopendir, DIR *, (int fd), (fd), NULL)
WRAP_MEMORY(tsearch, void *, (const void *key, void **root, comparison *compare),
            (key, root, compare), NULL)
WRAP_MEMORY(iconv_open, intptr_t, (const char *to, const char *from), (to, from), -1)
WRAP_MEMORY(mmap, intptr_t, (void *at, size_t len, int access, int flags, int fd, off_t offset),
            (at, len, access, flags, fd, offset), -1)
WRAP_MEMORY(pthread_create, int,
            (pthread_t *thread, const pthread_attr_t *how, thread_main *run, void *argument),
            (thread, how, run, argument), EAGAIN)

/* An arena seldom calls malloc(), but any of its allocations may be the one that does. */
WRAP_MEMORY(arena_alloc, void *, (struct arena *arena, size_t size), (arena, size), NULL)
WRAP_MEMORY(arena_zeroed, void *, (struct arena *arena, size_t size), (arena, size), NULL)
WRAP_MEMORY(arena_copy, char *, (struct arena *arena, const void *bytes, size_t len),
            (arena, bytes, len), NULL)
WRAP_MEMORY(arena_string, char *, (struct arena *arena, const char *string), (arena, string), NULL)
WRAP_MEMORY(arena_extend, void *, (struct arena *arena, void *items, size_t count, size_t size),
            (arena, items, count, size), NULL)

WRAP_DISK(root_open_at, (const struct root *root, const char *path, int flags),
          (root, path, flags), EMFILE)
WRAP_DISK(mkostemp, (char *pattern, int flags), (pattern, flags), EMFILE)
WRAP_DISK(inotify_init1, (int flags), (flags), EMFILE)
WRAP_DISK(inotify_add_watch, (int fd, const char *path, uint32_t mask), (fd, path, mask), ENOSPC)
WRAP_DISK(eventfd, (unsigned count, int flags), (count, flags), EMFILE)
WRAP_DISK(stat, (const char *path, struct stat *status), (path, status), EIO)
WRAP_DISK(fstat, (int fd, struct stat *status), (fd, status), EIO)
WRAP_DISK(fstatat, (int folder, const char *path, struct stat *status, int flags),
          (folder, path, status, flags), EIO)
WRAP_DISK(statx, (int folder, const char *path, int flags, unsigned mask, struct statx *status),
          (folder, path, flags, mask, status), EIO)
WRAP_DISK(mkdir, (const char *path, mode_t mode), (path, mode), ENOSPC)
WRAP_DISK(ftruncate, (int fd, off_t size), (fd, size), ENOSPC)
WRAP_DISK(fsync, (int fd), (fd), EIO)
WRAP_DISK(fdatasync, (int fd), (fd), EIO)
WRAP_DISK(link, (const char *old, const char *name), (old, name), ENOSPC)
WRAP_DISK(linkat, (int from, const char *old, int to, const char *name, int flags),
          (from, old, to, name, flags), ENOSPC)
WRAP_DISK(renameat, (int from, const char *old, int to, const char *name),
          (from, old, to, name), ENOSPC)
WRAP_DISK(renameat2, (int from, const char *old, int to, const char *name, unsigned flags),
          (from, old, to, name, flags), ENOSPC)
WRAP_FAILING(readdir, struct dirent *, (DIR *folder), (folder), FAULT_DISK, EIO, NULL)
WRAP_FAILING(readlinkat, ssize_t, (int folder, const char *path, char *target, size_t size),
             (folder, path, target, size), FAULT_DISK, EIO, -1)
WRAP_FAILING(getpwuid_r, int,
             (uid_t uid, struct passwd *user, char *room, size_t size, struct passwd **found),
             (uid, user, room, size, found), FAULT_DISK, EIO, EIO)
/* clang-format on */

WRAP(arena_printf, char *, (struct arena * arena, const char *format, ...))
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    if (len < 0)
        abort();
    char *copy =
        strikes(FAULT_MEMORY, "arena_printf", ENOMEM) ? NULL : real_arena_string(arena, text);
    free(text);
    return copy;
}

WRAP(arena_defer, int,
     (struct arena * arena, void (*release)(void *), void *object, struct error *err))
{
    if (!strikes(FAULT_MEMORY, "arena_defer", ENOMEM))
        return real_arena_defer(arena, release, object, err);
    release(object);
    return fail_memory(err);
}

/* So may any addition to a buf, unless room has just been reserved for it. */
static _Thread_local const struct buf *reserved;

static struct buf *spoil(struct buf *buf)
{
    if (buf != reserved && !buf->failed && strikes(FAULT_MEMORY, "buf", ENOMEM))
        buf->failed = true;
    reserved = NULL;
    return buf;
}

WRAP(buf_reserve, char *, (struct buf * buf, size_t more))
{
    reserved = NULL;
    char *room = real_buf_reserve(spoil(buf), more);
    reserved = buf;
    return room;
}

WRAP(buf_add, void, (struct buf * buf, const void *bytes, size_t len))
{
    real_buf_add(spoil(buf), bytes, len);
}

WRAP(buf_add_char, void, (struct buf * buf, char byte))
{
    real_buf_add_char(spoil(buf), byte);
}

WRAP(buf_add_string, void, (struct buf * buf, const char *string))
{
    real_buf_add_string(spoil(buf), string);
}

/* libxlsxwriter packs with our zlib, and does not close its own files if that fails. */
WRAP(workbook_close, int, (void *book))
{
    const bool was_spared = is_spared;
    is_spared = true;
    const int status = real_workbook_close(book);
    is_spared = was_spared;
    return status;
}

static mode_t mode_of(int flags, va_list args)
{
    return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
}

WRAP(open, int, (const char *path, int flags, ...))
{
    va_list args;
    va_start(args, flags);
    mode_t mode = mode_of(flags, args);
    va_end(args);
    return strikes(FAULT_DISK, "open", EMFILE) ? -1 : real_open(path, flags, mode);
}

static atomic_uint nameless_files;

unsigned faults_nameless_files(void)
{
    return nameless_files;
}

WRAP(openat, int, (int folder, const char *path, int flags, ...))
{
    va_list args;
    va_start(args, flags);
    mode_t mode = mode_of(flags, args);
    va_end(args);
    nameless_files += (flags & O_TMPFILE) == O_TMPFILE;
    return strikes(FAULT_DISK, "openat", EMFILE) ? -1 : real_openat(folder, path, flags, mode);
}

/* False if the transfer fails. It may be shortened instead. Only files have such faults. */
static bool may_move(const char *function, int fd, size_t *len, int code)
{
    struct stat status;
    if (!is_armed || is_spared || real_fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    if (*len > 1 && strikes(FAULT_SHORT, function, errno))
        *len /= 2;
    return !strikes(FAULT_DISK, function, code);
}

/* A read that asks for more than the file has is cut to half of what it would have got. */
static bool may_read(const char *function, int fd, size_t *len, off_t offset)
{
    struct stat status;
    if (is_armed && !is_spared && real_fstat(fd, &status) == 0 && offset >= 0 &&
        status.st_size > offset)
        *len = MIN(*len, (size_t)(status.st_size - offset));
    return may_move(function, fd, len, EIO);
}

WRAP(read, ssize_t, (int fd, void *bytes, size_t len))
{
    off_t offset = is_armed ? lseek(fd, 0, SEEK_CUR) : 0;
    return may_read("read", fd, &len, offset) ? real_read(fd, bytes, len) : -1;
}

WRAP(pread, ssize_t, (int fd, void *bytes, size_t len, off_t offset))
{
    return may_read("pread", fd, &len, offset) ? real_pread(fd, bytes, len, offset) : -1;
}

WRAP(write, ssize_t, (int fd, const void *bytes, size_t len))
{
    return may_move("write", fd, &len, ENOSPC) ? real_write(fd, bytes, len) : -1;
}

WRAP(pwrite, ssize_t, (int fd, const void *bytes, size_t len, off_t offset))
{
    return may_move("pwrite", fd, &len, ENOSPC) ? real_pwrite(fd, bytes, len, offset) : -1;
}

WRAP(writev, ssize_t, (int fd, const struct iovec *parts, int count))
{
    size_t len = parts->iov_len;
    if (!may_move("writev", fd, &len, ENOSPC))
        return -1;
    return len < parts->iov_len ? real_write(fd, parts->iov_base, len)
                                : real_writev(fd, parts, count);
}

static _Atomic int64_t days_ahead;

void faults_pass_midnight(void)
{
    days_ahead++;
}

WRAP(clock_gettime, int, (clockid_t clock, struct timespec *now))
{
    int rc = real_clock_gettime(clock, now);
    now->tv_sec += clock == CLOCK_REALTIME ? days_ahead * 86400 : 0;
    return rc;
}
