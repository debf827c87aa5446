#include "filters/join/lookup.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/account.h"
#include "base/cursor.h"
#include "base/util.h"

enum { FIRST_ENTRIES = 1024, LOOK_AHEAD = 16, SCRATCH_BYTES = 256 << 10 };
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
    struct record_shape shape, key_shape;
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

struct lookup *lookup_new(const struct lookup_terms *terms)
{
    struct lookup *lookup = malloc(sizeof *lookup);
    if (lookup)
        *lookup = (struct lookup){terms->shape,
                                  {1, NULL, terms->shape.has_labels},
                                  terms->disk,
                                  .account = {terms->memory},
                                  .rule = terms->rule};
    return lookup;
}

void lookup_drop_keys(struct lookup *lookup)
{
    free(lookup->entries);
    lookup->entries = NULL;
    buf_free(&lookup->links);
    account_close(&lookup->account);
}

void lookup_free(struct lookup *lookup)
{
    lookup_drop_keys(lookup);
    arena_free(&lookup->records);
    budget_give(lookup->account.budget, lookup->record_bytes);
    spill_close(lookup->spill);
    free(lookup);
}

static int charge(struct lookup *lookup, size_t bytes, struct error *err)
{
    if (account_charge(&lookup->account, bytes))
        return 0;
    return fail(err, E2BIG,
                account_is_too_large(&lookup->account)
                    ? "--memory is too small for the keys of this join; raise it"
                    : "other views hold the memory that this join needs; read fewer at once, or "
                      "raise --memory");
}

static int fail_count(struct error *err)
{
    return fail(err, E2BIG,
                "a join can look up a thousand million keys, in four thousand million rows");
}

