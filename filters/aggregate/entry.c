#include "filters/aggregate/entry.h"

#include <stdlib.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/util.h"
#include "labels/pool.h"

enum { FEWEST_BUCKETS = 16, MOST_BUCKETS = 1 << 30 };

void layout_settle(struct layout *layout)
{
    size_t at = sizeof(struct entry);
    for (uint32_t a = 0; a < layout->aggregate_count; a++) {
        layout->aggregates[a].offset = (uint32_t)at;
        at += layout->aggregates[a].kind->size;
    }
    layout->labels_at = (uint32_t)at;
    at += layout->labels ? (1 + layout->aggregate_count) * sizeof(label_id) : 0;
    layout->flags_at = (uint32_t)at;
    layout->key_at = (uint32_t)(at + layout->key_count * sizeof(uint32_t));
}

static size_t entry_size(const struct layout *layout, size_t key_len)
{
    return whole_words(layout->key_at + key_len);
}

void entry_merge(const struct layout *layout, struct entry *entry, struct entry *other,
                 struct heap *heap)
{
    if (other->first < entry->first) {
        entry->first = other->first;
        memcpy(entry_flags(layout, entry), entry_flags(layout, other),
               layout->key_count * sizeof(uint32_t));
    }
    for (uint32_t a = 0; a < layout->aggregate_count; a++) {
        const struct aggregate *aggregate = &layout->aggregates[a];
        aggregate->kind->merge(state_of(entry, aggregate), state_of(other, aggregate), heap);
    }
    for (uint32_t i = 0; layout->labels && i <= layout->aggregate_count; i++) {
        label_id *label = &entry_labels(layout, entry)[i], more = entry_labels(layout, other)[i];
        if (more && more != *label)
            *label = *label ? label_both(layout->labels, *label, more) : more;
    }
}

static size_t parts_of(struct entry *entry, const struct aggregate *aggregate, struct part *parts)
{
    return aggregate->kind->parts ? aggregate->kind->parts(state_of(entry, aggregate), parts) : 0;
}

void entry_pack(const struct layout *layout, struct entry *entry, struct buf *out)
{
    buf_add(out, entry, entry_size(layout, entry->key_len));
    for (uint32_t a = 0; a < layout->aggregate_count; a++) {
        struct part parts[MOST_PARTS];
        for (size_t i = parts_of(entry, &layout->aggregates[a], parts); i--;)
            if (*parts[i].at)
                buf_add(out, *parts[i].at, whole_words(parts[i].size));
    }
}

char *entry_unpack(const struct layout *layout, struct entry *entry)
{
    char *at = (char *)entry + entry_size(layout, entry->key_len);
    for (uint32_t a = 0; a < layout->aggregate_count; a++) {
        struct part parts[MOST_PARTS];
        for (size_t i = parts_of(entry, &layout->aggregates[a], parts); i--;) {
            if (*parts[i].at) {
                *parts[i].at = at;
                at += whole_words(parts[i].size);
            }
        }
    }
    return at;
}

uint64_t key_seed(void)
{
    uint64_t seed;
    return getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed ? seed
                                                                       : (uint64_t)clock_now();
}

static void place(struct bucket *buckets, uint32_t size, struct bucket bucket)
{
    uint32_t at = bucket.hash & (size - 1);
    while (buckets[at].entry)
        at = (at + 1) & (size - 1);
    buckets[at] = bucket;
}

bool set_reserve(struct entry_set *set, uint32_t more)
{
    uint64_t size = MAX(set->size, FEWEST_BUCKETS);
    while (size < 2 * ((uint64_t)set->count + more))
        size *= 2;
    if (size == set->size)
        return true;
    struct bucket *buckets = size <= MOST_BUCKETS ? calloc(size, sizeof *buckets) : NULL;
    if (!buckets) {
        set->heap.failed = true;
        return false;
    }
    for (uint32_t i = 0; i < set->size; i++)
        if (set->buckets[i].entry)
            place(buckets, (uint32_t)size, set->buckets[i]);
    free(set->buckets);
    set->buckets = buckets;
    set->size = (uint32_t)size;
    return true;
}

struct entry *set_insert(struct entry_set *set, struct text key, uint32_t hash)
{
    if (2 * set->count >= set->size && !set_reserve(set, 1))
        return NULL;
    size_t size = entry_size(set->layout, key.len);
    struct entry *entry = heap_alloc(&set->heap, size);
    if (!entry)
        return NULL;
    memset(entry, 0, size);
    *entry = (struct entry){NO_PLACE, hash, (uint32_t)key.len};
    memcpy((char *)entry + set->layout->key_at, key.data, key.len);
    place(set->buckets, set->size, (struct bucket){entry, hash});
    set->count++;
    return entry;
}

struct entry **set_list(const struct entry_set *set, struct arena *arena)
{
    struct entry **list = arena_alloc(arena, set->count * sizeof(struct entry *));
    for (uint32_t i = 0, count = 0; list && count < set->count; i++) {
        list[count] = set->buckets[i].entry;
        count += list[count] != NULL;
    }
    return list;
}

size_t set_bytes(const struct entry_set *set)
{
    return set->heap.size + set->size * sizeof *set->buckets;
}

void set_clear(struct entry_set *set)
{
    free(set->buckets);
    heap_free(&set->heap);
    *set = (struct entry_set){.layout = set->layout};
}
