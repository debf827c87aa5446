/* A reader who is in use is renewed before it expires, so only a user's first request after a pause
 * meets the directory. A request that cannot be put off gives it a moment, once: the kernel has no
 * answer for "ask again" that would not fail an exclusive create. */
#include "fs/directory.h"

#include <stdlib.h>

#include "base/util.h"

enum { MOST_LOOKUPS = 1024 };
#define PROMPTLY (200 * MILLISECOND)
#define RENEWAL (20 * SECOND)       /* before a reader expires */
#define MARGIN (2 * SECOND)         /* a reader must last so long for a call to go ahead */
#define FAILURE_LIFE (1 * SECOND)   /* for so long, a failure is the answer */
#define SLOWNESS_LIFE (60 * SECOND) /* for so long, nothing waits for a uid that was slow */
#define NAMES_INTERVAL (30 * SECOND)

/* The latest look-up of a uid. Its waiters await its address. */
struct user_lookup {
    struct fs *fs;
    uid_t uid;
    bool is_running; /* the database is being asked */
    bool was_slow;
    unsigned users; /* threads that need it to stay */
    int64_t began, ended;
    struct error outcome;
    LIST_ENTRY(user_lookup) link;
    struct multimap_link by_user;
};

struct directory {
    struct ticker refresher;
    atomic_bool stopped;
    pthread_mutex_t lock; /* guards all below; taken before the locks of all other parts */
    pthread_cond_t news;
    LIST_HEAD(, user_lookup) lookups;
    struct multimap by_user;
    unsigned running;
};

static bool has_just_failed(const struct user_lookup *lookup)
{
    return !lookup->is_running && lookup->outcome.code &&
           clock_now() < lookup->ended + FAILURE_LIFE;
}

static bool is_worth_keeping(const struct user_lookup *lookup)
{
    return lookup->users || has_just_failed(lookup) ||
           (lookup->was_slow && clock_now() < lookup->ended + SLOWNESS_LIFE);
}

/* Says whether it did. The lock is held. */
static bool drop_if_spent(struct user_lookup *lookup)
{
    if (is_worth_keeping(lookup))
        return false;
    LIST_REMOVE(lookup, link);
    multimap_remove(&lookup->fs->directory->by_user, &lookup->by_user);
    free(lookup);
    return true;
}

/* Called with the lock held, and lets go of it meanwhile. */
static void resume_delays(struct user_lookup *lookup)
{
    struct fs *fs = lookup->fs;
    struct waiter *waiter;
    while (!lookup->is_running && (waiter = waits_take(fs->waits, lookup))) {
        pthread_mutex_unlock(&fs->directory->lock);
        delay_end(waiter, 0);
        pthread_mutex_lock(&fs->directory->lock);
    }
}

/* A reader that was made while the policy changed is not kept, so it is made again. */
static int ask_database(struct site *site, uid_t uid, struct error *err)
{
    for (;;) {
        struct reader *reader;
        int64_t life, began = clock_now();
        int code = site_reader_afresh(site, uid, &reader, err);
        if (code)
            return code;
        reader_release(reader);
        code = site_reader_at_once(site, uid, began, &reader, &life, err);
        bool is_kept = reader != NULL;
        reader_release(reader);
        if (code || is_kept)
            return code;
    }
}

static void *run_lookup(void *argument)
{
    struct user_lookup *lookup = argument;
    struct fs *fs = lookup->fs;
    struct error outcome = {0};
    outcome.code = ask_database(fs->engine->site, lookup->uid, &outcome);
    if (outcome.code)
        fuse_log(FUSE_LOG_ERR, "cridfs: uid %u is refused: %s\n", lookup->uid, outcome.message);
    pthread_mutex_lock(&fs->directory->lock);
    lookup->outcome = outcome;
    lookup->ended = clock_now();
    lookup->was_slow = lookup->ended - lookup->began > PROMPTLY;
    lookup->is_running = false;
    fs->directory->running--;
    pthread_cond_broadcast(&fs->directory->news);
    resume_delays(lookup);
    lookup->users--;
    drop_if_spent(lookup);
    pthread_mutex_unlock(&fs->directory->lock);
    fs_end_task(fs);
    return NULL;
}

/* Finds or makes the uid's. The lock is held. */
static int find_lookup(struct fs *fs, uid_t uid, struct user_lookup **found, struct error *err)
{
    struct multimap_link *link = multimap_first(&fs->directory->by_user, uid);
    *found = link ? CONTAINER_OF(link, struct user_lookup, by_user) : NULL;
    if (*found && !drop_if_spent(*found))
        return 0;
    if (fs->directory->running >= MOST_LOOKUPS)
        return fail(err, EIO, "%d users are waiting for the user database already", MOST_LOOKUPS);
    if (!(*found = malloc(sizeof **found)))
        return fail_memory(err);
    **found = (struct user_lookup){.fs = fs, .uid = uid};
    LIST_INSERT_HEAD(&fs->directory->lookups, *found, link);
    multimap_add(&fs->directory->by_user, &(*found)->by_user, uid);
    return 0;
}

