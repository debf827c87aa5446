/* Which version of which file. A write changes `changed`, and users cannot set it. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"

struct stamp {
    uint64_t inode;
    uint64_t size;
    int64_t modified;
    int64_t changed;
};

static inline struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){status->st_ino, (uint64_t)status->st_size,
                          nanoseconds_of(status->st_mtim), nanoseconds_of(status->st_ctim)};
}

static inline bool stamp_equal(const struct stamp *a, const struct stamp *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* As fstat(), for a status that a stamp is made of: a network file system asks its server, not its
 * cache. It leaves out the access time and the blocks. After ESTALE, open the name again. */
int stamp_stat(int fd, struct stat *status);
/* Likewise by name, following links. False sets errno, and leaves the stamp all zeros. */
bool stamp_at(const char *path, struct stamp *stamp);
/* Whether stamp_settle() would wait for the clock. */
bool stamp_is_recent(const struct stamp *stamp);
/* Waits until any further write, even through a mapping, must give another stamp. What is read
 * afterwards may be kept under this one. */
void stamp_settle(int fd, const struct stamp *stamp);

/* Troubles that, unlike a malformed table, may be gone at the next try. */
enum { SOURCE_CHANGED = EBUSY, SOURCE_UNREADABLE = EREMOTEIO };
#define fail_changed(err) fail(err, SOURCE_CHANGED, "the source was rewritten while it was read")

/* To a reader, both are EIO. */
static inline int input_errno(int rc, struct error *err)
{
    return rc == SOURCE_CHANGED || rc == SOURCE_UNREADABLE ? (err->code = EIO) : rc;
}

/* How a source is compressed. */
enum packing { PACKING_NONE, PACKING_GZIP, PACKING_ZSTD };
/* When the file was made, which tells it from an earlier one with its inode. 0 if that is unknown.
 */
int64_t stamp_birth(int fd);
