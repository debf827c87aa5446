/* One thread releases the activations. They fall on multiples of the period, so users who see the
 * same share one computation.
 *
 * One that is late goes on to its end, but with no deadline any more, and releases that come
 * meanwhile are missed. So a view that cannot keep up still gets made, and starves nobody. */
#include "fs/periodic.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/util.h"
#include "fs/computations.h"

/* "Lately" is the longer of these. */
#define LATELY (300 * SECOND)
enum { LATELY_PERIODS = 10 };
/* For one user and view, as with several formats. */
enum { MOST_NAMES = 4 };

struct subscription {
    struct activation activation;
    struct fs *fs;
    struct node_name name;
    const char *path; /* of the named view */

    /* The lock guards the rest. Only the thread takes one out. */
    int64_t period, last_read, release;
    int64_t deadline;          /* of the activation under way; or 0 */
    bool is_late;              /* that has passed */
    struct view_identity kept; /* of the last result */
    struct multimap_link by_view;
    struct timer turn; /* set from its first read until it ends */
    char strings[];
};

struct periodic {
    pthread_t thread;
    pthread_mutex_t lock; /* guards all below; never held with another */
    pthread_cond_t news;
    struct multimap by_view; /* and by user */
    struct timers turns;
    bool is_stopped;
};

static int64_t next_release(int64_t period, int64_t now)
{
    return (now / period + 1) * period;
}

/* If a source has moved on, nobody can ask for the result before it any more. */
static void arrive(struct activation *activation, const struct result *result)
{
    struct subscription *subscription = CONTAINER_OF(activation, struct subscription, activation);
    struct fs *fs = subscription->fs;
    pthread_mutex_lock(&fs->periodic->lock);
    const struct view_identity old = subscription->kept;
    if (result)
        subscription->kept = *result_identity(result);
    const bool is_met = result && clock_now() <= subscription->deadline;
    subscription->deadline = 0;
    pthread_mutex_unlock(&fs->periodic->lock);

    fs->metrics.activations++;
    fs->metrics.activations_missed += !is_met;
    if (result && result_identity(result)->modified > old.modified)
        cache_drop(fs->cache, &old.key);
}

static void count_missed(struct fs *fs, int64_t count)
{
    fs->metrics.activations += (uint64_t)count;
    fs->metrics.activations_missed += (uint64_t)count;
}

/* The lock is not held. False if the name is no longer one to keep ahead. */
static bool activate(struct subscription *subscription, int64_t release)
{
    struct fs *fs = subscription->fs;
    struct view *view;
    struct error ignored; /* a read meets the same fault, and tells of it */
    const int code = fs_find_view(fs, &subscription->name, &view, &ignored);
    if (code) {
        const bool is_gone = code == ENOENT || code == EACCES;
        count_missed(fs, !is_gone);
        return !is_gone;
    }
    const int64_t period = view_period(view), allowed = view_deadline(view);
    const int64_t deadline = release + (allowed ? allowed : period);
    if (period) {
        pthread_mutex_lock(&fs->periodic->lock);
        subscription->period = period;
        subscription->deadline = deadline;
        subscription->is_late = false;
        pthread_mutex_unlock(&fs->periodic->lock);
        computations_activate(fs, view, deadline, &subscription->activation);
    }
    view_release(view);
    return period != 0;
}

/* Called with the lock held, and lets go of it meanwhile. False if the subscription has ended. */
static bool attend(struct periodic *periodic, struct subscription *subscription)
{
    const int64_t now = clock_now(), period = subscription->period;
    /* Again at each release, since a reader who waited for it may have left. */
    if (subscription->deadline && now > subscription->deadline &&
        (!subscription->is_late || now >= subscription->release)) {
        subscription->is_late = true;
        pthread_mutex_unlock(&periodic->lock);
        computations_relax(subscription->fs, &subscription->activation);
        pthread_mutex_lock(&periodic->lock);
    }
    if (now < subscription->release)
        return true;

    const int64_t passed = (now - subscription->release) / period;
    const int64_t release = subscription->release + passed * period;
    subscription->release = release + period;
    count_missed(subscription->fs, passed + (subscription->deadline != 0));
    if (subscription->deadline)
        return true;
    if (now - subscription->last_read > MAX(LATELY, LATELY_PERIODS * period))
        return false;
    pthread_mutex_unlock(&periodic->lock);
    const bool goes_on = activate(subscription, release);
    pthread_mutex_lock(&periodic->lock);
    return goes_on;
}

/* For its next release, or just after its deadline. */
static void set_turn(struct periodic *periodic, struct subscription *subscription)
{
    int64_t due = subscription->release;
    if (subscription->deadline && !subscription->is_late)
        due = MIN(due, subscription->deadline + 1);
    timer_set(&periodic->turns, &subscription->turn, due);
}

