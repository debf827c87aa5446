/* The files behind a table or a folder that is followed. A file is known by its inode, so one that
 * is renamed is read to its end, and not again. */
#pragma once

#include "filters/plan.h"
#include "gate/scan.h"

struct tail {
    struct tail *next;
    struct table_entry entry;
    struct growing *growing;
    bool is_due;          /* it may have more */
    bool is_gone;         /* no name in the view leads to it any more */
    bool is_last;         /* it is read once more, and then let go */
    struct buf told;      /* the notes that the reader has had about it */
    struct digest logged; /* of its name and columns, as the audit log last had them */
    /* The rest is the list's own. */
    int fd; /* -1 while it is closed */
    struct arena arena;
    struct reader *reader;
    struct watch watch;
};

struct tails {
    struct plan *plan;
    const struct target *target;
    struct bell *bell;
    /* The rest is the list's own. All zeros is an empty list. */
    struct tail *first; /* those that are gone; then the others, in name order */
    struct watch *folders;
    size_t folder_count;
    unsigned open_files;
};

/* Brings the list up to date with DATA. After this, any change rings the bell. */
int tails_survey(struct tails *tails, struct error *err);
/* Before reading one. If its file has vanished meanwhile, it is no longer due. */
int tails_wake(struct tails *tails, struct tail *tail, struct error *err);
/* Once it is fixed how far one is read, since a survey may be long past. It is no longer due if it
 * has moved to a name with other settings, and EACCES if a reload has changed its own. */
int tails_vouch(struct tails *tails, struct tail *tail, struct error *err);
/* After reading one: its file is closed if too many are open. */
void tails_rest(struct tails *tails, struct tail *tail);
void tails_close(struct tails *tails);