static int grow(struct lookup *lookup, struct error *err)
{
    uint32_t capacity = lookup->capacity ? 2 * lookup->capacity : FIRST_ENTRIES;
    int rc = capacity ? charge(lookup, capacity * sizeof(struct join_entry), err) : fail_count(err);
    if (rc)
        return rc;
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

int lookup_read_run(const struct lookup *lookup, struct record_run *run, struct arena *arena,
                    struct error *err)
{
    if (run->bytes)
        return 0;
    char *bytes = arena_alloc(arena, run->size);
    if (!(run->bytes = bytes))
        return fail_memory(err);
    return spill_read(lookup->spill, run->offset, bytes, run->size, err);
}

/* A spilled record goes into `arena`. That counts as growth of `batch`, unless it is NULL. */
static int load(const struct lookup *lookup, const struct join_entry *entry, struct batch *batch,
                struct arena *arena, const char **record, struct error *err)
{
    if (!(entry->size & SPILLED)) {
        *record = entry->record;
        return 0;
    }
    struct record_run run = {.offset = entry->offset, .size = entry->size & ~SPILLED};
    int rc = batch ? batch_grow(batch, run.size, err) : 0;
    if (!rc)
        rc = lookup_read_run(lookup, &run, arena, err);
    *record = run.bytes;
    return rc;
}

/* Gives the key's entry and record; or a free entry and NULL. */
static int probe(const struct lookup *lookup, struct cell key, uint32_t hash, struct batch *batch,
                 struct arena *arena, struct join_entry **entry, const char **record,
                 struct error *err)
{
    const uint32_t mask = lookup->capacity - 1;
    for (uint32_t at = hash & mask; (*entry = &lookup->entries[at])->size; at = (at + 1) & mask) {
        if ((*entry)->hash != hash)
            continue;
        int rc =
            load(lookup,
                 lookup->rule == REPEATS_ARE_KEPT ? link_at(lookup, (*entry)->ring.last) : *entry,
                 batch, arena, record, err);
        if (rc)
            return rc;
        struct cell theirs;
        label_id label, row_label;
        record_get(&lookup->key_shape, *record, arena, &theirs, &label, &row_label);
        if (text_equal(cell_text(theirs), cell_text(key)) ||
            text_equal(lookup_matched_part(theirs), lookup_matched_part(key)))
            return 0;
    }
    *record = NULL;
    return 0;
}

/* Points `run` at a copy, in memory or in the spill. */
static int keep(struct lookup *lookup, struct record_run *run, struct error *err)
{
    struct budget *memory = lookup->account.budget;
    const char *bytes = run->bytes;
    run->bytes = NULL;
    if (lookup->record_bytes + run->size > memory->limit / 4 || !budget_take(memory, run->size))
        return spill_add(lookup->disk, &lookup->spill, bytes, run->size, &run->offset, err);
    lookup->record_bytes += run->size;
    return (run->bytes = arena_copy(&lookup->records, bytes, run->size)) ? 0 : fail_memory(err);
}

/* `entry` is its key's, or a free one. */
static int add_link(struct lookup *lookup, struct join_entry *entry, struct join_entry link,
                    struct error *err)
{
    const size_t before = lookup->links.capacity, number = lookup->links.len / sizeof link;
    if (!buf_reserve(&lookup->links, sizeof link))
        return fail_memory(err);
    if (number == UINT32_MAX)
        return fail_count(err);
    if (lookup->links.capacity > before && charge(lookup, lookup->links.capacity - before, err))
        return error_code(err->code);
    if (!entry->size)
        *entry = (struct join_entry){link.hash, 1, .ring = {(uint32_t)number, 0}};
    link.hash = entry->ring.count ? link_at(lookup, entry->ring.last)->hash : (uint32_t)number;
    buf_add(&lookup->links, &link, sizeof link);
    link_at(lookup, entry->ring.last)->hash = (uint32_t)number;
    entry->ring.last = (uint32_t)number;
    entry->ring.count++;
    return 0;
}

/* `own` says where the record is kept. */
static int add_record(struct lookup *lookup, struct cell key, struct join_entry own,
                      struct arena *scratch, bool *is_refused, struct error *err)
{
    struct join_entry *entry;
    const char *known;
    int rc = 2 * lookup->count >= lookup->capacity ? grow(lookup, err) : 0;
    own.hash = hash_of(key);
    if (rc || (rc = probe(lookup, key, own.hash, NULL, scratch, &entry, &known, err)) ||
        (*is_refused = known && lookup->rule == REPEATS_STOP))
        return rc;
    if (lookup->rule == REPEATS_ARE_KEPT)
        rc = add_link(lookup, entry, own, err);
    else if (!known)
        *entry = own;
    lookup->count += !known;
    lookup->all_records++;
    lookup->all_bytes += own.size & ~SPILLED;
    lookup->largest = MAX(lookup->largest, own.size & ~SPILLED);
    return rc;
}

/* Its scratch is not the job's, which could wait for a join that is waiting for this one. */
int lookup_add(struct lookup *lookup, struct record_run *run, struct job *job, uint32_t *added,
               struct error *err)
{
    const char *const first = run->bytes, *record = first;
    struct arena arena = {0}, scratch = {0};
    struct cell *cells = ARENA_NEW(&arena, struct cell, lookup->shape.count);
    label_id *labels = ARENA_NEW(&arena, label_id, lookup->shape.count), row_label;
    lookup->account.job = job;
    int rc = cells && labels ? 0 : fail_memory(err);
    if (!rc && !lookup->capacity)
        rc = grow(lookup, err);
    if (!rc && run->count)
        rc = keep(lookup, run, err);
    bool is_refused = false;
    for (*added = 0; !rc && !is_refused && *added < run->count; *added += !is_refused) {
        const char *end = record_get(&lookup->shape, record, &scratch, cells, labels, &row_label);
        if (!end) {
            rc = fail_memory(err);
            break;
        }
        const size_t at = (size_t)(record - first);
        const uint32_t size = (uint32_t)(end - record);
        rc = add_record(
            lookup, cells[0],
            run->bytes ? (struct join_entry){.size = size, .record = run->bytes + at}
                       : (struct join_entry){.size = size | SPILLED, .offset = run->offset + at},
            &scratch, &is_refused, err);
        record = end;
        if (scratch.size > SCRATCH_BYTES)
            arena_free(&scratch);
    }
    arena_free(&scratch);
    arena_free(&arena);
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
            rc = probe(lookup, key, hashes[i], batch, batch->arena, &entry, &record, err);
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
    return load(lookup, link_at(lookup, link), batch, batch->arena, record, err);
}

struct record_sizes lookup_sizes(const struct lookup *lookup)
{
    return (struct record_sizes){lookup->all_bytes / MAX(lookup->all_records, 1), lookup->largest};
}
