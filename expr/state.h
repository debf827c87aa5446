/* What a running process remembers: values and maps, all charged to a budget. */
#pragma once

#include "base/account.h"
#include "base/hash.h"
#include "expr/value.h"

enum held_form { HELD_NULL, HELD_SHORT, HELD_BOXED };

/* A value that owns its text, with its label. All zeros is null. */
struct held {
    int64_t units;   /* of a short number, which is what most state is */
    struct box *box; /* of any other value; kept for the next one */
    label_id label;
    uint8_t form, scale;
};

struct map_entry {
    struct cell key;
    uint32_t hash;
    label_id key_label; /* of whatever put the key in the map */
    struct held held;
};

/* All zeros but the seed is an empty one. */
struct map {
    struct map_entry *entries; /* in order of first insertion */
    uint32_t *table; /* open addressing, twice the capacity: an entry's number + 1, or 0 */
    uint32_t count, capacity;
    uint64_t seed;
    uint64_t clearings;
    label_id label;
    struct arena keys;
};

/* The text lasts until the next held_set(). */
struct value held_value(const struct held *held);
/* `value` is no fault. Its text may lie in what is held now. */
int held_set(struct held *held, const struct value *value, struct account *account,
             struct error *err);
void held_free(struct held *held, struct account *account);

static inline bool value_is_short(const struct value *value, struct short_number *number)
{
    const struct number *whole = &value->number;
    if (value->kind != VALUE_NUMBER || whole->units != (int64_t)whole->units || whole->tail_len ||
        whole->unit || (uint32_t)whole->scale > SHORT_DIGITS)
        return false;
    *number = (struct short_number){(int64_t)whole->units, (uint32_t)whole->scale};
    return true;
}

static inline void held_set_short(struct held *held, struct short_number number)
{
    held->units = number.units;
    held->scale = (uint8_t)number.scale;
    held->form = HELD_SHORT;
}

/* NULL if there is none. An entry stays in place until the next is added. */
static inline struct map_entry *map_find(const struct map *map, struct cell key)
{
    if (!map->count)
        return NULL;
    uint32_t hash = key_hash(cell_text(key), map->seed), mask = 2 * map->capacity - 1;
    for (uint32_t at = hash & mask; map->table[at]; at = (at + 1) & mask) {
        struct map_entry *entry = &map->entries[map->table[at] - 1];
        if (entry->hash == hash && key_matches(cell_text(entry->key), cell_text(key)))
            return entry;
    }
    return NULL;
}

/* For a key that it lacks. The entry's value is null. */
int map_add(struct map *map, struct cell key, struct account *account, struct map_entry **entry,
            struct error *err);
/* Frees all that it holds. */
void map_clear(struct map *map, struct account *account);
