#include "filters/aggregate/table.h"

#include <stdlib.h>

#include "base/each.h"
#include "base/util.h"

enum {
    SHARD_BITS = 6,
    SHARDS = 1 << SHARD_BITS,
    PIECE_BYTES = 128 << 10,
    VISIT_ENTRIES = 2048,
    /* A table keeps this much even when the budget is spent, or it could never finish. */
    LEAST_BYTES = 256 << 10,
    /* A shard that spilled no more is merged in one go, so only one for each core is in memory. */
    BRIEF_BYTES = 1 << 20,
};

/* Packed entries in the spill file. Each piece starts with where its shard's previous one is. */
struct table_piece {
    uint64_t offset, size;
};

struct shard {
    pthread_mutex_t lock;
    struct entry_set set;
    uint64_t held, overdrawn; /* bytes, and those of them that the budget did not have */
    uint64_t spilled;         /* bytes */
    struct table_piece last;  /* size 0 if it has not been spilled */
};

struct aggregate_table {
    const struct group_layout *layout;
    struct quota *disk;
    struct budget *memory;
    uint64_t most, seed;
    atomic_ullong held;
    bool is_inner; /* it holds one shard of another */
    bool is_brief; /* that, and it neither spills nor gives up its core */
    pthread_mutex_t spill_lock;
    struct spill *spill;
    struct shard shards[SHARDS];
};

int aggregate_table_open(const struct group_layout *layout, struct quota *disk,
                         struct budget *memory, uint64_t most, struct aggregate_table **opened,
                         struct error *err)
{
    struct aggregate_table *table = *opened = malloc(sizeof *table);
    if (!table)
        return fail_memory(err);
    *table = (struct aggregate_table){.layout = layout,
                                      .disk = disk,
                                      .memory = memory,
                                      .most = most,
                                      .seed = key_seed(),
                                      .spill_lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < SHARDS; i++)
        table->shards[i] = (struct shard){.lock = PTHREAD_MUTEX_INITIALIZER, .set.layout = layout};
    return 0;
}

static void release(struct aggregate_table *table, struct shard *shard)
{
    set_clear(&shard->set);
    table->held -= shard->held;
    budget_give(table->memory, shard->held - shard->overdrawn);
    table->memory->used -= shard->overdrawn;
    shard->held = shard->overdrawn = 0;
}

void aggregate_table_close(struct aggregate_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < SHARDS; i++)
        release(table, &table->shards[i]);
    spill_close(table->spill);
    free(table);
}

uint64_t aggregate_table_seed(const struct aggregate_table *table)
{
    return table->seed;
}

static int write_piece(struct aggregate_table *table, struct shard *shard, struct buf *bytes,
                       struct error *err)
{
    int rc = buf_check(bytes, err);
    pthread_mutex_lock(&table->spill_lock);
    if (!rc && !table->spill)
        rc = spill_open(table->disk, &table->spill, err);
    if (!rc) {
        shard->last = (struct table_piece){spill_size(table->spill), bytes->len};
        shard->spilled += bytes->len;
        rc = spill_append(table->spill, bytes->data, bytes->len, err);
    }
    pthread_mutex_unlock(&table->spill_lock);
    bytes->len = 0;
    return rc;
}

static int spill_shard(struct aggregate_table *table, struct shard *shard, struct error *err)
{
    struct buf bytes = {0};
    int rc = 0;
    for (uint32_t at = 0, left = shard->set.count; !rc && left; at++) {
        struct entry *entry = shard->set.buckets[at].entry;
        if (!entry)
            continue;
        if (!bytes.len)
            buf_add(&bytes, &shard->last, sizeof shard->last);
        entry_pack(table->layout, entry, &bytes);
        if (--left == 0 || bytes.len >= PIECE_BYTES)
            rc = write_piece(table, shard, &bytes, err);
    }
    buf_free(&bytes);
    release(table, shard);
    return rc;
}

/* Pays for what the shard has grown by, or else spills it. */
static int settle_shard(struct aggregate_table *table, struct shard *shard, struct error *err)
{
    uint64_t growth = set_bytes(&shard->set) - shard->held;
    if (!growth)
        return 0;
    shard->held += growth;
    uint64_t held = atomic_fetch_add(&table->held, growth) + growth;
    if (held <= table->most && budget_take(table->memory, growth))
        return 0;
    /* An overdraft is on the user's share alone: their other work spills for it, and nobody else's.
     */
    table->memory->used += growth;
    shard->overdrawn += growth;
    /* One huge entry cannot be split any further. */
    bool stays =
        held <= LEAST_BYTES || table->is_brief || (table->is_inner && shard->set.count == 1);
    return stays ? 0 : spill_shard(table, shard, err);
}

