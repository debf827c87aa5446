/* A hash table from numbers to the structs that have a link in them. A key may have many, which
 * keep the order in which they were added. Adding cannot fail: with no memory to grow, the table
 * only gets slower. It starts as zeros, and has no lock. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct multimap_link {
    uint64_t key;
    struct multimap_link *next, *previous; /* in a ring, with the rest of its bucket */
};

struct multimap {
    size_t count;
    unsigned bits; /* there are 2^bits buckets */
    struct multimap_link **buckets;
    struct multimap_link *only_bucket; /* until `buckets` is made */
};

void multimap_add(struct multimap *map, struct multimap_link *link, uint64_t key);
void multimap_remove(struct multimap *map, struct multimap_link *link);
/* The oldest with this key, and the next with the same key. NULL if there is none. */
struct multimap_link *multimap_first(struct multimap *map, uint64_t key);
struct multimap_link *multimap_next(struct multimap *map, const struct multimap_link *link);
/* Leaves it empty. The structs are the caller's. */
void multimap_free(struct multimap *map);

#define MULTIMAP_EACH(link, map, key)                                                              \
    for (struct multimap_link * (link) = multimap_first(map, key); link;                           \
         (link) = multimap_next(map, link))
