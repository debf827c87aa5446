#include "filters/join/lookup.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/account.h"
#include "base/cursor.h"
#include "base/util.h"

enum { FIRST_ENTRIES = 1024, LOOK_AHEAD = 16 };
#define SPILLED (UINT32_C(1) << 31)

/* Open addressing, never more than half full. Where repeats are kept, an entry has a ring of links
 * instead of a record. A link is an entry too, whose `hash` is the number of the next. */
struct join_entry {
    uint32_t hash;
    uint32_t size; /* with SPILLED; 0 if the entry is free */
    union {
        const char *record;
        uint64_t offset;
        struct {
            uint32_t last, count;
        } ring;
    };
};

struct lookup {
    struct record_shape key_shape;
    struct quota *disk;
    struct account account; /* for the entries */
    struct join_entry *entries;
    uint32_t capacity, count;
    struct arena records;
    uint64_t record_bytes;
    struct spill *spill;
    enum repeats_rule rule;
    struct buf links;
    uint64_t all_records, all_bytes, largest;
};

static struct join_entry *link_at(const struct lookup *lookup, uint32_t number)
{
    return (struct join_entry *)lookup->links.data + number;
}

static void lookup_close(void *object)
{
    struct lookup *lookup = object;
    budget_give(lookup->account.budget, lookup->record_bytes);
    account_close(&lookup->account);
    free(lookup->entries);
    buf_free(&lookup->links);
    arena_free(&lookup->records);
    if (lookup->spill)
        spill_close(lookup->spill);
}

static int grow(struct lookup *lookup, struct error *err)
{
    uint32_t capacity = lookup->capacity ? 2 * lookup->capacity : FIRST_ENTRIES;
    if (!capacity || !account_charge(&lookup->account, capacity * sizeof(struct join_entry)))
        return fail(err, E2BIG, "it has too many rows for --memory");
    struct join_entry *entries = calloc(capacity, sizeof *entries);
    if (!entries)
        return fail_memory(err);
    for (uint32_t old = 0; old < lookup->capacity; old++) {
        uint32_t at = lookup->entries[old].hash & (capacity - 1);
        if (!lookup->entries[old].size)
            continue;
        while (entries[at].size)
            at = (at + 1) & (capacity - 1);
        entries[at] = lookup->entries[old];
    }
    free(lookup->entries);
    account_refund(&lookup->account, lookup->capacity * sizeof *entries);
    lookup->entries = entries;
    lookup->capacity = capacity;
    return 0;
}

int lookup_open(struct arena *arena, const struct record_shape *shape, enum repeats_rule rule,
                struct quota *disk, struct job *job, struct lookup **opened, struct error *err)
{
    struct lookup *lookup = *opened = ARENA_NEW(arena, struct lookup, 1);
    if (!lookup)
        return fail_memory(err);
    *lookup = (struct lookup){
        {1, NULL, shape->has_labels}, disk, .account = {job->memory, .job = job}, .rule = rule};
    int rc = arena_defer(arena, lookup_close, lookup, err);
    return rc ? rc : grow(lookup, err);
}

/* For a key that ends in a decimal mark, at `mark`, and zeros. */
static bool is_whole_number(struct cell key, uint32_t mark)
{
    struct text rest = {key.text, mark};
    cursor_take(&rest, "-");
    size_t digits = cursor_digits(&rest).len;
    bool is_decimal = !(key.flags & CELL_DECIMAL_DOUBT) &&
                      (key.text[mark] == ',') == !!(key.flags & CELL_DECIMAL_COMMA);
    bool may_be_thousands = key.len - mark == sizeof ",000" - 1 && digits <= 3 && !is_decimal;
    return digits && !rest.len && !may_be_thousands;
}

__attribute__((noinline)) struct text lookup_matched_part(struct cell key)
{
    uint32_t end = key.len;
    while (end && key.text[end - 1] == '0')
        end--;
    bool has_zeros = end && end < key.len && (key.text[end - 1] == '.' || key.text[end - 1] == ',');
    return (struct text){key.text, has_zeros && is_whole_number(key, end - 1) ? end - 1 : key.len};
}

