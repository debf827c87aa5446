/* Keeps the index folder within --index-size, and within its disk.
 *
 * Access times tell which files were used last. The folder is counted at the start, when room runs
 * out, and whenever a share of the limit has been taken since. */
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "index/store_listing.h"

/* Counting is slow, so it is done once for each such share of the limit. */
enum { SHARES = 16 };
/* A folder of more files is not searched for idle columns at every scan. */
enum { MANY_FILES = 256 };
#define COLUMNS_PAUSE (60 * SECOND)

/* Columns go first: a table is still quick without them. */
static int by_last_use(const void *left, const void *right)
{
    const struct listed_volume *a = left, *b = right;
    if (a->is_columns != b->is_columns)
        return b->is_columns - a->is_columns;
    return (a->used_at > b->used_at) - (a->used_at < b->used_at);
}

/* Gives how many there are. */
static size_t sort_by_last_use(struct buf *list)
{
    size_t count = list->len / sizeof(struct listed_volume);
    if (count)
        qsort(list->data, count, sizeof(struct listed_volume), by_last_use);
    return count;
}

static bool has_room(const struct store *store, uint64_t bytes)
{
    return bytes <= store->budget.limit && store->budget.used <= store->budget.limit - bytes;
}

void store_note_open(struct store *store, struct open_file *file)
{
    pthread_mutex_lock(&store->lock);
    LIST_INSERT_HEAD(&store->open_files, file, link);
    pthread_mutex_unlock(&store->lock);
}

void store_note_closed(struct store *store, struct open_file *file)
{
    pthread_mutex_lock(&store->lock);
    LIST_REMOVE(file, link);
    pthread_mutex_unlock(&store->lock);
}

/* Gives whether this process has the file open. */
static bool mark_unwanted(struct store *store, ino_t inode, bool is_unwanted)
{
    bool is_open = false;
    pthread_mutex_lock(&store->lock);
    for (struct open_file *at = LIST_FIRST(&store->open_files); at; at = LIST_NEXT(at, link)) {
        if (at->inode == inode) {
            at->is_unwanted = is_unwanted;
            is_open = true;
        }
    }
    pthread_mutex_unlock(&store->lock);
    return is_open;
}

/* False if a reader still has it open. Removing it would then free nothing. */
static bool have_closed(struct store *store, ino_t inode, bool drops_results)
{
    const struct store_host *host = &store->host;
    if (!mark_unwanted(store, inode, true))
        return true;
    if (host->close_removed)
        host->close_removed(host->context);
    while (drops_results && mark_unwanted(store, inode, true) && host->drop_result &&
           host->drop_result(host->context))
        continue;
    return !mark_unwanted(store, inode, false);
}

/* Removes the oldest of the listed files until so many bytes have gone. False if none went. Cached
 * results that hold files open are dropped only in a second round. */
static bool evict(struct store *store, struct buf *list, uint64_t bytes)
{
    struct listed_volume *files = (void *)list->data;
    const size_t count = sort_by_last_use(list);
    uint64_t freed = 0;
    for (size_t i = 0; i < 2 * count && freed < bytes; i++) {
        struct listed_volume *file = &files[i % count];
        if (file->size && have_closed(store, file->inode, i >= count) &&
            store_remove_file(store, file->name.string, &(struct stat){.st_ino = file->inode})) {
            freed += file->size;
            file->size = 0;
        }
    }
    return freed > 0;
}

/* Gives the bytes that the listed files take. */
static uint64_t list_files(struct store *store, struct buf *list)
{
    pthread_mutex_lock(&store->lock);
    store_count_folder(store, list);
    uint64_t bytes = store->volume_bytes;
    pthread_mutex_unlock(&store->lock);
    return bytes;
}

bool store_make_room(struct store *store, uint64_t bytes)
{
    struct buf list = {0};
    uint64_t listed = list_files(store, &list);
    uint64_t limit = store->budget.limit, wanted = store->budget.used + bytes;
    if (wanted > limit && (!bytes || wanted - limit <= listed))
        evict(store, &list, wanted - limit + limit / SHARES);
    buf_free(&list);
    return has_room(store, bytes);
}

static bool is_full(int cause)
{
    return cause == ENOSPC || cause == EDQUOT;
}