/* Gives the uid's look-up, under way, or the failure of the last one. The lock is held. */
static int start_lookup(struct fs *fs, uid_t uid, struct user_lookup **started, struct error *err)
{
    if (fs->directory->stopped)
        return fail(err, ECANCELED, "the mount is closing");
    int code = find_lookup(fs, uid, started, err);
    if (code || (*started)->is_running)
        return code;
    struct user_lookup *lookup = *started;
    if (has_just_failed(lookup))
        return (*err = lookup->outcome).code;
    pthread_t thread;
    if (thread_start(&thread, run_lookup, lookup, err))
        return err->code = EIO;
    pthread_detach(thread);
    fs_add_task(fs); /* The thread ends it only after it has had the lock. */
    lookup->is_running = true;
    fs->directory->running++;
    lookup->began = clock_now();
    lookup->users++;
    return 0;
}

/* `*reader` is NULL if it must be looked up first. */
static int known_reader(struct fs *fs, uid_t uid, int64_t asked_at, struct reader **reader,
                        int64_t *life, struct error *err)
{
    int code = site_reader_at_once(fs->engine->site, uid, asked_at, reader, life, err);
    if (!code && *reader && *life < RENEWAL) {
        struct user_lookup *lookup;
        struct error ignored; /* Until it expires, the reader keeps what they had. */
        pthread_mutex_lock(&fs->directory->lock);
        start_lookup(fs, uid, &lookup, &ignored);
        pthread_mutex_unlock(&fs->directory->lock);
    }
    return code;
}

static int wait_briefly(struct fs *fs, uid_t uid, struct error *err)
{
    struct directory *directory = fs->directory;
    struct user_lookup *lookup;
    pthread_mutex_lock(&directory->lock);
    int code = start_lookup(fs, uid, &lookup, err);
    if (!code) {
        struct timespec until = timespec_of(lookup->began + (lookup->was_slow ? 0 : PROMPTLY));
        lookup->users++;
        while (lookup->is_running && pthread_cond_clockwait(&directory->news, &directory->lock,
                                                            CLOCK_MONOTONIC, &until) == 0)
            continue;
        lookup->users--;
        code = lookup->is_running
                   ? fail(err, EAGAIN, "your authorisations are still being looked up; try again")
                   : (*err = lookup->outcome).code;
        drop_if_spent(lookup);
    }
    pthread_mutex_unlock(&directory->lock);
    return code;
}

int directory_reader(struct fs *fs, uid_t uid, struct reader **reader, struct error *err)
{
    int64_t life, asked_at = clock_now();
    int code = known_reader(fs, uid, asked_at, reader, &life, err);
    while (!code && !*reader && !(code = wait_briefly(fs, uid, err)))
        code = known_reader(fs, uid, asked_at, reader, &life, err);
    return code;
}

void directory_await(struct fs *fs, const struct call *call, struct node *node,
                     call_handler *resume)
{
    uid_t uid = node_is_folder(node) ? fuse_req_ctx(call->req)->uid : node->is.uid;
    struct reader *reader;
    struct user_lookup *lookup;
    struct error ignored; /* The call meets it again, and reports it. */
    int64_t life;
    bool waits =
        !known_reader(fs, uid, clock_now(), &reader, &life, &ignored) && (!reader || life < MARGIN);
    reader_release(reader);
    if (waits) {
        pthread_mutex_lock(&fs->directory->lock);
        waits =
            !start_lookup(fs, uid, &lookup, &ignored) && delay_add(fs, call, node, lookup, resume);
        pthread_mutex_unlock(&fs->directory->lock);
    }
    if (!waits)
        resume(fs, call, node);
}

void directory_forget_failures(struct fs *fs)
{
    pthread_mutex_lock(&fs->directory->lock);
    for (struct user_lookup *at = LIST_FIRST(&fs->directory->lookups); at; at = LIST_NEXT(at, link))
        at->outcome.code = 0;
    pthread_mutex_unlock(&fs->directory->lock);
}

static void refresh(void *argument)
{
    struct fs *fs = argument;
    pthread_mutex_lock(&fs->directory->lock);
    for (struct user_lookup *at = LIST_FIRST(&fs->directory->lookups), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        drop_if_spent(at);
    }
    pthread_mutex_unlock(&fs->directory->lock);
    site_refresh_names(fs->engine->site, &fs->directory->stopped);
}

int directory_open(struct fs *fs, struct error *err)
{
    if (!(fs->directory = malloc(sizeof *fs->directory)))
        return fail_memory(err);
    *fs->directory = (struct directory){
        .refresher = {.interval = NAMES_INTERVAL, .tick = refresh, .argument = fs},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .news = PTHREAD_COND_INITIALIZER};
    return ticker_start(&fs->directory->refresher, err);
}

void directory_stop(struct fs *fs)
{
    struct directory *directory = fs->directory;
    if (!directory)
        return;
    pthread_mutex_lock(&directory->lock);
    directory->stopped = true;
    for (struct user_lookup *at = LIST_FIRST(&directory->lookups); at; at = LIST_NEXT(at, link))
        for (struct waiter *waiter; (waiter = waits_take(fs->waits, at));)
            delay_end(waiter, ECANCELED);
    pthread_mutex_unlock(&directory->lock);
}

void directory_close(struct fs *fs)
{
    if (!fs->directory)
        return;
    ticker_stop(&fs->directory->refresher);
    for (struct user_lookup *lookup = LIST_FIRST(&fs->directory->lookups), *next; lookup;
         lookup = next) {
        next = LIST_NEXT(lookup, link);
        free(lookup);
    }
    multimap_free(&fs->directory->by_user);
    free(fs->directory);
}
