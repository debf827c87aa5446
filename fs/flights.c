/* A flight is listed, and may be joined, from its start until its outcome is known.
 *
 * One that has taken off holds a thread and a block or so, even while it waits for a core. So only
 * so many of one user's are in the air at once, and the rest wait on the ground, where they hold
 * next to nothing. Those with a deadline are counted apart, and so never wait behind the others. */
#include "fs/flights.h"

#include <stdlib.h>

#include "base/util.h"

enum { FEWEST_IN_THE_AIR = 32, MEMORY_FOR_A_FLIGHT = 1 << 20 };

struct flight {
    struct fs *fs;
    enum goal goal;
    struct view *view;
    struct job job;
    bool is_grounded;
    LIST_ENTRY(flight) link;
};

static void fly(void *argument);

static bool are_rivals(const struct flight *a, const struct flight *b)
{
    return a->job.user == b->job.user && !a->job.deadline == !b->job.deadline;
}

static bool has_room(const struct flight *flight)
{
    const struct fs *fs = flight->fs;
    uint64_t room = MAX(fs->engine->memory.limit / MEMORY_FOR_A_FLIGHT, FEWEST_IN_THE_AIR);
    for (const struct flight *at = LIST_FIRST(&fs->flights); at && room; at = LIST_NEXT(at, link))
        room -= !at->is_grounded && are_rivals(at, flight);
    return room > 0;
}

/* Lets go the user's oldest grounded flight of either kind that has room, if there is one. */
static struct flight *clear_next(struct fs *fs, uid_t user)
{
    struct flight *oldest[2] = {0}, *next = NULL;
    pthread_mutex_lock(&fs->lock);
    for (struct flight *at = LIST_FIRST(&fs->flights); at; at = LIST_NEXT(at, link))
        if (at->is_grounded && at->job.user == user)
            oldest[!at->job.deadline] = at;
    for (size_t kind = 0; !next && kind < COUNT_OF(oldest); kind++)
        next = oldest[kind] && has_room(oldest[kind]) ? oldest[kind] : NULL;
    if (next)
        next->is_grounded = false;
    pthread_mutex_unlock(&fs->lock);
    return next;
}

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
    audit_reads_release(outcome->reads);
    view_release(flight->view);
    free(flight);
}

static void take_off(struct fs *fs, uid_t user)
{
    for (struct flight *flight; (flight = clear_next(fs, user));) {
        struct outcome failure = {0};
        if (fs_start_task(fs, &flight->job, fly, flight, &failure.err))
            land(flight, &failure);
    }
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
        outcome.reads = outcome.sized ? view_reads(flight->view, &flight->job) : NULL;
        break;
    case GOAL_READS:
        outcome.reads = view_reads(flight->view, &flight->job);
        break;
    case GOAL_RESULT:
        compute(flight, &outcome);
        break;
    case GOAL_STREAM:
        outcome.err.code = stream_open(flight->view, &flight->job, &stream, &outcome.err);
        outcome.stream = outcome.err.code ? NULL : stream;
        break;
    }
    uid_t user = flight->job.user;
    land(flight, &outcome);
    take_off(fs, user);
    fs_end_task(fs);
}

/* Nobody waits for room that another user has used up. */
static struct flight *find(struct fs *fs, enum goal goal, const struct view *view, uid_t user)
{
    if (goal == GOAL_STREAM)
        return NULL;
    for (struct flight *flight = LIST_FIRST(&fs->flights); flight; flight = LIST_NEXT(flight, link))
        if (flight->goal == goal && !flight->job.cancelled &&
            (!flight->is_grounded || flight->job.user == user) &&
            digest_equal(&view_identity(flight->view)->key, &view_identity(view)->key))
            return flight;
    return NULL;
}

static struct flight *add(struct fs *fs, enum goal goal, struct view *view, uid_t user)
{
    struct flight *flight = malloc(sizeof *flight);
    if (!flight)
        return NULL;
    *flight = (struct flight){.fs = fs, .goal = goal, .view = view_hold(view), .is_grounded = true};
    engine_job(fs->engine, user, &flight->job);
    LIST_INSERT_HEAD(&fs->flights, flight, link);
    return flight;
}

void flights_join(struct fs *fs, enum goal goal, struct view *view, struct passenger *passenger)
{
    uid_t user = fuse_req_ctx(passenger->waiter.req)->uid;
    pthread_mutex_lock(&fs->lock);
    struct flight *flight = find(fs, goal, view, user);
    if (!flight)
        flight = add(fs, goal, view, user);
    if (flight) {
        if (passenger->waiter.deadline)
            job_hurry(&flight->job, passenger->waiter.deadline);
        passenger->waiter.awaited = flight;
        waits_add(fs->waits, &passenger->waiter);
    }
    pthread_mutex_unlock(&fs->lock);

    if (flight) {
        take_off(fs, user);
    } else {
        struct outcome failure = {0};
        (void)fail_memory(&failure.err);
        passenger->arrive(passenger, &failure);
    }
}

void flights_cancel_empty(struct fs *fs)
{
    pthread_mutex_lock(&fs->lock);
    for (struct flight *flight = LIST_FIRST(&fs->flights), *next; flight; flight = next) {
        next = LIST_NEXT(flight, link);
        bool is_empty = !waits_has(fs->waits, flight);
        if (fs->closing || is_empty)
            flight->job.cancelled = true;
        if (is_empty && flight->is_grounded) {
            LIST_REMOVE(flight, link);
            view_release(flight->view);
            free(flight);
        }
    }
    pthread_mutex_unlock(&fs->lock);
}

void flights_stop(struct fs *fs)
{
    pthread_mutex_lock(&fs->lock);
    fs->closing = true;
    pthread_mutex_unlock(&fs->lock);
    flights_cancel_empty(fs);
}
