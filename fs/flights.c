/* A flight is listed, and may be joined, from its start until its outcome is known. */
#include "fs/flights.h"

#include <stdlib.h>

#include "base/util.h"

struct flight {
    struct fs *fs;
    enum goal goal;
    struct view *view;
    struct job job;
    LIST_ENTRY(flight) link;
};

static void compute(struct flight *flight, struct outcome *outcome)
{
    struct fs *fs = flight->fs;
    /* An earlier flight may have landed since the passenger looked. */
    outcome->result = cache_get(fs->cache, &view_identity(flight->view)->key);
    if (outcome->result)
        return;
    struct result *result;
    outcome->err.code = view_compute(flight->view, &flight->job, &result, &outcome->err);
    if (outcome->err.code)
        return;
    fs->metrics.computed++;
    outcome->computed = true;
    cache_put(fs->cache, result);
    outcome->result = result;
}

static void land(struct flight *flight, struct outcome *outcome)
{
    struct fs *fs = flight->fs;
    pthread_mutex_lock(&fs->lock);
    LIST_REMOVE(flight, link);
    pthread_mutex_unlock(&fs->lock);

    for (struct waiter *waiter; (waiter = waits_take(fs->waits, flight));) {
        struct passenger *passenger = CONTAINER_OF(waiter, struct passenger, waiter);
        passenger->arrive(passenger, outcome);
    }
    if (outcome->result)
        result_release(outcome->result);
    if (outcome->stream)
        stream_close(outcome->stream);
    view_release(flight->view);
    free(flight);
}

static void fly(void *argument)
{
    struct flight *flight = argument;
    struct fs *fs = flight->fs;
    struct outcome outcome = {0};
    struct stream *stream = NULL;
    switch (flight->goal) {
    case GOAL_KNOWN_SIZE:
        outcome.sized = view_known_size(flight->view, &flight->job, &outcome.size);
        break;
    case GOAL_RESULT:
        compute(flight, &outcome);
        break;
    case GOAL_STREAM:
        outcome.err.code = stream_open(flight->view, &flight->job, &stream, &outcome.err);
        outcome.stream = outcome.err.code ? NULL : stream;
        break;
    }
    land(flight, &outcome);
    fs_end_task(fs);
}

static struct flight *find(struct fs *fs, enum goal goal, const struct view *view)
{
    if (goal == GOAL_STREAM)
        return NULL;
    for (struct flight *flight = LIST_FIRST(&fs->flights); flight; flight = LIST_NEXT(flight, link))
        if (flight->goal == goal && !flight->job.cancelled &&
            digest_equal(&view_identity(flight->view)->key, &view_identity(view)->key))
            return flight;
    return NULL;
}

static struct flight *add(struct fs *fs, enum goal goal, struct view *view, uid_t user)
{
    struct flight *flight = malloc(sizeof *flight);
    if (!flight)
        return NULL;
    *flight = (struct flight){.fs = fs, .goal = goal, .view = view_hold(view)};
    engine_job(fs->engine, user, &flight->job);
    LIST_INSERT_HEAD(&fs->flights, flight, link);
    return flight;
}

void flights_join(struct fs *fs, enum goal goal, struct view *view, struct passenger *passenger)
{
    pthread_mutex_lock(&fs->lock);
    struct flight *shared = find(fs, goal, view);
    struct flight *flight =
        shared ? shared : add(fs, goal, view, fuse_req_ctx(passenger->waiter.req)->uid);
    if (flight) {
        if (passenger->waiter.deadline)
            job_hurry(&flight->job, passenger->waiter.deadline);
        passenger->waiter.awaited = flight;
        waits_add(fs->waits, &passenger->waiter);
    }
    pthread_mutex_unlock(&fs->lock);
    if (shared)
        return;

    struct outcome failure = {0};
    if (!flight) {
        (void)fail_memory(&failure.err);
        passenger->arrive(passenger, &failure);
    } else if (fs_start_task(fs, &flight->job, fly, flight, &failure.err)) {
        land(flight, &failure);
    }
}

void flights_cancel_empty(struct fs *fs)
{
    pthread_mutex_lock(&fs->lock);
    for (struct flight *flight = LIST_FIRST(&fs->flights); flight; flight = LIST_NEXT(flight, link))
        if (fs->closing || !waits_has(fs->waits, flight))
            flight->job.cancelled = true;
    pthread_mutex_unlock(&fs->lock);
}

void flights_stop(struct fs *fs)
{
    pthread_mutex_lock(&fs->lock);
    fs->closing = true;
    pthread_mutex_unlock(&fs->lock);
    flights_cancel_empty(fs);
}
