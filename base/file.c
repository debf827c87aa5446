#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define OWN_POSITION UINT64_MAX

bool read_fully(int fd, void *bytes, size_t len, uint64_t offset)
{
    for (size_t done = 0; done < len;) {
        ssize_t got = pread(fd, (char *)bytes + done, len - done, (off_t)(offset + done));
        if (got == 0)
            errno = EIO;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool write_fully(int fd, const void *bytes, size_t len, uint64_t offset)
{
    for (size_t done = 0; done < len;) {
        const char *rest = (const char *)bytes + done;
        ssize_t put = offset == OWN_POSITION ? write(fd, rest, len - done)
                                             : pwrite(fd, rest, len - done, (off_t)(offset + done));
        if (put == 0)
            errno = ENOSPC;
        if (put > 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool append_fully(int fd, const void *bytes, size_t len)
{
    return write_fully(fd, bytes, len, OWN_POSITION);
}

bool read_rest(int fd, size_t most, struct buf *bytes)
{
    enum { STEP = 64 << 10 };
    for (char *room; bytes->len <= most && (room = buf_reserve(bytes, STEP));) {
        ssize_t got = read(fd, room, STEP);
        if (got == 0 || (got < 0 && errno != EINTR))
            return got == 0;
        bytes->len += got > 0 ? (size_t)got : 0;
    }
    return true;
}

void sync_folder_of(const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    fsync(fd);
    close(fd);
}

struct fd_path fd_path(int fd)
{
    struct fd_path path;
    snprintf(path.string, sizeof path.string, "/proc/self/fd/%d", fd);
    return path;
}

bool read_small_text(int folder, const char *path, char text[SMALL_TEXT_BYTES])
{
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t len = read(fd, text, SMALL_TEXT_BYTES - 1);
    close(fd);
    text[len > 0 ? len : 0] = '\0';
    return len > 0;
}
