/* The kernel sends INTERRUPT for any signal, harmless or not, and only once. So from then on the
 * caller's pending signals are polled, and a timer or a child's exit never fails an open. */
#include "fs/waits.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define POLL_INTERVAL (20 * MILLISECOND)
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

TAILQ_HEAD(waiters, waiter);

struct waits {
    pthread_t watcher;
    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t wake;
    struct waiters waiters;
    bool asleep, closing;
};

static uint64_t mask_in(const char *line, const char *field)
{
    size_t len = strlen(field);
    return strncmp(line, field, len) == 0 ? strtoull(line + len, NULL, 16) : 0;
}

/* A thread that cannot be seen gets the benefit of the doubt: else nothing could kill it. */
static bool is_told_to_stop(pid_t thread)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", thread);
    FILE *status = fopen(line, "re");
    if (!status)
        return true;
    uint64_t pending = 0, blocked = 0;
    while (fgets(line, sizeof line, status)) {
        pending |= mask_in(line, "SigPnd:") | mask_in(line, "ShdPnd:");
        blocked |= mask_in(line, "SigBlk:");
    }
    fclose(status);
    return pending & ~blocked &
           (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGHUP) |
            SIGNAL_BIT(SIGQUIT));
}

/* Called with the lock held, and lets go of it meanwhile. */
static void free_the_stopped(struct waits *waits)
{
    struct waiters stopped = TAILQ_HEAD_INITIALIZER(stopped);
    struct waiter *waiter, *next;
    for (waiter = TAILQ_FIRST(&waits->waiters); waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (fuse_req_interrupted(waiter->req) && is_told_to_stop(fuse_req_ctx(waiter->req)->pid)) {
            TAILQ_REMOVE(&waits->waiters, waiter, link);
            TAILQ_INSERT_TAIL(&stopped, waiter, link);
        }
    }
    pthread_mutex_unlock(&waits->lock);
    for (waiter = TAILQ_FIRST(&stopped); waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        waiter->give_up(waiter);
    }
    pthread_mutex_lock(&waits->lock);
}

static void *watch(void *argument)
{
    struct waits *waits = argument;
    pthread_mutex_lock(&waits->lock);
    while (!waits->closing) {
        waits->asleep = TAILQ_EMPTY(&waits->waiters);
        while (waits->asleep && !waits->closing)
            pthread_cond_wait(&waits->wake, &waits->lock);
        struct timespec until = timespec_of(clock_now() + POLL_INTERVAL);
        if (!waits->closing)
            pthread_cond_clockwait(&waits->wake, &waits->lock, CLOCK_MONOTONIC, &until);
        free_the_stopped(waits);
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
    TAILQ_INIT(&made->waiters);
    int code = pthread_create(&made->watcher, NULL, watch, made);
    if (code) {
        free(made);
        return fail(err, code, "cannot start a thread");
    }
    *waits = made;
    return 0;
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

void waits_add(struct waits *waits, struct waiter *waiter)
{
    pthread_mutex_lock(&waits->lock);
    TAILQ_INSERT_TAIL(&waits->waiters, waiter, link);
    if (waits->asleep)
        pthread_cond_signal(&waits->wake);
    waits->asleep = false;
    pthread_mutex_unlock(&waits->lock);
}

static struct waiter *find(struct waits *waits, const void *awaited)
{
    struct waiter *waiter = TAILQ_FIRST(&waits->waiters);
    while (waiter && waiter->awaited != awaited)
        waiter = TAILQ_NEXT(waiter, link);
    return waiter;
}

struct waiter *waits_take(struct waits *waits, const void *awaited)
{
    pthread_mutex_lock(&waits->lock);
    struct waiter *waiter = find(waits, awaited);
    if (waiter)
        TAILQ_REMOVE(&waits->waiters, waiter, link);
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
