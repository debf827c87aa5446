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
    bool is_grounded, has_deadline; /* which line it stands in */
    SLIST_HEAD(, activation) activations;
    LIST_ENTRY(computation) link;
    struct multimap_link by_address, by_key, in_line;
};

static void fly(void *argument);

static uint64_t line_of(uid_t user, bool has_deadline)
{
    return (uint64_t)user << 1 | has_deadline;
}

static void enter_line(struct computation *computation, bool is_grounded)
{
    struct computations *all = &computation->fs->computations;
    computation->is_grounded = is_grounded;
    computation->has_deadline = computation->job.deadline != 0;
    multimap_add(is_grounded ? &all->grounded : &all->in_the_air, &computation->in_line,
                 line_of(computation->job.user, computation->has_deadline));
    all->count_in_the_air[computation->has_deadline] += !is_grounded;
}

static void leave_line(struct computation *computation)
{
    struct computations *all = &computation->fs->computations;
    multimap_remove(computation->is_grounded ? &all->grounded : &all->in_the_air,
                    &computation->in_line);
    all->count_in_the_air[computation->has_deadline] -= !computation->is_grounded;
}

/* After it may have gained or lost its deadline. */
static void review_line(struct computation *computation)
{
    if (computation->has_deadline == (computation->job.deadline != 0))
        return;
    leave_line(computation);
    enter_line(computation, computation->is_grounded);
}

static uint64_t short_key(const struct view *view)
{
    uint64_t key;
    memcpy(&key, &view_identity(view)->key, sizeof key);
    return key;
}

static void list(struct computation *computation)
{
    struct computations *all = &computation->fs->computations;
    LIST_INSERT_HEAD(&all->all, computation, link);
    multimap_add(&all->by_address, &computation->by_address, (uintptr_t)computation);
    if (computation->goal != GOAL_STREAM)
        multimap_add(&all->by_key, &computation->by_key, short_key(computation->view));
    enter_line(computation, true);
}

static void unlist(struct computation *computation)
{
    struct computations *all = &computation->fs->computations;
    LIST_REMOVE(computation, link);
    multimap_remove(&all->by_address, &computation->by_address);
    if (computation->goal != GOAL_STREAM)
        multimap_remove(&all->by_key, &computation->by_key);
    leave_line(computation);
}

/* A user who has to wait has some in the air, and the end of each lets the next go. */
static bool has_room(struct fs *fs, uid_t user, bool has_deadline)
{
    uint64_t room = MAX(fs->engine->memory.limit / MEMORY_FOR_A_COMPUTATION, FEWEST_IN_THE_AIR);
    if (fs->computations.count_in_the_air[has_deadline] < room)
        return true;
    unsigned own = 0;
    MULTIMAP_EACH (link, &fs->computations.in_the_air, line_of(user, has_deadline))
        if (++own == OWN_IN_THE_AIR)
            return false;
    return true;
}

static struct computation *clear_oldest(struct fs *fs, uid_t user, bool has_deadline)
{
    struct multimap_link *link =
        multimap_first(&fs->computations.grounded, line_of(user, has_deadline));
    if (!link || !has_room(fs, user, has_deadline))
        return NULL;
    struct computation *computation = CONTAINER_OF(link, struct computation, in_line);
    leave_line(computation);
    enter_line(computation, false);
    return computation;
}

/* Lets go the user's oldest grounded computation of either kind that has room, if there is one. */
static struct computation *clear_next(struct fs *fs, uid_t user)
{
    pthread_mutex_lock(&fs->lock);
    struct computation *next = clear_oldest(fs, user, true);
    next = next ? next : clear_oldest(fs, user, false);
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
    unlist(computation);
    for (struct activation *at = SLIST_FIRST(&computation->activations); at;
         at = SLIST_NEXT(at, link))
        at->computation = NULL;
    pthread_mutex_unlock(&fs->lock);
    for (struct activation *at = SLIST_FIRST(&computation->activations), *next; at; at = next) {
        next = SLIST_NEXT(at, link);
        at->arrive(at, outcome->result);
    }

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
    MULTIMAP_EACH (link, &fs->computations.by_key, short_key(view)) {
        struct computation *computation = CONTAINER_OF(link, struct computation, by_key);
        if (computation->goal == goal && !computation->job.cancelled &&
            (!computation->is_grounded || computation->job.user == user) &&
            digest_equal(&view_identity(computation->view)->key, &view_identity(view)->key))
            return computation;
    }
    return NULL;
}

