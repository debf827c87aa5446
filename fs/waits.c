/* The kernel sends INTERRUPT for any signal, harmless or not, and only once. So from then on the
 * caller's pending signals are polled, and a timer or a child's exit never fails an open. Until
 * then a waiter costs no time, but for one look at its deadline. */
#include "fs/waits.h"

#include <stdlib.h>

#include "base/thread.h"
#include "base/util.h"
#include "fs/callers.h"

enum { BUCKETS = 251 }; /* a prime, since addresses are aligned */
#define POLL_INTERVAL (20 * MILLISECOND)
#define NEVER INT64_MAX

TAILQ_HEAD(waiters, waiter);

struct waits {
    pthread_t watcher;
    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t wake;
    struct waiters buckets[BUCKETS]; /* by what is awaited */
    int64_t next_look;               /* when the watcher must look again */
    bool closing;
};

/* Moves out those who must be freed, and says when those who stay need another look. */
static int64_t sift(struct waiters *bucket, int64_t now, struct waiters *stopped)
{
    int64_t next_look = NEVER;
    for (struct waiter *waiter = TAILQ_FIRST(bucket), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        bool interrupted = fuse_req_interrupted(waiter->req);
        if (waiter_is_late(waiter, now) ||
            (interrupted &&
             (waiter->is_endless || caller_is_told_to_stop(fuse_req_ctx(waiter->req)->pid)))) {
            TAILQ_REMOVE(bucket, waiter, link);
            TAILQ_INSERT_TAIL(stopped, waiter, link);
            continue;
        }
        if (interrupted)
            next_look = MIN(next_look, now + POLL_INTERVAL);
        if (waiter->deadline)
            next_look = MIN(next_look, waiter->deadline);
    }
    return next_look;
}

/* Called with the lock held, and lets go of it meanwhile. */
static void free_the_stopped(struct waits *waits, int64_t now)
{
    struct waiters stopped = TAILQ_HEAD_INITIALIZER(stopped);
    waits->next_look = NEVER;
    for (size_t i = 0; i < BUCKETS; i++) {
        int64_t when = sift(&waits->buckets[i], now, &stopped);
        waits->next_look = MIN(waits->next_look, when);
    }
    pthread_mutex_unlock(&waits->lock);
    for (struct waiter *waiter = TAILQ_FIRST(&stopped), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (waiter_is_late(waiter, now))
            waiter->expire(waiter);
        else
            waiter->give_up(waiter);
    }
    pthread_mutex_lock(&waits->lock);
}

static void *watch(void *argument)
{
    struct waits *waits = argument;
    pthread_mutex_lock(&waits->lock);
    while (!waits->closing) {
        int64_t now = clock_now();
        struct timespec until = timespec_of(waits->next_look);
        if (waits->next_look <= now)
            free_the_stopped(waits, now);
        else if (waits->next_look == NEVER)
            pthread_cond_wait(&waits->wake, &waits->lock);
        else
            pthread_cond_clockwait(&waits->wake, &waits->lock, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&waits->lock);
    return NULL;
}

int waits_open(struct waits **waits, struct error *err)
{
    struct waits *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct waits){
        .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER, .next_look = NEVER};
    for (size_t i = 0; i < BUCKETS; i++)
        TAILQ_INIT(&made->buckets[i]);
    int code = thread_start(&made->watcher, watch, made, err);
    if (code)
        free(made);
    else
        *waits = made;
    return code;
}

void waits_close(struct waits *waits)
{
    if (!waits)
        return;
    pthread_mutex_lock(&waits->lock);
    waits->closing = true;
    pthread_cond_signal(&waits->wake);
    pthread_mutex_unlock(&waits->lock);
    pthread_join(waits->watcher, NULL);
    free(waits);
}

static struct waiters *bucket_of(struct waits *waits, const void *awaited)
{
    return &waits->buckets[(uintptr_t)awaited % BUCKETS];
}

static void have_watcher_look(struct waits *waits, int64_t when)
{
    if (when >= waits->next_look)
        return;
    waits->next_look = when;
    pthread_cond_signal(&waits->wake);
}

/* It may run after the reply, so it does not touch the waiter. */
static void on_interrupt(fuse_req_t req, void *argument)
{
    (void)req;
    struct waits *waits = argument;
    pthread_mutex_lock(&waits->lock);
    have_watcher_look(waits, clock_now());
    pthread_mutex_unlock(&waits->lock);
}

void waits_add(struct waits *waits, struct waiter *waiter)
{
    fuse_req_interrupt_func(waiter->req, on_interrupt, waits);
    struct waiters *bucket = bucket_of(waits, waiter->awaited);
    pthread_mutex_lock(&waits->lock);
    TAILQ_INSERT_TAIL(bucket, waiter, link);
    if (fuse_req_interrupted(waiter->req)) /* the watcher may have looked too soon */
        have_watcher_look(waits, clock_now());
    else if (waiter->deadline)
        have_watcher_look(waits, waiter->deadline);
    pthread_mutex_unlock(&waits->lock);
}

static struct waiter *find(struct waits *waits, const void *awaited)
{
    struct waiter *waiter = TAILQ_FIRST(bucket_of(waits, awaited));
    while (waiter && waiter->awaited != awaited)
        waiter = TAILQ_NEXT(waiter, link);
    return waiter;
}

struct waiter *waits_take(struct waits *waits, const void *awaited)
{
    pthread_mutex_lock(&waits->lock);
    struct waiter *waiter = find(waits, awaited);
    if (waiter)
        TAILQ_REMOVE(bucket_of(waits, awaited), waiter, link);
    pthread_mutex_unlock(&waits->lock);
    return waiter;
}

bool waits_has(struct waits *waits, const void *awaited)
{
    pthread_mutex_lock(&waits->lock);
    bool found = find(waits, awaited) != NULL;
    pthread_mutex_unlock(&waits->lock);
    return found;
}
