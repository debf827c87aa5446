/* Requests that wait, and a thread that frees those whose caller is told to stop, or whose
 * deadline has come.
 *
 * A caller cannot die while its request is unanswered, not even of SIGKILL. Whoever takes a waiter
 * out, be it the work or that thread, owns it and replies. Any thread may use the list. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "fs/libfuse.h"
#include "fs/multimap.h"
#include "fs/timers.h"

struct waiter {
    fuse_req_t req;
    const void *awaited;
    bool is_endless; /* it may never be answered, so any signal frees it */
    /* Replies EINTR and frees the waiter. No lock is held. */
    void (*give_up)(struct waiter *waiter);
    int64_t deadline; /* by clock_now(); 0 for none */
    /* As give_up, with ETIME. Needed only with a deadline. */
    void (*expire)(struct waiter *waiter);
    /* The rest starts as zeros. */
    struct multimap_link by_awaited, by_request;
    struct timer look; /* when the thread must next look at it */
};

static inline bool waiter_is_late(const struct waiter *waiter, int64_t now)
{
    return waiter->deadline && waiter->deadline <= now;
}

struct waits;

int waits_open(struct waits **waits, struct error *err);
/* None may be waiting. */
void waits_close(struct waits *waits);

void waits_add(struct waits *waits, struct waiter *waiter);
/* The first that waits for `awaited`, or NULL. */
struct waiter *waits_take(struct waits *waits, const void *awaited);
bool waits_has(struct waits *waits, const void *awaited);
