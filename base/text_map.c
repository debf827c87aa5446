#include "base/text_map.h"

#include <xxhash.h>

enum { FIRST_CAPACITY = 8 };

struct text_map_slot {
    struct text key;
    const void *value; /* NULL if the slot is free */
};

static struct text_map_slot *slot_for(const struct text_map *map, struct text key)
{
    for (size_t at = XXH3_64bits(key.data, key.len);; at++) {
        struct text_map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->value || text_equal(slot->key, key))
            return slot;
    }
}

const void *text_map_get(const struct text_map *map, struct text key)
{
    return map->count ? slot_for(map, key)->value : NULL;
}

static bool grow(struct text_map *map, struct arena *arena)
{
    const size_t capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY;
    const struct text_map larger = {ARENA_NEW(arena, struct text_map_slot, capacity), map->count,
                                    capacity};
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *slot_for(&larger, map->slots[i].key) = map->slots[i];
    *map = larger;
    return true;
}

bool text_map_put(struct text_map *map, struct arena *arena, struct text key, const void *value)
{
    if (2 * map->count >= map->capacity && !grow(map, arena))
        return false;
    struct text_map_slot *slot = slot_for(map, key);
    if (!slot->value) {
        *slot = (struct text_map_slot){key, value};
        map->count++;
    }
    return true;
}
