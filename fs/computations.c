/* A computation is listed, and may be joined, from its start until its outcome is known.
 *
 * One that has taken off holds a thread and a block or so, even while it waits for a core. So only
 * so many are in the air at once, beside a few for each user, and the rest wait on the ground,
 * where they hold next to nothing. Those with a deadline are counted apart, and so never wait
 * behind the others. */
#include "fs/computations.h"

#include <stdlib.h>

#include "base/util.h"

enum { FEWEST_IN_THE_AIR = 16, OWN_IN_THE_AIR = 4, MEMORY_FOR_A_COMPUTATION = 2 << 20 };

struct computation {
    struct fs *fs;
    enum goal goal;
    struct view *view;
    struct job job;
    bool is_grounded;
    LIST_ENTRY(computation) link;
};

static void fly(void *argument);

/* A user who has to wait has some in the air, and the end of each lets the next go. */
static bool has_room(const struct computation *computation)
{
    const struct fs *fs = computation->fs;
    uint64_t room = MAX(fs->engine->memory.limit / MEMORY_FOR_A_COMPUTATION, FEWEST_IN_THE_AIR);
    uint64_t all = 0, own = 0;
    for (const struct computation *at = LIST_FIRST(&fs->computations); at;
         at = LIST_NEXT(at, link)) {
        bool is_rival = !at->is_grounded && !at->job.deadline == !computation->job.deadline;
        all += is_rival;
        own += is_rival && at->job.user == computation->job.user;
    }
    return own < OWN_IN_THE_AIR || all < room;
}

/* Lets go the user's oldest grounded computation of either kind that has room, if there is one. */
static struct computation *clear_next(struct fs *fs, uid_t user)
{
    struct computation *oldest[2] = {0}, *next = NULL;
    pthread_mutex_lock(&fs->lock);
    for (struct computation *at = LIST_FIRST(&fs->computations); at; at = LIST_NEXT(at, link))
        if (at->is_grounded && at->job.user == user)
            oldest[!at->job.deadline] = at;
    for (size_t kind = 0; !next && kind < COUNT_OF(oldest); kind++)
        next = oldest[kind] && has_room(oldest[kind]) ? oldest[kind] : NULL;
    if (next)
        next->is_grounded = false;
    pthread_mutex_unlock(&fs->lock);
    return next;
}

static void compute(struct computation *computation, struct arrival *outcome)
{
    struct fs *fs = computation->fs;
    /* An earlier computation may have finished since the subscriber looked. */
    outcome->result = cache_get(fs->cache, &view_identity(computation->view)->key);
    if (outcome->result)
        return;
    struct result *result;
    outcome->err.code = view_compute(computation->view, &computation->job, &result, &outcome->err);
    if (outcome->err.code)
        return;
    fs->metrics.computed++;
    outcome->computed = true;
    cache_put(fs->cache, result);
    outcome->result = result;
}

static void finish(struct computation *computation, struct arrival *outcome)
{
    struct fs *fs = computation->fs;
    pthread_mutex_lock(&fs->lock);
    LIST_REMOVE(computation, link);
    pthread_mutex_unlock(&fs->lock);

    for (struct waiter *waiter; (waiter = waits_take(fs->waits, computation));) {
        struct subscriber *subscriber = CONTAINER_OF(waiter, struct subscriber, waiter);
        subscriber->arrive(subscriber, outcome);
    }
    result_release(outcome->result);
    stream_close(outcome->stream);
    audit_reads_release(outcome->reads);
    view_release(computation->view);
    free(computation);
}

static void take_off(struct fs *fs, uid_t user)
{
    for (struct computation *computation; (computation = clear_next(fs, user));) {
        struct arrival failure = {0};
        if (fs_start_task(fs, &computation->job, fly, computation, &failure.err))
            finish(computation, &failure);
    }
}

static void fly(void *argument)
{
    struct computation *computation = argument;
    struct fs *fs = computation->fs;
    struct arrival outcome = {0};
    struct stream *stream = NULL;
    switch (computation->goal) {
    case GOAL_KNOWN_SIZE:
        outcome.sized = view_known_size(computation->view, &computation->job, &outcome.size);
        outcome.reads = outcome.sized ? view_reads(computation->view, &computation->job) : NULL;
        break;
    case GOAL_READS:
        outcome.reads = view_reads(computation->view, &computation->job);
        break;
    case GOAL_RESULT:
        compute(computation, &outcome);
        break;
    case GOAL_STREAM:
        outcome.err.code = stream_open(computation->view, &computation->job, &stream, &outcome.err);
        outcome.stream = outcome.err.code ? NULL : stream;
        break;
    }
    uid_t user = computation->job.user;
    finish(computation, &outcome);
    take_off(fs, user);
    fs_end_task(fs);
}

/* Nobody waits for room that another user has used up. */
static struct computation *find(struct fs *fs, enum goal goal, const struct view *view, uid_t user)
{
    if (goal == GOAL_STREAM)
        return NULL;
    for (struct computation *computation = LIST_FIRST(&fs->computations); computation;
         computation = LIST_NEXT(computation, link))
        if (computation->goal == goal && !computation->job.cancelled &&
            (!computation->is_grounded || computation->job.user == user) &&
            digest_equal(&view_identity(computation->view)->key, &view_identity(view)->key))
            return computation;
    return NULL;
}

static struct computation *add(struct fs *fs, enum goal goal, struct view *view, uid_t user)
{
    struct computation *computation = malloc(sizeof *computation);
    if (!computation)
        return NULL;
    *computation =
        (struct computation){.fs = fs, .goal = goal, .view = view_hold(view), .is_grounded = true};
    engine_job(fs->engine, user, &computation->job);
    LIST_INSERT_HEAD(&fs->computations, computation, link);
    return computation;
}

void computations_join(struct fs *fs, enum goal goal, struct view *view,
                       struct subscriber *subscriber)
{
    uid_t user = fuse_req_ctx(subscriber->waiter.req)->uid;
    pthread_mutex_lock(&fs->lock);
    struct computation *computation = find(fs, goal, view, user);
    if (!computation)
        computation = add(fs, goal, view, user);
    if (computation) {
        if (subscriber->waiter.deadline)
            job_hurry(&computation->job, subscriber->waiter.deadline);
        subscriber->waiter.awaited = computation;
        waits_add(fs->waits, &subscriber->waiter);
    }
    pthread_mutex_unlock(&fs->lock);

    if (computation) {
        take_off(fs, user);
    } else {
        struct arrival failure = {0};
        (void)fail_memory(&failure.err);
        subscriber->arrive(subscriber, &failure);
    }
}

void computations_cancel_empty(struct fs *fs)
{
    pthread_mutex_lock(&fs->lock);
    for (struct computation *computation = LIST_FIRST(&fs->computations), *next; computation;
         computation = next) {
        next = LIST_NEXT(computation, link);
        bool is_empty = !waits_has(fs->waits, computation);
        if (fs->closing || is_empty)
            computation->job.cancelled = true;
        if (is_empty && computation->is_grounded) {
            LIST_REMOVE(computation, link);
            view_release(computation->view);
            free(computation);
        }
    }
    pthread_mutex_unlock(&fs->lock);
}

void computations_stop(struct fs *fs)
{
    pthread_mutex_lock(&fs->lock);
    fs->closing = true;
    pthread_mutex_unlock(&fs->lock);
    computations_cancel_empty(fs);
}
