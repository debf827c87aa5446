#include "engine/tails.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/util.h"
#include "policy/catalog.h"

enum { MOST_OPEN = 32, FIRST_BUCKETS = 4 };

struct tail_bucket {
    LIST_HEAD(, tail) by_path, by_inode;
};

static struct share *share_of(const struct tails *tails)
{
    return engine_share(tails->plan->engine, tails->plan->reader->uid);
}

static struct tail_bucket *bucket_of(const struct tails *tails, const void *key, size_t len)
{
    return &tails->buckets[XXH3_64bits(key, len) & (tails->bucket_count - 1)];
}

/* Those that are gone are kept apart, so that many hard links to a file make no search long. */
static struct tail_bucket *bucket_of_inode(const struct tails *tails, uint64_t inode, bool is_gone)
{
    return bucket_of(tails, (uint64_t[]){inode, is_gone}, 2 * sizeof inode);
}

static void add_to_buckets(struct tails *tails, struct tail *tail)
{
    struct tail_bucket *bucket = bucket_of_inode(tails, tail->entry.stamp.inode, tail->is_gone);
    LIST_INSERT_HEAD(&bucket->by_inode, tail, inode_link);
    if (tail->is_gone)
        return;
    bucket = bucket_of(tails, tail->entry.path, strlen(tail->entry.path));
    LIST_INSERT_HEAD(&bucket->by_path, tail, path_link);
}

static void remove_from_buckets(struct tail *tail)
{
    LIST_REMOVE(tail, inode_link);
    if (!tail->is_gone)
        LIST_REMOVE(tail, path_link);
}

static int make_room(struct tails *tails, struct error *err)
{
    if (tails->count < tails->bucket_count)
        return 0;
    size_t count = MAX(2 * tails->bucket_count, FIRST_BUCKETS);
    struct tail_bucket *buckets = calloc(count, sizeof *buckets);
    if (!buckets)
        return fail_memory(err);
    free(tails->buckets);
    tails->buckets = buckets;
    tails->bucket_count = count;
    for (struct tail *tail = LIST_FIRST(&tails->all); tail; tail = LIST_NEXT(tail, link))
        add_to_buckets(tails, tail);
    return 0;
}

struct tail *tails_at_path(const struct tails *tails, const char *path)
{
    struct tail *tail =
        tails->count ? LIST_FIRST(&bucket_of(tails, path, strlen(path))->by_path) : NULL;
    while (tail && strcmp(tail->entry.path, path) != 0)
        tail = LIST_NEXT(tail, path_link);
    return tail;
}

struct tail *tails_of_inode(const struct tails *tails, uint64_t inode, bool is_gone)
{
    struct tail *tail =
        tails->count ? LIST_FIRST(&bucket_of_inode(tails, inode, is_gone)->by_inode) : NULL;
    while (tail && (tail->entry.stamp.inode != inode || tail->is_gone != is_gone))
        tail = LIST_NEXT(tail, inode_link);
    return tail;
}

static void close_file(struct tails *tails, struct tail *tail)
{
    if (tail->fd >= 0) {
        close(tail->fd);
        LIST_REMOVE(tail, open_link);
        tails->open_files--;
        budget_give(&share_of(tails)->files, 1);
    }
    tail->fd = -1;
    growing_attach(tail->growing, &tail->entry, -1);
}

void tails_remove(struct tails *tails, struct tail *tail)
{
    remove_from_buckets(tail);
    LIST_REMOVE(tail, link);
    tails->count--;
    watcher_remove(tails->plan->engine->watcher, &tail->watch);
    close_file(tails, tail);
    growing_free(tail->growing);
    buf_free(&tail->told);
    arena_free(&tail->arena);
    reader_release(tail->reader);
    free(tail);
}

void tails_close(struct tails *tails)
{
    for (struct tail *tail = LIST_FIRST(&tails->all), *next; tail; tail = next) {
        next = LIST_NEXT(tail, link);
        tails_remove(tails, tail);
    }
    free(tails->buckets);
}

/* Gives the tail an entry of its own, under the latest policy. ENOENT if the file has just moved
 * again, which has rung the bell. */
static int take_entry(struct tails *tails, struct tail *tail, const struct table_entry *found,
                      struct error *err)
{
    struct reader *reader = tails->plan->latest;
    struct table_entry entry;
    struct arena arena = {0};
    int rc = catalog_table(reader, &tails->target->auths, found->path, &arena, &entry, err);
    if (!rc && entry.stamp.inode != found->stamp.inode)
        rc = ENOENT;
    arena_free(rc ? &arena : &tail->arena);
    if (rc)
        return rc;
    reader_release(tail->reader);
    tail->reader = reader_hold(reader);
    tail->arena = arena;
    tail->entry = entry;
    growing_attach(tail->growing, &tail->entry, tail->fd);
    return 0;
}

static int add_tail(struct tails *tails, const struct table_entry *found, struct tail **made,
                    struct error *err)
{
    struct tail *tail = calloc(1, sizeof *tail);
    if (!tail)
        return fail_memory(err);
    tail->fd = -1;
    tail->growing = growing_new(tails->plan->engine, tails->plan->reader->uid);
    int rc = tail->growing ? make_room(tails, err) : fail_memory(err);
    if (rc || (rc = take_entry(tails, tail, found, err))) {
        growing_free(tail->growing);
        free(tail);
        return rc;
    }
    LIST_INSERT_HEAD(&tails->all, tail, link);
    tails->count++;
    add_to_buckets(tails, *made = tail);
    return 0;
}

