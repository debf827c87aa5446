#include "index/resident.h"

#include <search.h>
#include <stdlib.h>

/* The tree's node, and what the allocator adds to both. */
enum { BOOKKEEPING_BYTES = 64 };

struct entry_head {
    uint64_t key, len;
};

static int by_name(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct digest));
}

static size_t size_of(const struct resident *resident)
{
    return sizeof *resident + resident->entries.len + resident->origin.len + BOOKKEEPING_BYTES;
}

void resident_release(struct resident *resident)
{
    if (resident && !--resident->references)
        free(resident);
}

/* The lock is held for these two. */
static struct resident *find(struct residents *all, const struct digest *name)
{
    struct resident **found = tfind(name, &all->by_name, by_name);
    return found ? *found : NULL;
}

static void drop(struct residents *all, struct resident *resident)
{
    if (!resident || resident->is_removed)
        return;
    tdelete(resident, &all->by_name, by_name);
    TAILQ_REMOVE(&all->by_use, resident, link);
    all->bytes -= size_of(resident);
    resident->is_removed = true;
    resident_release(resident);
}

void residents_init(struct residents *all)
{
    *all = (struct residents){.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&all->by_use);
}

static void release_any(void *resident)
{
    resident_release(resident);
}

void residents_free(struct residents *all)
{
    tdestroy(all->by_name, release_any);
}

static struct text copy_to(char *to, const struct buf *from)
{
    return (struct text){from->len ? memcpy(to, from->data, from->len) : to, from->len};
}

bool residents_add(struct residents *all, const struct digest *name, const struct buf *entries,
                   const struct buf *origin)
{
    struct resident *made = malloc(sizeof *made + entries->len + origin->len);
    if (!made)
        return false;
    *made = (struct resident){.name = *name, .references = 1};
    made->entries = copy_to(made->bytes, entries);
    made->origin = copy_to(made->bytes + entries->len, origin);
    pthread_mutex_lock(&all->lock);
    drop(all, find(all, name));
    while (all->bytes && all->bytes + size_of(made) > all->limit)
        drop(all, TAILQ_FIRST(&all->by_use));
    bool is_added = tsearch(made, &all->by_name, by_name);
    if (is_added) {
        TAILQ_INSERT_TAIL(&all->by_use, made, link);
        all->bytes += size_of(made);
        all->arrivals++;
    }
    pthread_mutex_unlock(&all->lock);
    if (!is_added)
        free(made);
    return is_added;
}

struct resident *residents_find(struct residents *all, const struct digest *name)
{
    pthread_mutex_lock(&all->lock);
    struct resident *found = find(all, name);
    if (found) {
        TAILQ_REMOVE(&all->by_use, found, link);
        TAILQ_INSERT_TAIL(&all->by_use, found, link);
        found->references++;
    }
    pthread_mutex_unlock(&all->lock);
    return found;
}

void residents_remove(struct residents *all, const struct digest *name)
{
    pthread_mutex_lock(&all->lock);
    drop(all, find(all, name));
    pthread_mutex_unlock(&all->lock);
}

/* The test may ask the disk, so it runs with the lock free. */
bool residents_keep_only(struct residents *all, bool (*is_kept)(void *context, struct text origin),
                         void *context)
{
    struct buf list = {0};
    pthread_mutex_lock(&all->lock);
    for (struct resident *at = TAILQ_FIRST(&all->by_use); at && !list.failed;
         at = TAILQ_NEXT(at, link)) {
        buf_add(&list, (const void *)&at, sizeof(struct resident *));
        at->references += !list.failed;
    }
    pthread_mutex_unlock(&all->lock);
    struct resident **held = (struct resident **)list.data;
    for (size_t i = 0; i < list.len / sizeof(struct resident *); i++) {
        if (!is_kept(context, held[i]->origin)) {
            pthread_mutex_lock(&all->lock);
            drop(all, held[i]);
            pthread_mutex_unlock(&all->lock);
        }
        resident_release(held[i]); // NOLINT(*.Malloc): drop() leaves our own reference
    }
    bool is_whole = !list.failed;
    buf_free(&list);
    return is_whole;
}

void resident_entry_add(struct buf *entries, uint64_t key, const void *value, size_t len)
{
    buf_add(entries, &(struct entry_head){key, len}, sizeof(struct entry_head));
    if (len)
        buf_add(entries, value, len);
}

bool resident_entry_next(struct text *rest, uint64_t *key, struct text *value)
{
    struct entry_head head;
    if (rest->len < sizeof head)
        return false;
    memcpy(&head, rest->data, sizeof head);
    *key = head.key;
    *value = (struct text){rest->data + sizeof head, head.len};
    *rest = (struct text){value->data + head.len, rest->len - sizeof head - head.len};
    return true;
}
