/* A hash table from exact texts to pointers, in an arena. All zeros is an empty one. Its hash has
 * no secret seed, so it is for keys that the owner wrote, and not for cells. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

struct text_map {
    struct text_map_slot *slots;
    size_t count, capacity;
};

/* NULL if the key is absent. */
const void *text_map_get(const struct text_map *map, struct text key);
/* A key keeps its first value, which is never NULL. The key's bytes must outlive the map. False if
 * memory is out. */
bool text_map_put(struct text_map *map, struct arena *arena, struct text key, const void *value);
