#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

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
        ssize_t put = pwrite(fd, (const char *)bytes + done, len - done, (off_t)(offset + done));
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
    for (size_t done = 0; done < len;) {
        ssize_t put = write(fd, (const char *)bytes + done, len - done);
        if (put == 0)
            errno = ENOSPC;
        if (put > 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

struct fd_path fd_path(int fd)
{
    struct fd_path path;
    snprintf(path.string, sizeof path.string, "/proc/self/fd/%d", fd);
    return path;
}