static uint32_t hash_of(struct cell key)
{
    struct text text = key.len > 2 && !(key.flags & CELL_FAULT) && key.text[key.len - 1] == '0'
                           ? lookup_matched_part(key)
                           : cell_text(key);
    return (uint32_t)XXH3_64bits(text.data, text.len);
}

static int load(const struct lookup *lookup, const struct join_entry *entry, struct batch *batch,
                const char **record, struct error *err)
{
    if (!(entry->size & SPILLED)) {
        *record = entry->record;
        return 0;
    }
    int rc = batch_grow(batch, entry->size & ~SPILLED, err);
    if (rc)
        return rc;
    char *bytes = arena_alloc(batch->arena, entry->size & ~SPILLED);
    if (!(*record = bytes))
        return fail_memory(err);
    return spill_read(lookup->spill, entry->offset, bytes, entry->size & ~SPILLED, err);
}

/* Gives the key's entry and record; or a free entry and NULL. */
static int probe(const struct lookup *lookup, struct cell key, uint32_t hash, struct batch *batch,
                 struct join_entry **entry, const char **record, struct error *err)
{
    const uint32_t mask = lookup->capacity - 1;
    for (uint32_t at = hash & mask; (*entry = &lookup->entries[at])->size; at = (at + 1) & mask) {
        if ((*entry)->hash != hash)
            continue;
        int rc =
            load(lookup,
                 lookup->rule == REPEATS_ARE_KEPT ? link_at(lookup, (*entry)->ring.last) : *entry,
                 batch, record, err);
        if (rc)
            return rc;
        struct cell theirs;
        label_id label, row_label;
        record_get(&lookup->key_shape, *record, batch->arena, &theirs, &label, &row_label);
        if (text_equal(cell_text(theirs), cell_text(key)) ||
            text_equal(lookup_matched_part(theirs), lookup_matched_part(key)))
            return 0;
    }
    *record = NULL;
    return 0;
}

/* Puts the records one after another, and gives an entry that points at the first. */
static int keep(struct lookup *lookup, struct batch *batch, const struct text *records,
                struct join_entry *first, struct error *err)
{
    size_t size = 0;
    for (uint32_t i = 0; i < batch->count; i++)
        size += records[i].len;
    struct budget *memory = lookup->account.budget;
    bool fits = lookup->record_bytes + size <= memory->limit / 4 && budget_take(memory, size);
    lookup->record_bytes += fits ? size : 0;
    char *bytes = arena_alloc(fits ? &lookup->records : batch->arena, size), *out = bytes;
    if (!bytes)
        return fail_memory(err);
    for (uint32_t i = 0; i < batch->count; i++)
        out = mempcpy(out, records[i].data, records[i].len);
    *first = (struct join_entry){.record = bytes};
    if (fits)
        return 0;
    first->size = SPILLED;
    return spill_add(lookup->disk, &lookup->spill, bytes, size, &first->offset, err);
}

/* `entry` is its key's, or a free one. */
static int add_link(struct lookup *lookup, struct join_entry *entry, struct join_entry link,
                    struct error *err)
{
    const size_t before = lookup->links.capacity, number = lookup->links.len / sizeof link;
    if (!buf_reserve(&lookup->links, sizeof link))
        return fail_memory(err);
    if (number == UINT32_MAX ||
        (lookup->links.capacity > before &&
         !account_charge(&lookup->account, lookup->links.capacity - before)))
        return fail(err, E2BIG, "it has too many rows for --memory");
    if (!entry->size)
        *entry = (struct join_entry){link.hash, 1, .ring = {(uint32_t)number, 0}};
    link.hash = entry->ring.count ? link_at(lookup, entry->ring.last)->hash : (uint32_t)number;
    buf_add(&lookup->links, &link, sizeof link);
    link_at(lookup, entry->ring.last)->hash = (uint32_t)number;
    entry->ring.last = (uint32_t)number;
    entry->ring.count++;
    return 0;
}

