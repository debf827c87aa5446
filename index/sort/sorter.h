/* Puts any number of entries in the order of their keys' bytes, on all cores. What outgrows the
 * job's memory goes to spill files. */
#pragma once

#include "base/pool.h"
#include "index/store.h"

struct sorter;

/* No two keys are equal: callers end theirs with something that is unique. */
struct sort_entry {
    struct text key, payload;
};

/* Only the first `most` entries will be asked for; UINT64_MAX for all. */
int sorter_open(struct quota *disk, struct budget *memory, uint64_t most, struct sorter **sorter,
                struct error *err);
void sorter_close(struct sorter *sorter);

/* Copies the entries. Any number of threads may call it at once. */
int sorter_add(struct sorter *sorter, struct job *job, const struct sort_entry *entries,
               uint32_t count, struct error *err);

/* The start of a key that has `most` entries at or before it. It is empty until one is known. */
struct sort_bound {
    size_t len;
    char bytes[128];
};
/* Lets a caller pass over entries without making them. Any thread may call it. */
struct sort_bound sorter_bound(struct sorter *sorter);

static inline bool sort_bound_excludes(const struct sort_bound *bound, struct text key)
{
    return memcmp(key.data, bound->bytes, key.len < bound->len ? key.len : bound->len) > 0;
}

/* After the last sorter_add(). */
int sorter_finish(struct sorter *sorter, struct job *job, struct error *err);
/* The payloads of about the next block of entries, with PADDING; none at the end. They last as long
 * as both `arena` and the sorter. One thread calls it at a time. */
int sorter_take(struct sorter *sorter, struct arena *arena, const char ***payloads, uint32_t *count,
                struct error *err);
