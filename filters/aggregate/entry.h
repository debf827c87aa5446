/* Entries, each a group's key with its aggregates' states, and sets of them for one thread. */
#pragma once

#include "base/hash.h"
#include "filters/aggregate/aggregate.h"

/* What a grouping computes, and so what its entries hold. */
struct group_layout {
    uint32_t *keys; /* slots */
    uint32_t key_count;
    struct aggregate *aggregates;
    uint32_t aggregate_count;
    struct label_pool *labels; /* NULL unless labels are tracked */
    label_id label;            /* on every group */
    bool bad_is_null;
    bool has_min_group; /* small groups will be dropped, and must leave no trace in the others */
    bool is_timed;      /* the last key is the start of a time bucket, as the bytes of an int64_t */
    uint32_t labels_at, flags_at, key_at; /* set by layout_settle() */
};

/* Then come the states; the labels, if tracked, of the row and of each aggregate; the flags of the
 * first row's key cells; and the key. */
struct entry {
    uint64_t first; /* the place of the group's first row, or NO_PLACE */
    uint32_t hash;
    uint32_t key_len;
};

#define NO_PLACE UINT64_MAX

/* Appends an aggregate, whose argument is a slot of `input`. */
int layout_add(struct group_layout *layout, struct pipeline *input, struct aggregate aggregate,
               struct error *err);
void layout_settle(struct group_layout *layout);

static inline label_id *entry_labels(const struct group_layout *layout, struct entry *entry)
{
    return (label_id *)((char *)entry + layout->labels_at);
}

static inline uint32_t *entry_flags(const struct group_layout *layout, struct entry *entry)
{
    return (uint32_t *)((char *)entry + layout->flags_at);
}

static inline struct text entry_key(const struct group_layout *layout, const struct entry *entry)
{
    return (struct text){(const char *)entry + layout->key_at, entry->key_len};
}

/* Only if the layout is timed. */
static inline int64_t key_start(struct text key)
{
    int64_t start;
    memcpy(&start, key.data + key.len - sizeof start, sizeof start);
    return start;
}

void entry_merge(const struct group_layout *layout, struct entry *entry, struct entry *other,
                 struct heap *heap);
/* Appends the entry with all that it points to. */
void entry_pack(const struct group_layout *layout, struct entry *entry, struct buf *out);
/* Makes a packed entry usable where it lies, and gives its end. */
char *entry_unpack(const struct group_layout *layout, struct entry *entry);

struct __attribute__((packed)) bucket {
    struct entry *entry;
    uint32_t hash;
};

/* Open addressing, never more than half full. With only `layout` set, it is empty. */
struct entry_set {
    const struct group_layout *layout;
    struct bucket *buckets;
    uint32_t size, count;
    struct heap heap;
};

/* Makes room for `more` entries. There must be a call of it before the first set_find(). */
bool set_reserve(struct entry_set *set, uint32_t more);
/* For a key that the set lacks. */
struct entry *set_insert(struct entry_set *set, struct text key, uint32_t hash);
/* In no order. NULL if memory is out. */
struct entry **set_list(const struct entry_set *set, struct arena *arena);
size_t set_bytes(const struct entry_set *set);
void set_clear(struct entry_set *set);

/* The key's entry, which is made if need be. NULL, with `heap.failed`, if memory is out. */
static inline __attribute__((always_inline)) struct entry *set_find(struct entry_set *set,
                                                                    struct text key, uint32_t hash)
{
    for (uint32_t at = hash;; at++) {
        struct bucket bucket = set->buckets[at & (set->size - 1)];
        if (!bucket.entry)
            return set_insert(set, key, hash);
        if (bucket.hash == hash && key_matches(entry_key(set->layout, bucket.entry), key))
            return bucket.entry;
    }
}

/* Finds or makes the entry of each selected row. `keys` has the cells of each key column, by row
 * number, with no fault among them. */
int keys_find(const struct cell *const *keys, const struct task *task, uint64_t seed,
              struct entry_set *set, struct entry **entries, struct error *err);
/* Likewise for the selected row at that index alone. */
int key_find(const struct cell *const *keys, const struct task *task, uint32_t index, uint64_t seed,
             struct entry_set *set, struct entry **entry, struct error *err);
/* The key cells of the group's first row. They point into the entry. */
void key_cells(const struct group_layout *layout, struct entry *entry, struct cell *cells);
