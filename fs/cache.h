/* The view cache: finished results by key, the least recently used dropped first. It is apart from
 * the nodes, which the kernel drops whenever users take turns on a name. Any thread may use it. */
#pragma once

#include "engine/view.h"

struct cache;

struct cache_limits {
    size_t results;
    size_t with_files; /* of those, how many may keep files open */
};

/* Until it is closed, the cache gives way whenever the engine runs short of memory or disk. */
int cache_open(struct cache_limits limits, struct engine *engine, struct cache **cache,
               struct error *err);
void cache_close(struct cache *cache);

/* The caller releases it. NULL if there is none. */
struct result *cache_get(struct cache *cache, const struct digest *key);
/* Holds the result under its own key, if there is memory to note it. */
void cache_put(struct cache *cache, struct result *result);
void cache_drop(struct cache *cache, const struct digest *key);
/* Drops the results that keep files of the index for a version that is gone. */
void cache_drop_outdated(struct cache *cache);
void cache_clear(struct cache *cache);
size_t cache_count(struct cache *cache);
