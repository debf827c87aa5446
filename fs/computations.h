/* Computations: work on a view that is under way on the pool, and the requests that wait for it.
 * Those that want the same of the same key share one computation, which runs by their earliest
 * deadline. Failures are not remembered. */
#pragma once

#include "fs/fs.h"

enum goal {
    GOAL_KNOWN_SIZE, /* only if the index has it */
    GOAL_READS,      /* only what the audit log needs */
    GOAL_RESULT,     /* which also goes into the cache */
    GOAL_STREAM,     /* never shared */
};

struct arrival {
    struct error err; /* its code is 0 on success */
    bool computed;    /* by this computation, and not found in the cache */
    bool sized;
    uint64_t size;
    struct audit_reads *reads; /* if there is no result or stream to ask; or NULL */
    struct result *result;
    struct stream *stream; /* a subscriber that keeps it sets this to NULL */
};

struct subscriber {
    struct waiter waiter;
    /* Called once, on any thread, unless the waiter gives up or expires first. */
    void (*arrive)(struct subscriber *subscriber, struct arrival *outcome);
};

void computations_join(struct fs *fs, enum goal goal, struct view *view,
                       struct subscriber *subscriber);

/* Waits for a result as a subscriber does, but for no request. */
struct activation {
    /* Called once, on any thread, with the result that is now in the cache; or NULL. */
    void (*arrive)(struct activation *activation, const struct result *result);
    /* The mount's lock guards these. */
    struct computation *computation;
    SLIST_ENTRY(activation) link;
};

/* For the view's own reader. The deadline only orders the work. */
void computations_activate(struct fs *fs, struct view *view, int64_t deadline,
                           struct activation *activation);
/* Takes that deadline away, unless a request waits for the same. */
void computations_relax(struct fs *fs, const struct activation *activation);

/* For one that has given up or expired. Its computation is cancelled if nobody else waits. */
void computations_leave(struct fs *fs, const struct subscriber *subscriber);
/* Cancels all, and any that start later. */
void computations_stop(struct fs *fs);
/* After all tasks have ended, and the waits are closed. */
void computations_close(struct fs *fs);
