/* A line of the audit log: a JSON object whose last key, the seal, chains it to the line before. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "labels/auths.h"
#include "policy/audit_reads.h"

enum audit_event {
    AUDIT_COMPUTE, /* a view was computed, for its size */
    AUDIT_STAT,    /* a size was told that was known already */
    AUDIT_OPEN,
    AUDIT_REFUSE,
    AUDIT_UPLOAD,
    AUDIT_RELOAD,
};

struct audit_record {
    enum audit_event event;
    uid_t uid;
    bool is_assumed;            /* the process's own user acts as `uid` */
    const char *view, *purpose; /* any bytes, or NULL */
    int code;                   /* 0 or an errno */
    /* These are for a read, and each may be NULL. */
    const struct auths *auths;
    const struct digest *policy;
    struct audit_reads *reads;
};

enum {
    AUDIT_HASH_DIGITS = 64,
    AUDIT_SEAL_BYTES = sizeof ",\"hash\":\"\"}" - 1 + AUDIT_HASH_DIGITS,
    AUDIT_MAX_TORN_BYTES = 64 << 20, /* more than any line has */
};

/* In hex; "" for none. */
struct audit_hash {
    char string[AUDIT_HASH_DIGITS + 1];
};

#define AUDIT_LINE_START "{\"time\":\""

/* Appends any bytes as a JSON string. */
void audit_line_add_string(struct buf *line, struct text text);
/* Appends the start of a line, with the time of this moment. More keys may follow, such as those of
 * `reads`. */
void audit_line_describe(const struct audit_record *record, struct buf *line);
/* Of the hash before, any torn lines since with their LFs, and the line up to its seal. */
struct audit_hash audit_line_hash(const struct audit_hash *before, struct text torn,
                                  struct text body);
/* Appends the seal and an LF. */
void audit_line_seal(const struct audit_hash *hash, struct buf *line);
/* Whether `text` ends in a seal, with no LF after it. Only then is `hash` set. */
bool audit_line_is_sealed(struct text text, struct audit_hash *hash);

/* Whether a terminal would act on a code point, or show nothing for it. */
bool audit_is_unprintable(uint32_t point);
