/* The files behind a table or a folder that is followed. A file is known by its inode, so one that
 * is renamed is read to its end, and not again. */
#pragma once

#include "filters/plan.h"
#include "gate/scan.h"

struct tail {
    struct tail *next_due;
    struct table_entry entry;
    struct growing *growing;
    bool is_due;          /* it may have more */
    bool is_gone;         /* no name in the view leads to it any more */
    bool is_last;         /* it is read once more, and then closed */
    struct buf told;      /* the notes that the reader has had about it */
    struct digest logged; /* of its name and columns, as the audit log last had them */
    /* The rest is set by tails.c alone. */
    int fd; /* -1 while it is closed */
    bool has_bytes;
    uint64_t gone_since; /* a count of sweeps */
    struct arena arena;
    struct reader *reader;
    struct watch watch;
    LIST_ENTRY(tail) link, open_link, path_link, inode_link;
};

struct tails {
    struct plan *plan;
    const struct target *target;
    struct inbox inbox;
    /* The rest starts as zeros. */
    struct tail *first_due;      /* in this sweep: those that are gone, then the rest by name */
    LIST_HEAD(, tail) all, open; /* the second starts with the one that was read last */
    struct tail_bucket *buckets;
    size_t count, bucket_count;
    unsigned open_files;
    uint64_t sweeps;
};

/* These two give NULL if there is none. One that is gone is at no path. */
struct tail *tails_at_path(const struct tails *tails, const char *path);
struct tail *tails_of_inode(const struct tails *tails, uint64_t inode, bool is_gone);

/* For one whose path no longer leads to its file. */
void tails_unname(struct tails *tails, struct tail *tail);
/* Sees to it that a table has a tail at its path: the one that is there, which must be of the same
 * file; or one of that file which was gone; or a new one. It has none if it has just moved again.
 */
int tails_name(struct tails *tails, const struct table_entry *found, struct error *err);
void tails_remove(struct tails *tails, struct tail *tail);
/* Starts a sweep's queue with those that are gone but still open, and gives its end. */
struct tail **tails_queue_the_gone(struct tails *tails);

/* Before reading one. If its file has vanished meanwhile, it is no longer due. */
int tails_wake(struct tails *tails, struct tail *tail, struct error *err);
/* Once it is fixed how far one is read, since a survey may be long past. It is no longer due if it
 * has moved to a name with other settings, and EACCES if a reload has changed its own. */
int tails_vouch(struct tails *tails, struct tail *tail, struct error *err);
/* After reading one: its file is closed if too many are open. */
void tails_rest(struct tails *tails, struct tail *tail);
void tails_close(struct tails *tails);