static inline __attribute__((always_inline)) void prefetch_entry(const struct group_layout *layout,
                                                                 const struct entry *entry)
{
    __builtin_prefetch(entry);
    __builtin_prefetch(entry_key(layout, entry).data + sizeof(uint64_t));
}

static int merge_shard(struct aggregate_table *table, struct shard *shard,
                       struct entry *const *entries, uint32_t count, struct error *err)
{
    struct entry_set *set = &shard->set;
    if (!set_reserve(set, 1))
        return fail_memory(err);
    /* Buckets, and then entries, are asked for early so that their cache misses overlap. */
    for (uint32_t i = 0; i < count; i++)
        __builtin_prefetch(&set->buckets[entries[i]->hash & (set->size - 1)]);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t hash = entries[i]->hash, at = hash & (set->size - 1);
        while (set->buckets[at].entry && set->buckets[at].hash != hash)
            at = (at + 1) & (set->size - 1);
        if (set->buckets[at].entry)
            prefetch_entry(set->layout, set->buckets[at].entry);
    }
    for (uint32_t i = 0; i < count && !set->heap.failed; i++) {
        struct entry *entry = set_find(set, entry_key(set->layout, entries[i]), entries[i]->hash);
        if (entry)
            entry_merge(set->layout, entry, entries[i], &set->heap);
    }
    return set->heap.failed ? fail_memory(err) : settle_shard(table, shard, err);
}

static uint32_t shard_of(const struct entry *entry)
{
    return entry->hash >> (32 - SHARD_BITS);
}

static int merge_entries(struct aggregate_table *table, struct entry *const *entries,
                         uint32_t count, struct arena *scratch, struct error *err)
{
    struct entry **sorted = arena_alloc(scratch, count * sizeof(struct entry *));
    if (!sorted)
        return fail_memory(err);
    uint32_t starts[SHARDS] = {0}, counts[SHARDS] = {0};
    for (uint32_t i = 0; i < count; i++)
        counts[shard_of(entries[i])]++;
    for (uint32_t s = 0, end = 0; s < SHARDS; s++)
        starts[s] = end += counts[s];
    for (uint32_t i = 0; i < count; i++)
        sorted[--starts[shard_of(entries[i])]] = entries[i];
    int rc = 0;
    /* A shard that is busy is left for the second round. */
    for (uint32_t turn = 0; !rc && turn < 2 * SHARDS; turn++) {
        uint32_t s = turn % SHARDS;
        pthread_mutex_t *lock = &table->shards[s].lock;
        if (!counts[s] || (turn < SHARDS ? pthread_mutex_trylock(lock) : pthread_mutex_lock(lock)))
            continue;
        rc = merge_shard(table, &table->shards[s], sorted + starts[s], counts[s], err);
        pthread_mutex_unlock(lock);
        counts[s] = 0;
    }
    return rc;
}

int aggregate_table_merge(struct aggregate_table *table, const struct entry_set *set,
                          struct arena *scratch, struct error *err)
{
    struct entry **entries = set->heap.failed ? NULL : set_list(set, scratch);
    return entries ? merge_entries(table, entries, set->count, scratch, err) : fail_memory(err);
}

struct drain {
    struct aggregate_table *table;
    const struct aggregate_table_cut *cut;
    struct job *job;
    aggregate_table_visit *visit;
    void *context;
};

/* Merges a piece into `inner`, and moves to the piece before it. */
static int load_piece(const struct aggregate_table *table, struct table_piece *piece,
                      struct aggregate_table *inner, struct arena *scratch, struct error *err)
{
    const struct group_layout *layout = table->layout;
    char *bytes = arena_alloc(scratch, piece->size);
    struct entry **entries =
        arena_alloc(scratch, piece->size / layout->key_at * sizeof(struct entry *));
    if (!bytes || !entries)
        return fail_memory(err);
    int rc = spill_read(table->spill, piece->offset, bytes, piece->size, err);
    if (rc)
        return rc;
    uint32_t count = 0;
    for (char *at = bytes + sizeof *piece; at < bytes + piece->size;) {
        struct entry *entry = entries[count++] = (struct entry *)at;
        entry->hash = key_hash(entry_key(layout, entry), inner->seed);
        at = entry_unpack(layout, entry);
    }
    memcpy(piece, bytes, sizeof *piece);
    return merge_entries(inner, entries, count, scratch, err);
}