int lookup_add(struct lookup *lookup, struct batch *batch, const struct cell *keys,
               const struct text *records, uint32_t *added, struct error *err)
{
    struct join_entry next, *entry;
    batch->may_split = false; /* its keys must not be added twice */
    int rc = keep(lookup, batch, records, &next, err);
    for (*added = 0; !rc && *added < batch->count; ++*added) {
        struct cell key = keys[batch->rows[*added]];
        uint32_t len = (uint32_t)records[*added].len;
        const char *known;
        next.hash = hash_of(key);
        if ((2 * lookup->count >= lookup->capacity && (rc = grow(lookup, err))) ||
            (rc = probe(lookup, key, next.hash, batch, &entry, &known, err)) ||
            (known && lookup->rule == REPEATS_STOP))
            break;
        struct join_entry own = next;
        own.size |= len;
        if (lookup->rule == REPEATS_ARE_KEPT)
            rc = add_link(lookup, entry, own, err);
        else if (!known)
            *entry = own;
        lookup->count += !known;
        lookup->all_records++;
        lookup->all_bytes += len;
        lookup->largest = MAX(lookup->largest, len);
        if (next.size & SPILLED)
            next.offset += len;
        else
            next.record += len;
    }
    return rc;
}

/* Either of `records` and `matches` is NULL; the other is zeroed, with an item for each selected
 * row. */
static inline int find(const struct lookup *lookup, struct batch *batch, const struct cell *keys,
                       const char **records, struct matches *matches, struct error *err)
{
    const uint32_t count = batch->count, mask = lookup->capacity - 1;
    uint32_t *hashes = ARENA_NEW(batch->arena, uint32_t, count + 2 * LOOK_AHEAD);
    if (!hashes || (!records && !matches))
        return fail_memory(err);
    for (uint32_t i = 0; i < count; i++)
        hashes[i] = hash_of(keys[batch->rows[i]]);
    int rc = 0;
    for (uint32_t i = 0; !rc && i < count; i++) {
        const struct join_entry *near = &lookup->entries[hashes[i + LOOK_AHEAD] & mask];
        __builtin_prefetch(&lookup->entries[hashes[i + 2 * LOOK_AHEAD] & mask]);
        __builtin_prefetch(matches && near->size ? (const char *)link_at(lookup, near->ring.last)
                                                 : near->record);
        struct cell key = keys[batch->rows[i]];
        struct join_entry *entry;
        const char *record = NULL;
        if (!cell_is_null(key) && !cell_fault(key))
            rc = probe(lookup, key, hashes[i], batch, &entry, &record, err);
        if (records)
            records[i] = record;
        else if (!rc && record)
            matches[i] = (struct matches){lookup_next(lookup, entry->ring.last), entry->ring.count};
    }
    return rc;
}

int lookup_find(const struct lookup *lookup, struct batch *batch, const struct cell *keys,
                const char ***records, struct error *err)
{
    return find(lookup, batch, keys, *records = ARENA_NEW(batch->arena, const char *, batch->count),
                NULL, err);
}

int lookup_find_all(const struct lookup *lookup, struct batch *batch, const struct cell *keys,
                    struct matches **matches, struct error *err)
{
    return find(lookup, batch, keys, NULL,
                *matches = ARENA_NEW(batch->arena, struct matches, batch->count), err);
}

uint32_t lookup_next(const struct lookup *lookup, uint32_t link)
{
    return link_at(lookup, link)->hash;
}

int lookup_load(const struct lookup *lookup, uint32_t link, struct batch *batch,
                const char **record, struct error *err)
{
    return load(lookup, link_at(lookup, link), batch, record, err);
}

struct record_sizes lookup_sizes(const struct lookup *lookup)
{
    return (struct record_sizes){lookup->all_bytes / MAX(lookup->all_records, 1), lookup->largest};
}