void tails_unname(struct tails *tails, struct tail *tail)
{
    remove_from_buckets(tail);
    tail->is_gone = true;
    add_to_buckets(tails, tail);
}

static int rename_tail(struct tails *tails, struct tail *tail, const struct table_entry *found,
                       struct error *err)
{
    remove_from_buckets(tail);
    int rc = take_entry(tails, tail, found, err);
    tail->is_gone = rc != 0;
    add_to_buckets(tails, tail);
    return rc;
}

int tails_name(struct tails *tails, const struct table_entry *found, struct error *err)
{
    struct tail *tail = tails_at_path(tails, found->path);
    int rc = 0;
    if (!tail && !(tail = tails_of_inode(tails, found->stamp.inode, true)))
        rc = add_tail(tails, found, &tail, err);
    else if (tail->is_gone || !digest_equal(&tail->entry.settings, &found->settings) ||
             strcmp(tail->entry.file, found->file) != 0)
        rc = rename_tail(tails, tail, found, err);
    if (rc)
        return rc == ENOENT ? 0 : rc;
    tail->has_bytes = found->stamp.size > 0;
    tail->is_last = false;
    tail->gone_since = 0;
    return 0;
}

/* A writer may go on with the old file until it opens the new one, so an empty one is no sign. */
static bool is_superseded(const struct tails *tails, const struct tail *tail)
{
    const struct tail *successor = tails_at_path(tails, tail->entry.path);
    struct stat status;
    return fstat(tail->fd, &status) != 0 || status.st_nlink == 0 ||
           tails->open_files >= MOST_OPEN || (successor && successor->has_bytes);
}

static bool went_before(const struct tail *a, const struct tail *b)
{
    return a->gone_since != b->gone_since ? a->gone_since < b->gone_since
                                          : strcmp(a->entry.path, b->entry.path) < 0;
}

struct tail **tails_queue_the_gone(struct tails *tails)
{
    struct tail **link;
    tails->first_due = NULL;
    tails->sweeps++;
    for (struct tail *tail = LIST_FIRST(&tails->open), *next; tail; tail = next) {
        next = LIST_NEXT(tail, open_link);
        if (!tail->is_gone)
            continue;
        if (tails_of_inode(tails, tail->entry.stamp.inode, false) /* it is read by another name */
            || moves_brought_settings(tails->plan->latest, &tail->entry, tail->fd)) {
            close_file(tails, tail);
            continue;
        }
        tail->gone_since = tail->gone_since ? tail->gone_since : tails->sweeps;
        tail->is_due = true;
        tail->is_last = is_superseded(tails, tail);
        for (link = &tails->first_due; *link && went_before(*link, tail);)
            link = &(*link)->next_due;
        tail->next_due = *link;
        *link = tail;
    }
    for (link = &tails->first_due; *link;)
        link = &(*link)->next_due;
    return link;
}

int tails_wake(struct tails *tails, struct tail *tail, struct error *err)
{
    if (tail->fd >= 0)
        return 0;
    struct table_entry entry = tail->entry;
    int rc = share_take_files(share_of(tails), 1, err);
    if (rc)
        return rc;
    if ((rc = catalog_open(tail->reader, &entry, &tail->fd, err)))
        budget_give(&share_of(tails)->files, 1);
    else
        LIST_INSERT_HEAD(&tails->open, tail, open_link);
    tails->open_files += !rc;
    growing_attach(tail->growing, &tail->entry, tail->fd);
    if (rc == ENOENT || (!rc && entry.stamp.inode != tail->entry.stamp.inode)) {
        close_file(tails, tail);
        tail->is_due = false;
        return 0;
    }
    /* Anew each time, since the number of an inode that was closed may be another file's now. */
    return rc ? rc
              : watcher_add_file(tails->plan->engine->watcher, &tail->watch, tail->fd,
                                 &tails->inbox, err);
}

int tails_vouch(struct tails *tails, struct tail *tail, struct error *err)
{
    if (moves_brought_settings(tails->plan->latest, &tail->entry, tail->fd)) {
        close_file(tails, tail);
        tail->is_due = false;
    } else if (!moves_same_settings(tail->reader, tails->plan->latest, &tail->entry)) {
        return fail(err, EACCES, "what you may see of this view has changed; open it again");
    }
    return 0;
}

void tails_rest(struct tails *tails, struct tail *tail)
{
    if (tail->is_last)
        close_file(tails, tail);
    if (tail->fd < 0)
        return;
    /* The files read last are the likeliest to be rotated, so the one read longest ago is closed.
     */
    LIST_REMOVE(tail, open_link);
    struct tail *stalest = NULL;
    for (struct tail *other = LIST_FIRST(&tails->open); other; other = LIST_NEXT(other, open_link))
        stalest = other->is_gone ? stalest : other;
    LIST_INSERT_HEAD(&tails->open, tail, open_link);
    if (stalest && tails->open_files >= MOST_OPEN)
        close_file(tails, stalest);
}