/* The lock is held. NULL if memory is out. */
static struct computation *find_or_add(struct fs *fs, enum goal goal, struct view *view, uid_t user,
                                       int64_t deadline)
{
    struct computation *computation = find(fs, goal, view, user);
    if (!computation && (computation = malloc(sizeof *computation))) {
        *computation = (struct computation){.fs = fs, .goal = goal, .view = view_hold(view)};
        engine_job(fs->engine, user, &computation->job);
        list(computation);
    }
    if (computation) {
        job_hurry(&computation->job, deadline);
        review_line(computation);
    }
    return computation;
}

void computations_join(struct fs *fs, enum goal goal, struct view *view,
                       struct subscriber *subscriber)
{
    uid_t user = fuse_req_ctx(subscriber->waiter.req)->uid;
    pthread_mutex_lock(&fs->lock);
    struct computation *computation =
        find_or_add(fs, goal, view, user, subscriber->waiter.deadline);
    if (computation) {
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

void computations_activate(struct fs *fs, struct view *view, int64_t deadline,
                           struct activation *activation)
{
    const uid_t user = view_reader(view)->uid;
    struct result *cached = cache_get(fs->cache, &view_identity(view)->key);
    pthread_mutex_lock(&fs->lock);
    struct computation *computation = activation->computation =
        cached ? NULL : find_or_add(fs, GOAL_RESULT, view, user, deadline);
    if (computation)
        SLIST_INSERT_HEAD(&computation->activations, activation, link);
    pthread_mutex_unlock(&fs->lock);
    if (computation)
        take_off(fs, user);
    else
        activation->arrive(activation, cached);
    result_release(cached);
}

void computations_relax(struct fs *fs, const struct activation *activation)
{
    pthread_mutex_lock(&fs->lock);
    struct computation *computation = activation->computation;
    if (computation && !waits_has(fs->waits, computation)) {
        job_relax(&computation->job);
        review_line(computation);
    }
    pthread_mutex_unlock(&fs->lock);
}

/* The lock is held. */
static void cancel_if_unwanted(struct computation *computation)
{
    if (!SLIST_EMPTY(&computation->activations) || waits_has(computation->fs->waits, computation))
        return;
    computation->job.cancelled = true;
    if (computation->is_grounded) {
        unlist(computation);
        view_release(computation->view);
        free(computation);
    }
}

/* The computation may have finished meanwhile. */
void computations_leave(struct fs *fs, const struct subscriber *subscriber)
{
    pthread_mutex_lock(&fs->lock);
    struct multimap_link *link =
        multimap_first(&fs->computations.by_address, (uintptr_t)subscriber->waiter.awaited);
    if (link)
        cancel_if_unwanted(CONTAINER_OF(link, struct computation, by_address));
    pthread_mutex_unlock(&fs->lock);
}

void computations_stop(struct fs *fs)
{
    pthread_mutex_lock(&fs->lock);
    fs->closing = true;
    for (struct computation *at = LIST_FIRST(&fs->computations.all), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        at->job.cancelled = true;
        cancel_if_unwanted(at);
    }
    pthread_mutex_unlock(&fs->lock);
}

void computations_close(struct fs *fs)
{
    multimap_free(&fs->computations.by_address);
    multimap_free(&fs->computations.by_key);
    multimap_free(&fs->computations.grounded);
    multimap_free(&fs->computations.in_the_air);
}
