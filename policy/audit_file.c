/* Nothing about the file is taken on trust: each append locks it, and reads its real end. */
#include "policy/audit_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/util.h"

#define LOCK_PATIENCE (5 * SECOND)
enum {
    OPEN_FLAGS = O_RDWR | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
    LOCK_PAUSE_US = 500,
    FIRST_WINDOW = 256,
    MOST_STRAY_BYTES = 4 << 20,
    MAX_ATTEMPTS = 4,
};

/* How a file ends. */
struct audit_tail {
    off_t size;
    struct audit_hash hash; /* of its last sealed line, if it has one */
    bool lacks_lf;
    struct buf torn; /* what follows that line, with the LF that it may lack */
};

/* Cuts `tail->torn`, the file's last bytes, down to what follows a seal, if there is one. */
static bool find_seal(struct audit_tail *tail)
{
    struct buf *bytes = &tail->torn;
    for (size_t end = bytes->len; end-- > 0;) {
        if (bytes->data[end] == '\n' &&
            audit_line_is_sealed((struct text){bytes->data, end}, &tail->hash)) {
            buf_consume(bytes, end + 1);
            return true;
        }
    }
    return false;
}

static int read_window(int fd, size_t len, struct audit_tail *tail, struct error *err)
{
    tail->torn.len = 0;
    char *room = buf_reserve(&tail->torn, len + 1);
    if (!room)
        return fail_memory(err);
    ssize_t got = pread(fd, room, len, tail->size - (off_t)len);
    if (got < 0)
        return fail_system(err, "cannot read its end");
    if ((size_t)got < len)
        return fail(err, EAGAIN, "it keeps changing");
    tail->lacks_lf = len && room[len - 1] != '\n';
    room[len] = '\n';
    tail->torn.len = len + tail->lacks_lf;
    return 0;
}

/* A crash can leave any bytes, but a great many of them only as the start of one long line. */
static bool may_be_torn(const struct buf *end)
{
    return end->len <= MOST_STRAY_BYTES ||
           (memcmp(end->data, AUDIT_LINE_START, strlen(AUDIT_LINE_START)) == 0 &&
            !memchr(end->data, '\n', end->len - 1));
}

static int read_tail(int fd, struct audit_tail *tail, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status))
        return fail_system(err, "cannot examine it");
    if (!S_ISREG(status.st_mode))
        return fail(err, EINVAL, "it is not a regular file");
    tail->size = status.st_size;
    for (off_t window = FIRST_WINDOW; window <= AUDIT_MAX_TORN_BYTES; window *= 4) {
        int code = read_window(fd, (size_t)MIN(window, tail->size), tail, err);
        if (code)
            return code;
        if (!find_seal(tail) && window < tail->size)
            continue;
        if (may_be_torn(&tail->torn))
            return 0;
        break;
    }
    return fail(err, EINVAL, "it does not end as an audit log does");
}

/* Readers wait for this and cannot be killed meanwhile, so it gives up. */
static int lock(int fd, struct error *err)
{
    int64_t deadline = clock_now() + LOCK_PATIENCE;
    while (flock(fd, LOCK_EX | LOCK_NB)) {
        if (errno != EWOULDBLOCK)
            return fail_system(err, "cannot lock it");
        if (clock_now() > deadline)
            return fail(err, EBUSY, "another process keeps it locked");
        usleep(LOCK_PAUSE_US);
    }
    return 0;
}

