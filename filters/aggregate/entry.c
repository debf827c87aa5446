#include "filters/aggregate/entry.h"

#include <stdlib.h>

#include "base/util.h"
#include "labels/pool.h"

enum { FEWEST_BUCKETS = 16, MOST_BUCKETS = 1 << 30 };

int layout_add(struct group_layout *layout, struct pipeline *input, struct aggregate aggregate,
               struct error *err)
{
    layout->aggregates =
        arena_extend(input->arena, layout->aggregates, layout->aggregate_count, sizeof aggregate);
    if (!layout->aggregates)
        return fail_memory(err);
    layout->aggregates[layout->aggregate_count++] = aggregate;
    if (aggregate.slot != NO_SLOT)
        input->used[aggregate.slot] = true;
    return 0;
}

void layout_settle(struct group_layout *layout)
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

static size_t entry_size(const struct group_layout *layout, size_t key_len)
{
    return whole_words(layout->key_at + key_len);
}

void entry_merge(const struct group_layout *layout, struct entry *entry, struct entry *other,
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

void entry_pack(const struct group_layout *layout, struct entry *entry, struct buf *out)
{
    buf_add(out, entry, entry_size(layout, entry->key_len));
    for (uint32_t a = 0; a < layout->aggregate_count; a++) {
        struct part parts[MOST_PARTS];
        for (size_t i = parts_of(entry, &layout->aggregates[a], parts); i--;)
            if (*parts[i].at)
                buf_add(out, *parts[i].at, whole_words(parts[i].size));
    }
}

char *entry_unpack(const struct group_layout *layout, struct entry *entry)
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

/* In a key, each cell but the last has its length before it: one byte, or LONG_TEXT and four more.
 * So the key of one column is just its text, and is never copied to be looked up. Null is empty. */
enum { LONG_TEXT = UINT8_MAX, MOST_PREFIX = 1 + sizeof(uint32_t), SHORT_COPY = 16 };

static inline struct text text_in(struct cell cell)
{
    return (struct text){cell.text, cell.flags & CELL_MISSING ? 0 : cell.len};
}

/* `data` is NULL if memory is out. */
static struct text join_cells(const struct cell *const *keys, uint32_t count, uint32_t row,
                              struct buf *buf)
{
    size_t most = SHORT_COPY;
    for (uint32_t k = 0; k < count; k++)
        most += MOST_PREFIX + keys[k][row].len;
    char *start = most <= buf->capacity ? buf->data : buf_reserve(buf, most), *at = start;
    if (!start)
        return (struct text){0};
    for (uint32_t k = 0; k < count; k++) {
        struct text text = text_in(keys[k][row]);
        uint32_t len = (uint32_t)text.len;
        if (k + 1 < count) {
            *at++ = (char)(len < LONG_TEXT ? len : LONG_TEXT);
            if (len >= LONG_TEXT)
                at = mempcpy(at, &len, sizeof len);
        }
        if (len <= SHORT_COPY)
            memcpy(at, text.data, SHORT_COPY);
        else
            memcpy(at, text.data, len);
        at += len;
    }
    return (struct text){start, (size_t)(at - start)};
}

static void note_first(const struct group_layout *layout, struct entry *entry,
                       const struct cell *const *keys, const struct task *task, uint32_t index)
{
    entry->first = row_place(task, index);
    for (uint32_t k = 0; k < layout->key_count; k++)
        entry_flags(layout, entry)[k] = keys[k][task->batch.rows[index]].flags;
}

static inline __attribute__((always_inline)) struct entry *
find_row(const struct cell *const *keys, const struct task *task, uint32_t index, uint64_t seed,
         struct entry_set *set, struct buf *joined)
{
    const uint32_t row = task->batch.rows[index], key_count = set->layout->key_count;
    struct text key =
        key_count == 1 ? text_in(keys[0][row]) : join_cells(keys, key_count, row, joined);
    struct entry *entry = key.data ? set_find(set, key, key_hash(key, seed)) : NULL;
    if (entry && entry->first == NO_PLACE)
        note_first(set->layout, entry, keys, task, index);
    return entry;
}

int key_find(const struct cell *const *keys, const struct task *task, uint32_t index, uint64_t seed,
             struct entry_set *set, struct entry **entry, struct error *err)
{
    struct buf joined = {0};
    *entry = find_row(keys, task, index, seed, set, &joined);
    buf_free(&joined);
    return *entry ? 0 : fail_memory(err);
}

int keys_find(const struct cell *const *keys, const struct task *task, uint64_t seed,
              struct entry_set *set, struct entry **entries, struct error *err)
{
    const uint32_t count = task->batch.count,
                   sought = set->layout->key_count ? count : MIN(count, 1);
    struct buf joined = {0};
    uint32_t i = 0;
    while (i < sought && (entries[i] = find_row(keys, task, i, seed, set, &joined)))
        i++;
    buf_free(&joined);
    if (i < sought)
        return fail_memory(err);
    for (struct entry *only = count ? entries[0] : NULL; i < count; i++)
        entries[i] = only;
    return 0;
}

void key_cells(const struct group_layout *layout, struct entry *entry, struct cell *cells)
{
    struct text key = entry_key(layout, entry);
    const char *at = key.data;
    for (uint32_t k = 0; k < layout->key_count; k++) {
        uint32_t len = (uint32_t)(key.data + key.len - at);
        if (k + 1 < layout->key_count && (len = (uint8_t)*at++) == LONG_TEXT) {
            memcpy(&len, at, sizeof len);
            at += sizeof len;
        }
        cells[k] = len ? (struct cell){at, len, entry_flags(layout, entry)[k]} : EMPTY_CELL;
        at += len;
    }
}
