/* Which version of which file. Any write changes `changed`, and users cannot set it. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"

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
