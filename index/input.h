/* A source file's bytes. They are read with pread: a mapped file that is cut would kill us. */
#pragma once

#include "base/error.h"
#include "base/metrics.h"
#include "index/stamp.h"

/* Troubles that, unlike a malformed table, may be gone at the next try. */
enum { SOURCE_CHANGED = EBUSY, SOURCE_UNREADABLE = EREMOTEIO };
#define fail_changed(err) fail(err, SOURCE_CHANGED, "the source was rewritten while it was read")

/* To a reader, both are EIO. */
static inline int input_errno(int rc, struct error *err)
{
    return rc == SOURCE_CHANGED || rc == SOURCE_UNREADABLE ? (err->code = EIO) : rc;
}

/* It does not own the descriptor. */
struct input {
    int fd;
    struct metrics *metrics;
};

int input_stamp(const struct input *input, struct stamp *stamp, struct error *err);
/* As input_stamp(), but then waits until any further write must give another stamp. */
int input_settled_stamp(const struct input *input, struct stamp *stamp, struct error *err);
/* All of the range, or SOURCE_CHANGED. */
int input_read(const struct input *input, uint64_t offset, size_t len, char *bytes,
               struct error *err);