static void unsubscribe(struct periodic *periodic, struct subscription *subscription)
{
    timer_unset(&periodic->turns, &subscription->turn);
    multimap_remove(&periodic->by_view, &subscription->by_view);
    free(subscription);
}

static struct subscription *earliest(const struct periodic *periodic)
{
    struct timer *turn = periodic->turns.earliest;
    return turn ? CONTAINER_OF(turn, struct subscription, turn) : NULL;
}

static void *release_activations(void *argument)
{
    struct periodic *periodic = argument;
    pthread_mutex_lock(&periodic->lock);
    while (!periodic->is_stopped) {
        struct subscription *next = earliest(periodic);
        if (!next) {
            pthread_cond_wait(&periodic->news, &periodic->lock);
        } else if (next->turn.due > clock_now()) {
            const struct timespec until = timespec_of(next->turn.due);
            pthread_cond_clockwait(&periodic->news, &periodic->lock, CLOCK_MONOTONIC, &until);
        } else if (attend(periodic, next)) {
            set_turn(periodic, next);
        } else {
            unsubscribe(periodic, next);
        }
    }
    pthread_mutex_unlock(&periodic->lock);
    return NULL;
}

static uint64_t key_of(uid_t uid, const char *path)
{
    return XXH3_64bits_withSeed(path, strlen(path), uid);
}

/* NULL if memory is out. */
static struct subscription *subscribe(struct fs *fs, const struct node_name *name, const char *path)
{
    struct subscription *subscription =
        malloc(sizeof *subscription + strlen(name->folder) + strlen(name->name) + strlen(path) + 3);
    if (!subscription)
        return NULL;
    *subscription = (struct subscription){{.arrive = arrive}, fs, .name = *name};
    char *file = stpcpy(subscription->strings, name->folder) + 1;
    char *own_path = stpcpy(file, name->name) + 1;
    stpcpy(own_path, path);
    subscription->name.folder = subscription->strings;
    subscription->name.name = file;
    subscription->path = own_path;
    multimap_add(&fs->periodic->by_view, &subscription->by_view, key_of(name->uid, path));
    return subscription;
}

static struct subscription *find_or_subscribe(struct fs *fs, const struct node_name *name,
                                              const char *path)
{
    unsigned names = 0;
    MULTIMAP_EACH (link, &fs->periodic->by_view, key_of(name->uid, path)) {
        struct subscription *at = CONTAINER_OF(link, struct subscription, by_view);
        if (at->name.uid != name->uid || strcmp(at->path, path) != 0)
            continue;
        if (strcmp(at->name.name, name->name) == 0)
            return at;
        names++;
    }
    return names < MOST_NAMES ? subscribe(fs, name, path) : NULL;
}

void periodic_note_read(struct fs *fs, const struct node_name *name, const struct view *view)
{
    const int64_t period = view_period(view);
    if (!period)
        return;
    pthread_mutex_lock(&fs->periodic->lock);
    struct subscription *subscription = find_or_subscribe(fs, name, view_path(view));
    if (subscription) {
        subscription->last_read = clock_now();
        if (subscription->period != period) {
            subscription->period = period;
            subscription->release = next_release(period, subscription->last_read);
            set_turn(fs->periodic, subscription);
            pthread_cond_signal(&fs->periodic->news);
        }
    }
    pthread_mutex_unlock(&fs->periodic->lock);
}

int periodic_open(struct fs *fs, struct error *err)
{
    struct periodic *periodic = malloc(sizeof *periodic);
    if (!periodic)
        return fail_memory(err);
    *periodic =
        (struct periodic){.lock = PTHREAD_MUTEX_INITIALIZER, .news = PTHREAD_COND_INITIALIZER};
    const int code = thread_start(&periodic->thread, release_activations, periodic, err);
    if (code)
        free(periodic);
    else
        fs->periodic = periodic;
    return code;
}

void periodic_stop(struct fs *fs)
{
    if (!fs->periodic)
        return;
    pthread_mutex_lock(&fs->periodic->lock);
    fs->periodic->is_stopped = true;
    pthread_cond_signal(&fs->periodic->news);
    pthread_mutex_unlock(&fs->periodic->lock);
    pthread_join(fs->periodic->thread, NULL);
}

void periodic_close(struct fs *fs)
{
    if (!fs->periodic)
        return;
    for (struct subscription *next; (next = earliest(fs->periodic));)
        unsubscribe(fs->periodic, next);
    multimap_free(&fs->periodic->by_view);
    free(fs->periodic);
}
