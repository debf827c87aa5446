#include "fs/multimap.h"

#include <stdlib.h>

enum { FIRST_BITS = 4 };

static struct multimap_link **bucket_of(struct multimap *map, uint64_t key)
{
    return map->buckets ? &map->buckets[key * 0x9E3779B97F4A7C15U >> (64 - map->bits)]
                        : &map->only_bucket;
}

static void append(struct multimap *map, struct multimap_link *link)
{
    struct multimap_link **first = bucket_of(map, link->key);
    if (!*first)
        *first = link->previous = link;
    link->next = *first;
    link->previous = (*first)->previous;
    link->previous->next = link->next->previous = link;
    map->count++;
}

static void move_ring(struct multimap *map, struct multimap_link *first)
{
    if (first)
        first->previous->next = NULL;
    for (struct multimap_link *link = first, *next; link; link = next) {
        next = link->next;
        append(map, link);
    }
}

static void grow(struct multimap *map)
{
    const struct multimap old = *map;
    const unsigned bits = old.buckets ? old.bits + 1 : FIRST_BITS;
    struct multimap_link **buckets = calloc((size_t)1 << bits, sizeof(struct multimap_link *));
    if (!buckets)
        return;
    map->count = 0;
    map->bits = bits;
    map->buckets = buckets;
    map->only_bucket = NULL;
    move_ring(map, old.only_bucket);
    for (size_t i = 0; old.buckets && i < (size_t)1 << old.bits; i++)
        move_ring(map, old.buckets[i]);
    free(old.buckets);
}

void multimap_add(struct multimap *map, struct multimap_link *link, uint64_t key)
{
    if (map->count >> map->bits)
        grow(map);
    link->key = key;
    append(map, link);
}

void multimap_remove(struct multimap *map, struct multimap_link *link)
{
    struct multimap_link **first = bucket_of(map, link->key);
    if (*first == link)
        *first = link->next == link ? NULL : link->next;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    map->count--;
}

static struct multimap_link *find_after(const struct multimap_link *first,
                                        const struct multimap_link *link, uint64_t key)
{
    for (struct multimap_link *at = link->next; at != first; at = at->next)
        if (at->key == key)
            return at;
    return NULL;
}

struct multimap_link *multimap_first(struct multimap *map, uint64_t key)
{
    struct multimap_link *first = *bucket_of(map, key);
    return !first || first->key == key ? first : find_after(first, first, key);
}

struct multimap_link *multimap_next(struct multimap *map, const struct multimap_link *link)
{
    return find_after(*bucket_of(map, link->key), link, link->key);
}

void multimap_free(struct multimap *map)
{
    free(map->buckets);
    *map = (struct multimap){0};
}
