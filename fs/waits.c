/* The kernel sends INTERRUPT for any signal, harmless or not, and only once. So from then on the
 * caller's pending signals are polled, and a timer or a child's exit never fails an open. Until
 * then a waiter costs no time, but for one look at its deadline. */
#include "fs/waits.h"

#include <stdlib.h>

#include "base/thread.h"
#include "base/util.h"
#include "fs/callers.h"

#define POLL_INTERVAL (20 * MILLISECOND)

struct waits {
    pthread_t watcher;
    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t wake;
    struct multimap by_awaited, by_request;
    struct timers looks;
    int64_t wakes_at; /* when the watcher does so unasked; 0 for never */
    bool closing;
};

static void take_out(struct waits *waits, struct waiter *waiter)
{
    multimap_remove(&waits->by_awaited, &waiter->by_awaited);
    multimap_remove(&waits->by_request, &waiter->by_request);
    timer_unset(&waits->looks, &waiter->look);
}

/* Its deadline has come, or it has been interrupted. Called with the lock held, and may let go of
 * it meanwhile. */
static void look_at(struct waits *waits, struct waiter *waiter, int64_t now)
{
    const bool is_late = waiter_is_late(waiter, now);
    if (!is_late && !waiter->is_endless &&
        !caller_is_told_to_stop(fuse_req_ctx(waiter->req)->pid)) {
        timer_set(&waits->looks, &waiter->look,
                  MIN(now + POLL_INTERVAL, waiter->deadline ? waiter->deadline : INT64_MAX));
        return;
    }
    take_out(waits, waiter);
    pthread_mutex_unlock(&waits->lock);
    (is_late ? waiter->expire : waiter->give_up)(waiter);
    pthread_mutex_lock(&waits->lock);
}

static void *watch(void *argument)
{
    struct waits *waits = argument;
    pthread_mutex_lock(&waits->lock);
    while (!waits->closing) {
        const int64_t now = clock_now();
        struct timer *look;
        while ((look = waits->looks.earliest) && look->due <= now)
            look_at(waits, CONTAINER_OF(look, struct waiter, look), now);
        waits->wakes_at = look ? look->due : 0;
        const struct timespec until = timespec_of(waits->wakes_at);
        if (look)
            pthread_cond_clockwait(&waits->wake, &waits->lock, CLOCK_MONOTONIC, &until);
        else if (!waits->closing)
            pthread_cond_wait(&waits->wake, &waits->lock);
    }
    pthread_mutex_unlock(&waits->lock);
    return NULL;
}

int waits_open(struct waits **waits, struct error *err)
{
    struct waits *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct waits){.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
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
    multimap_free(&waits->by_awaited);
    multimap_free(&waits->by_request);
    free(waits);
}

static void have_watcher_look(struct waits *waits, struct waiter *waiter, int64_t when)
{
    timer_set(&waits->looks, &waiter->look, when);
    if (!waits->wakes_at || when < waits->wakes_at)
        pthread_cond_signal(&waits->wake);
}

/* It may run before the waiter is added, or after the reply. */
static void on_interrupt(fuse_req_t req, void *argument)
{
    struct waits *waits = argument;
    pthread_mutex_lock(&waits->lock);
    struct multimap_link *link = multimap_first(&waits->by_request, (uintptr_t)req);
    if (link)
        have_watcher_look(waits, CONTAINER_OF(link, struct waiter, by_request), clock_now());
    pthread_mutex_unlock(&waits->lock);
}

void waits_add(struct waits *waits, struct waiter *waiter)
{
    fuse_req_interrupt_func(waiter->req, on_interrupt, waits);
    pthread_mutex_lock(&waits->lock);
    multimap_add(&waits->by_awaited, &waiter->by_awaited, (uintptr_t)waiter->awaited);
    multimap_add(&waits->by_request, &waiter->by_request, (uintptr_t)waiter->req);
    if (fuse_req_interrupted(waiter->req))
        have_watcher_look(waits, waiter, clock_now());
    else if (waiter->deadline)
        have_watcher_look(waits, waiter, waiter->deadline);
    pthread_mutex_unlock(&waits->lock);
}

static struct waiter *find(struct waits *waits, const void *awaited)
{
    struct multimap_link *link = multimap_first(&waits->by_awaited, (uintptr_t)awaited);
    return link ? CONTAINER_OF(link, struct waiter, by_awaited) : NULL;
}

struct waiter *waits_take(struct waits *waits, const void *awaited)
{
    pthread_mutex_lock(&waits->lock);
    struct waiter *waiter = find(waits, awaited);
    if (waiter)
        take_out(waits, waiter);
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