/* Visits the entries that stay, and moves the others. */
static int hand_over(const struct drain *drain, struct entry **entries, uint32_t count,
                     struct arena *scratch, struct error *err)
{
    const struct aggregate_table_cut *cut = drain->cut;
    struct aggregate_table *later = cut->later;
    uint32_t before = count;
    for (uint32_t i = count; later && i--;) {
        struct entry *entry = entries[i];
        if (key_start(cut->group_key(later->layout, entry)) < cut->start)
            continue;
        entry->hash = key_hash(entry_key(later->layout, entry), later->seed);
        entries[i] = entries[--before];
        entries[before] = entry;
    }
    if (before < count)
        *cut->moved += count - before;
    int rc = later ? merge_entries(later, entries + before, count - before, scratch, err) : 0;
    return rc || !before ? rc : drain->visit(drain->context, entries, before, scratch, err);
}

static int drain_held(const struct drain *drain, const struct entry_set *set, struct arena *scratch,
                      struct error *err)
{
    struct entry *entries[VISIT_ENTRIES];
    int rc = 0;
    for (uint32_t at = 0, count = 0, left = set->count; !rc && left; at++) {
        if (!(entries[count] = set->buckets[at].entry))
            continue;
        prefetch_entry(set->layout, entries[count++]);
        if (--left && count < VISIT_ENTRIES)
            continue;
        rc = hand_over(drain, entries, count, scratch, err);
        if (!rc && left)
            rc = job_yield(drain->job, err);
        arena_reset(scratch);
        count = 0;
    }
    return rc;
}

static int drain_spilled(const struct drain *drain, const struct shard *shard,
                         struct arena *scratch, struct error *err)
{
    const struct aggregate_table *table = drain->table;
    uint64_t most = table->is_inner ? table->most : table->most / pool_cores(drain->job->pool);
    struct aggregate_table *inner;
    int rc = aggregate_table_open(table->layout, table->disk, table->memory, most, &inner, err);
    if (rc)
        return rc;
    inner->is_inner = true;
    inner->is_brief = shard->spilled <= BRIEF_BYTES;
    for (struct table_piece piece = shard->last; !rc && piece.size; arena_reset(scratch))
        if (inner->is_brief || !(rc = job_yield(drain->job, err)))
            rc = load_piece(table, &piece, inner, scratch, err);
    for (size_t i = 0; !rc && inner->is_brief && i < SHARDS; i++)
        rc = drain_held(drain, &inner->shards[i].set, scratch, err);
    if (!rc && !inner->is_brief)
        rc =
            aggregate_table_drain(inner, drain->cut, drain->job, drain->visit, drain->context, err);
    aggregate_table_close(inner);
    return rc;
}

/* The first round empties memory, so that the second has all of it. */
static int empty_shard(void *context, uint64_t number, struct arena *scratch, struct error *err)
{
    const struct drain *drain = context;
    struct shard *shard = &drain->table->shards[number];
    if (shard->last.size)
        return spill_shard(drain->table, shard, err);
    int rc = drain_held(drain, &shard->set, scratch, err);
    release(drain->table, shard);
    return rc;
}

static int reload_shard(void *context, uint64_t number, struct arena *scratch, struct error *err)
{
    const struct drain *drain = context;
    const struct shard *shard = &drain->table->shards[number];
    return shard->last.size ? drain_spilled(drain, shard, scratch, err) : 0;
}

int aggregate_table_drain(struct aggregate_table *table, const struct aggregate_table_cut *cut,
                          struct job *job, aggregate_table_visit *visit, void *context,
                          struct error *err)
{
    struct drain drain = {table, cut, job, visit, context};
    int rc = job_each(job, SHARDS, table->is_inner, empty_shard, &drain, err);
    if (!rc && table->spill)
        rc = job_each(job, SHARDS, table->is_inner, reload_shard, &drain, err);
    return rc;
}
