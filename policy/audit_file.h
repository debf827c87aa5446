/* Appending to an audit log that other processes append to, and that may be rotated at any time.
 * Messages leave out its path, since readers see them. */
#pragma once

#include "policy/audit_line.h"

/* Starts as {.fd = -1}. */
struct audit_file {
    int fd;
    struct audit_hash last; /* the latest seen, which a new file continues */
};

/* What audit_line_describe() made. */
struct audit_draft {
    struct buf fields;
    struct audit_draft *next;
    struct audit_reads *reads; /* or NULL */
};

/* Returns once the lines are on disk. The first tells of `lost` lines, if there are any. */
int audit_file_append(struct audit_file *file, const char *path, const struct audit_draft *drafts,
                      uint64_t lost, struct error *err);
void audit_file_close(struct audit_file *file);

/* Fails if appending plainly would. Makes no file. */
int audit_file_check(const char *path, struct error *err);
