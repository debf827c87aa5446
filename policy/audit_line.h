/* A line of the audit log: a JSON object whose last key, the seal, chains it to the line before. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/buf.h"
#include "labels/auths.h"

struct audit_names {
    const char **items;
    size_t count;
};

/* Starts as all zeros, and ends with arena_free(). A failure is remembered until the end. */
struct audit_lists {
    struct arena arena;
    struct audit_names tables, columns;
    bool lacks_columns; /* they are not known */
    size_t bytes;
    bool failed;
};

/* These copy the names, which may come twice and in any order. */
void audit_list_table(struct audit_lists *lists, const char *table);
void audit_list_column(struct audit_lists *lists, const char *table, const char *column);

/* The keys `tables` and `columns` of a line. They can be long, so they are written once for a view,
 * and shared by all its lines. It never changes, and any thread may use it. */
struct audit_reads {
    atomic_uint references;
    struct buf fields;
};

/* E2BIG if no line could hold them. */
int audit_reads_make(struct audit_lists *lists, struct audit_reads **reads, struct error *err);
/* Both take NULL. */
struct audit_reads *audit_reads_hold(struct audit_reads *reads);
void audit_reads_release(struct audit_reads *reads);

enum audit_event {
    AUDIT_COMPUTE, /* a view was computed, for its size */
    AUDIT_STAT,    /* a size was told that was known already */
    AUDIT_OPEN,
    AUDIT_REFUSE,
    AUDIT_UPLOAD,
    AUDIT_RELOAD,
    AUDIT_DEPLOY,
    AUDIT_DELETE, /* of a deployed program */
};

struct audit_record {
    enum audit_event event;
    uid_t uid;
    bool is_assumed;            /* the process's own user acts as `uid` */
    const char *view, *purpose; /* any bytes, or NULL */
    int code;                   /* 0 or an errno */
    const char *program;        /* the SHA-256 of one that is deployed; or NULL */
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
