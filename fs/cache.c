/* A tree by key, and a queue by age. Budgets call in from any thread, so the lock is never held
 * while a result is released. */
#include "fs/cache.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/util.h"

struct kept {
    struct digest key; /* first, so that a key can stand for an entry in a search */
    struct result *result;
    struct result_cost cost;
    TAILQ_ENTRY(kept) link;
};

struct cache {
    struct cache_limits limits;
    struct engine *engine;
    pthread_mutex_t lock; /* guards all below */
    void *by_key;
    TAILQ_HEAD(ages, kept) by_age;
    size_t count, with_files;
};

enum shortage { SHORT_OF_ROOM, SHORT_OF_FILES, SHORT_OF_MEMORY, SHORT_OF_DISK };

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct digest));
}

static bool relieves(const struct kept *entry, enum shortage shortage)
{
    switch (shortage) {
    case SHORT_OF_FILES:
        return entry->cost.files;
    case SHORT_OF_MEMORY:
        return entry->cost.memory > 0;
    case SHORT_OF_DISK:
        return entry->cost.disk > 0;
    default:
        return true;
    }
}

/* False if `entry` is NULL. */
static bool drop_and_unlock(struct cache *cache, struct kept *entry)
{
    if (entry) {
        tdelete(entry, &cache->by_key, compare_keys);
        TAILQ_REMOVE(&cache->by_age, entry, link);
        cache->count--;
        cache->with_files -= entry->cost.files;
    }
    pthread_mutex_unlock(&cache->lock);
    if (!entry)
        return false;
    result_release(entry->result);
    free(entry);
    return true;
}

/* Among one user's results, unless `share` is NULL. */
static bool drop_oldest(struct cache *cache, enum shortage shortage, const struct share *share)
{
    pthread_mutex_lock(&cache->lock);
    struct kept *entry = TAILQ_FIRST(&cache->by_age);
    while (entry && (!relieves(entry, shortage) || (share && entry->cost.share != share)))
        entry = TAILQ_NEXT(entry, link);
    return drop_and_unlock(cache, entry);
}

/* A user who has much of a budget makes room with their own results, and not with others'. */
static bool reclaim(struct cache *cache, enum shortage shortage, const struct budget *asked,
                    const struct share *share)
{
    if (share && asked->used > asked->limit / 4 && drop_oldest(cache, shortage, share))
        return true;
    return (!asked->reserve || asked->used <= asked->limit - 2 * asked->reserve) &&
           drop_oldest(cache, shortage, NULL);
}

static bool reclaim_memory(void *cache, const struct budget *asked)
{
    return reclaim(cache, SHORT_OF_MEMORY, asked,
                   asked->whole ? CONTAINER_OF(asked, struct share, memory) : NULL);
}

static bool reclaim_disk(void *cache, const struct budget *asked)
{
    return reclaim(cache, SHORT_OF_DISK, asked,
                   asked->whole ? CONTAINER_OF(asked, struct share, disk.budget) : NULL);
}

/* Those that keep files open have a plan, and recent pieces. */
static bool reclaim_buffers(void *cache, const struct budget *asked)
{
    return reclaim(cache, SHORT_OF_FILES, asked,
                   asked->whole ? CONTAINER_OF(asked, struct share, buffers) : NULL);
}

/* So does one who has many of the entries. The lock is held. */
static bool has_many(const struct cache *cache, enum shortage shortage, const struct share *share)
{
    size_t enough = (shortage == SHORT_OF_FILES ? cache->with_files : cache->count) / 8 + 1;
    for (struct kept *entry = TAILQ_LAST(&cache->by_age, ages); entry && enough;
         entry = TAILQ_PREV(entry, ages, link))
        enough -= entry->cost.share == share && relieves(entry, shortage) &&
                  entry != TAILQ_LAST(&cache->by_age, ages);
    return enough == 0;
}

int cache_open(struct cache_limits limits, struct engine *engine, struct cache **cache,
               struct error *err)
{
    struct cache *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct cache){.limits = limits, .engine = engine, .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&made->by_age);
    struct budget *disk = store_budget(engine->store);
    engine->memory.context = engine->buffers.context = disk->context = made;
    engine->memory.reclaim = reclaim_memory;
    engine->buffers.reclaim = reclaim_buffers;
    disk->reclaim = reclaim_disk;
    *cache = made;
    return 0;
}

void cache_close(struct cache *cache)
{
    if (!cache)
        return;
    cache_clear(cache);
    struct engine *engine = cache->engine;
    engine->memory.reclaim = engine->buffers.reclaim = store_budget(engine->store)->reclaim = NULL;
    free(cache);
}

struct result *cache_get(struct cache *cache, const struct digest *key)
{
    struct result *result = NULL;
    pthread_mutex_lock(&cache->lock);
    struct kept **found = tfind(key, &cache->by_key, compare_keys);
    if (found) {
        TAILQ_REMOVE(&cache->by_age, *found, link);
        TAILQ_INSERT_TAIL(&cache->by_age, *found, link);
        result = result_hold((*found)->result);
    }
    pthread_mutex_unlock(&cache->lock);
    return result;
}

void cache_put(struct cache *cache, struct result *result)
{
    struct kept *entry = malloc(sizeof *entry);
    if (!entry)
        return;
    *entry = (struct kept){.key = result_identity(result)->key, .cost = result_cost(result)};

    pthread_mutex_lock(&cache->lock);
    struct kept **placed = tsearch(entry, &cache->by_key, compare_keys);
    bool added = placed && *placed == entry;
    if (added) {
        entry->result = result_hold(result);
        TAILQ_INSERT_TAIL(&cache->by_age, entry, link);
        cache->count++;
        cache->with_files += entry->cost.files;
    }
    bool over_files = added && entry->cost.files && cache->with_files > cache->limits.with_files;
    bool is_over = over_files || (added && cache->count > cache->limits.results);
    enum shortage shortage = over_files ? SHORT_OF_FILES : SHORT_OF_ROOM;
    const struct share *share =
        is_over && has_many(cache, shortage, entry->cost.share) ? entry->cost.share : NULL;
    pthread_mutex_unlock(&cache->lock);

    if (!added)
        free(entry);
    if (is_over)
        drop_oldest(cache, shortage, share);
}

void cache_drop(struct cache *cache, const struct digest *key)
{
    pthread_mutex_lock(&cache->lock);
    struct kept **found = tfind(key, &cache->by_key, compare_keys);
    drop_and_unlock(cache, found ? *found : NULL);
}

/* The disk is asked with the lock free. */
void cache_drop_outdated(struct cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    size_t count = 0;
    struct result **results = calloc(cache->with_files + 1, sizeof(struct result *));
    for (struct kept *at = TAILQ_FIRST(&cache->by_age); results && at; at = TAILQ_NEXT(at, link))
        if (at->cost.files)
            results[count++] = result_hold(at->result);
    pthread_mutex_unlock(&cache->lock);
    for (size_t i = 0; i < count; i++) {
        if (result_is_outdated(results[i]))
            cache_drop(cache, &result_identity(results[i])->key);
        result_release(results[i]);
    }
    free(results);
}

void cache_clear(struct cache *cache)
{
    for (size_t left = cache_count(cache); left > 0; left--)
        drop_oldest(cache, SHORT_OF_ROOM, NULL);
}

size_t cache_count(struct cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    size_t count = cache->count;
    pthread_mutex_unlock(&cache->lock);
    return count;
}