static bool is_at(int fd, const char *path)
{
    struct stat held, named;
    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

/* Others may have written to the old file since this process did. */
static void leave_rotated(struct audit_file *file)
{
    struct audit_tail tail = {0};
    struct error ignored;
    if (read_tail(file->fd, &tail, &ignored) == 0 && *tail.hash.string)
        file->last = tail.hash;
    buf_free(&tail.torn);
    audit_file_close(file);
}

static int open_current(struct audit_file *file, const char *path, struct error *err)
{
    if (file->fd >= 0 && is_at(file->fd, path))
        return 0;
    if (file->fd >= 0)
        leave_rotated(file);
    file->fd = open(path, OPEN_FLAGS | O_CREAT, 0600);
    if (file->fd < 0)
        return fail_system(err, "cannot open it");
    sync_folder_of(path);
    return 0;
}

/* The keys that tell how a line follows on from the file's end. */
static void add_joint(const struct audit_tail *tail, const struct audit_hash *before, uint64_t lost,
                      struct buf *line)
{
    if (!*tail->hash.string && *before->string)
        buf_printf(line, ",\"continues\":\"%s\"", before->string);
    else if (!*tail->hash.string)
        buf_add_string(line, ",\"continues\":null");
    if (tail->torn.len)
        buf_add_string(line, ",\"torn\":true");
    if (lost)
        buf_printf(line, ",\"lost\":%" PRIu64, lost);
}

/* `hash` goes from the one before the lines to their last. */
static void chain(const struct audit_tail *tail, const struct audit_draft *drafts, uint64_t lost,
                  struct audit_hash *hash, struct buf *lines)
{
    struct text torn = {tail->torn.data, tail->torn.len};
    if (tail->lacks_lf)
        buf_add_char(lines, '\n');
    for (const struct audit_draft *draft = drafts; draft; draft = draft->next) {
        size_t start = lines->len;
        buf_add(lines, draft->fields.data, draft->fields.len);
        if (draft->reads)
            buf_add(lines, draft->reads->fields.data, draft->reads->fields.len);
        if (draft == drafts)
            add_joint(tail, hash, lost, lines);
        if (lines->failed)
            return;
        *hash = audit_line_hash(hash, torn, (struct text){lines->data + start, lines->len - start});
        audit_line_seal(hash, lines);
        torn.len = 0;
    }
}

/* All or nothing. EAGAIN if the file was not `size` long: whoever truncates it takes no lock. */
static int write_whole(int fd, off_t size, const struct buf *lines, struct error *err)
{
    size_t done = 0;
    int code = 0;
    while (!code && done < lines->len) {
        ssize_t written = write(fd, lines->data + done, lines->len - done);
        if (written < 0)
            code = fail_system(err, "cannot append to it");
        else
            done += (size_t)written;
    }
    off_t start = lseek(fd, 0, SEEK_CUR) - (off_t)done;
    if (!code && start != size)
        code = fail(err, EAGAIN, "it keeps changing");
    if (code && done && ftruncate(fd, MAX(start, 0)))
        return fail_system(err, "cannot take back a failed write");
    return code;
}

static int append_locked(struct audit_file *file, const struct audit_draft *drafts, uint64_t lost,
                         struct error *err)
{
    struct audit_tail tail = {0};
    struct buf lines = {0};
    int code = read_tail(file->fd, &tail, err);
    struct audit_hash hash = *tail.hash.string ? tail.hash : file->last;
    if (!code) {
        chain(&tail, drafts, lost, &hash, &lines);
        code = buf_check(&lines, err);
    }
    if (!code)
        code = write_whole(file->fd, tail.size, &lines, err);
    if (!code)
        file->last = hash;
    buf_free(&lines);
    buf_free(&tail.torn);
    return code;
}

int audit_file_append(struct audit_file *file, const char *path, const struct audit_draft *drafts,
                      uint64_t lost, struct error *err)
{
    int code = EAGAIN;
    for (int attempt = 0; code == EAGAIN && attempt < MAX_ATTEMPTS; attempt++) {
        if ((code = open_current(file, path, err)) || (code = lock(file->fd, err)))
            return code;
        code = is_at(file->fd, path) ? append_locked(file, drafts, lost, err)
                                     : fail(err, EAGAIN, "it keeps changing");
        flock(file->fd, LOCK_UN);
    }
    if (!code && fdatasync(file->fd))
        return fail_system(err, "cannot sync it");
    return code;
}

void audit_file_close(struct audit_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

static int check_room(const char *path, struct error *err)
{
    struct statvfs disk;
    if (statvfs(path, &disk) == 0 && disk.f_blocks && !(geteuid() ? disk.f_bavail : disk.f_bfree))
        return fail(err, ENOSPC, "its disk is full");
    return 0;
}

int audit_file_check(const char *path, struct error *err)
{
    int fd = open(path, OPEN_FLAGS);
    if (fd < 0 && errno != ENOENT)
        return fail_system(err, "cannot open it");
    if (fd < 0) {
        char room[PATH_MAX];
        snprintf(room, sizeof room, "%s", path);
        const char *folder = dirname(room);
        if (faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS))
            return fail_system(err, "cannot make a file in its folder");
        return check_room(folder, err);
    }
    struct audit_tail tail = {0};
    int code = read_tail(fd, &tail, err);
    buf_free(&tail.torn);
    close(fd);
    return code ? code : check_room(path, err);
}