void store_note_failure(struct store *store, int cause)
{
    if (!is_full(cause))
        return;
    store->columns_resume_at = clock_now() + COLUMNS_PAUSE;
    store_warn(store, store->path,
               "the index folder's disk is full, so the oldest indexes give way to new ones; "
               "free some room, or lower --index-size");
}

/* Unlimited if the disk does not say. */
static uint64_t free_on_disk(const struct store *store)
{
    struct statvfs disk;
    if (fstatvfs(store->folder, &disk) != 0 || !disk.f_blocks)
        return UINT64_MAX / 2;
    return (uint64_t)(geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
}

bool store_relieve_disk(struct store *store, int cause, uint64_t bytes)
{
    if (!is_full(cause))
        return false;
    store_note_failure(store, cause);
    if (store->budget.reclaim && store->budget.reclaim(store->budget.context, &store->budget))
        return true;
    struct buf list = {0};
    uint64_t listed = list_files(store, &list);
    uint64_t lacking = bytes - MIN(bytes, free_on_disk(store));
    bool has_freed = lacking <= listed && evict(store, &list, MAX(lacking + listed / SHARES, 1));
    buf_free(&list);
    return has_freed;
}

uint64_t store_room(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    uint64_t listed = store->volume_bytes, others = store->budget.used - listed;
    pthread_mutex_unlock(&store->lock);
    return MIN(store->budget.limit - MIN(others, store->budget.limit),
               free_on_disk(store) + listed);
}

struct budget *store_budget(struct store *store)
{
    return &store->budget;
}

int store_take(struct store *store, struct budget *budget, uint64_t bytes, struct error *err)
{
    if (store->taken_since_count > store->budget.limit / SHARES) {
        struct buf list = {0};
        list_files(store, &list);
        buf_free(&list);
    }
    while (!budget_take(budget, bytes)) {
        if (budget->reserve && budget->used + bytes > budget->limit - budget->reserve)
            return fail(err, E2BIG, "this needs more room on disk than your share of --index-size");
        if (bytes > store->budget.limit || !store_make_room(store, bytes))
            return fail(err, E2BIG, "this needs more room on disk than --index-size allows");
    }
    store->taken_since_count += bytes;
    return 0;
}

int store_write_failure(int cause, struct error *err)
{
    if (is_full(cause) || cause == EFBIG)
        return fail(err, E2BIG, "the index folder's disk ran out of room within --index-size: %s",
                    strerror(cause));
    errno = cause;
    return fail_system(err, "cannot write in the index folder");
}

bool store_spares(const struct store *store, uint64_t bytes)
{
    return store->budget.used + bytes <= store->budget.limit / 4 * 3;
}

bool store_takes_columns(const struct store *store, uint64_t bytes)
{
    return store_spares(store, bytes) && clock_now() >= store->columns_resume_at;
}

void store_count_columns(struct store *store, uint64_t bytes)
{
    pthread_mutex_lock(&store->lock);
    struct buf list = {0};
    store_set_volume_bytes(store, store->volume_bytes + bytes);
    store->taken_since_count += bytes;
    if (store->taken_since_count > store->budget.limit / SHARES)
        store_count_folder(store, &list); /* other processes may be writing theirs */
    pthread_mutex_unlock(&store->lock);
    buf_free(&list);
}

void store_retire_columns(struct store *store, uint64_t room, int64_t idle_for)
{
    if (store_spares(store, room) || clock_now() < store->retiring_resumes_at)
        return;
    struct buf list = {0};
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    pthread_mutex_lock(&store->lock);
    store_count_folder(store, &list);
    size_t count = sort_by_last_use(&list);
    const struct listed_volume *files = (const void *)list.data;
    for (size_t i = 0; i < count && files[i].is_columns && !store_spares(store, room) &&
                       files[i].used_at < nanoseconds_of(now) - idle_for;
         i++)
        store_unlink_file(store, files[i].name.string, NULL);
    if (count > MANY_FILES && !store_spares(store, room))
        store->retiring_resumes_at = clock_now() + (int64_t)count * MILLISECOND;
    pthread_mutex_unlock(&store->lock);
    buf_free(&list);
}
