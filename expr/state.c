#include "expr/state.h"

#include <stdlib.h>

#include "base/util.h"

enum { FIRST_CAPACITY = 64, MOST_ENTRIES = 1 << 30, MALLOC_OVERHEAD = 16 };

struct box {
    size_t size; /* as charged */
    size_t room;
    struct value value;
    char bytes[];
};

static int too_large(struct error *err)
{
    return fail(err, E2BIG, "its state does not fit in the memory limit (--memory)");
}

static int charge(struct account *account, size_t bytes, struct error *err)
{
    return account_charge(account, bytes) ? 0 : too_large(err);
}

struct value held_value(const struct held *held)
{
    if (held->form == HELD_SHORT)
        return value_of_number((struct number){.units = held->units, .scale = held->scale});
    return held->form == HELD_BOXED ? held->box->value : value_null();
}

/* A number needs no text, but may have a tail of digits. */
static struct text bytes_of(const struct value *value)
{
    if (value->kind == VALUE_NUMBER)
        return (struct text){value->number.tail, value->number.tail_len};
    return cell_text(value->cell);
}

static void fill_box(struct box *box, const struct value *value)
{
    struct text bytes = bytes_of(value);
    if (bytes.len)
        memmove(box->bytes, bytes.data, bytes.len);
    box->value = *value;
    if (value->kind != VALUE_NUMBER) {
        box->value.cell.text = box->bytes;
        return;
    }
    box->value.cell = EMPTY_CELL;
    if (bytes.len)
        box->value.number.tail = box->bytes;
}

int held_set(struct held *held, const struct value *value, struct account *account,
             struct error *err)
{
    if (value->kind == VALUE_NULL) {
        held->form = HELD_NULL;
        return 0;
    }
    struct short_number number;
    if (value_is_short(value, &number)) {
        held_set_short(held, number);
        return 0;
    }
    struct box *box = held->box;
    size_t len = bytes_of(value).len;
    if (!box || box->room < len) {
        size_t room = len + (box ? len / 2 : 0), size = sizeof *box + room + PADDING;
        int rc = charge(account, size + MALLOC_OVERHEAD, err);
        if (rc || !(box = malloc(size)))
            return rc ? rc : fail_memory(err);
        box->size = size + MALLOC_OVERHEAD;
        box->room = room;
    }
    fill_box(box, value);
    if (box != held->box)
        held_free(held, account);
    held->box = box;
    held->form = HELD_BOXED;
    return 0;
}

void held_free(struct held *held, struct account *account)
{
    if (held->box)
        account_refund(account, held->box->size);
    free(held->box);
    held->box = NULL;
    held->form = HELD_NULL;
}

static size_t bytes_for(uint32_t capacity)
{
    return capacity * (sizeof(struct map_entry) + 2 * sizeof(uint32_t));
}

static void enter(struct map *map, uint32_t number)
{
    uint32_t mask = 2 * map->capacity - 1, at = map->entries[number].hash & mask;
    while (map->table[at])
        at = (at + 1) & mask;
    map->table[at] = number + 1;
}

static int grow(struct map *map, struct account *account, struct error *err)
{
    if (map->capacity == MOST_ENTRIES)
        return too_large(err);
    uint32_t capacity = MAX(2 * map->capacity, FIRST_CAPACITY);
    int rc = charge(account, bytes_for(capacity) - bytes_for(map->capacity), err);
    if (rc)
        return rc;
    struct map_entry *entries = realloc(map->entries, capacity * sizeof *entries);
    if (!entries)
        return fail_memory(err);
    map->entries = entries;
    uint32_t *table = calloc(2 * (size_t)capacity, sizeof *table);
    if (!table)
        return fail_memory(err);
    free(map->table);
    map->table = table;
    map->capacity = capacity;
    for (uint32_t i = 0; i < map->count; i++)
        enter(map, i);
    return 0;
}

int map_add(struct map *map, struct cell key, struct account *account, struct map_entry **entry,
            struct error *err)
{
    int rc = map->count == map->capacity ? grow(map, account, err) : 0;
    if (rc)
        return rc;
    size_t before = map->keys.size;
    if (!(key.text = arena_copy(&map->keys, key.text, key.len)))
        return fail_memory(err);
    *entry = &map->entries[map->count];
    **entry = (struct map_entry){.key = key, .hash = key_hash(cell_text(key), map->seed)};
    enter(map, map->count++);
    return charge(account, map->keys.size - before, err);
}

void map_clear(struct map *map, struct account *account)
{
    for (uint32_t i = 0; i < map->count; i++)
        held_free(&map->entries[i].held, account);
    account_refund(account, bytes_for(map->capacity) + map->keys.size);
    free(map->entries);
    free(map->table);
    arena_free(&map->keys);
    *map = (struct map){.seed = map->seed, .clearings = map->clearings + 1};
}
