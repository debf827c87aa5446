#include "filters/aggregate/distinct.h"

#include <stdlib.h>

#include "base/each.h"
#include "base/hash.h"
#include "base/util.h"

enum {
    PARTITION_BITS = 8,
    PARTITIONS = 1 << PARTITION_BITS,
    LEAST_BYTES = 1 << 10, /* a partition keeps this much even when the budget is spent */
    MOST_BYTES = 256 << 10,
    RECENT = 1024,
    RESTS = 7, /* spills with no search for repeats, after one that found few */
    MERGED_GROUPS = 2048,
};

/* A stored value is this, its group's key, and its text, with no alignment. */
struct __attribute__((packed)) stored {
    uint32_t hash, len, key_len, aggregate;
    char bytes[];
};

struct value_ref {
    uint32_t hash, aggregate;
    struct text key, text;
};

/* Values in the spill file. Each piece is followed by where its partition's previous one is. */
struct distinct_piece {
    uint64_t offset, size;
};

struct distinct_partition {
    pthread_mutex_t lock;
    struct buf values;
    uint64_t count, spilled_count, spilled, charged;
    struct distinct_piece last; /* size 0 if it has not been spilled */
    uint32_t rests;
};

struct distinct {
    const struct group_layout *layout;
    struct quota *disk;
    struct budget *memory;
    uint64_t most, seed;
    bool is_inner; /* it holds one partition of another */
    pthread_mutex_t spill_lock;
    struct spill *spill;
    struct distinct_partition partitions[PARTITIONS];
};

int distinct_open(const struct group_layout *layout, struct quota *disk, struct budget *memory,
                  uint64_t most, struct distinct **opened, struct error *err)
{
    struct distinct *distinct = *opened = malloc(sizeof *distinct);
    if (!distinct)
        return fail_memory(err);
    *distinct = (struct distinct){layout, disk,       memory,
                                  most,   key_seed(), .spill_lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < PARTITIONS; i++)
        distinct->partitions[i].lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return 0;
}

static void release(struct distinct *distinct, struct distinct_partition *partition)
{
    buf_free(&partition->values);
    budget_give(distinct->memory, partition->charged);
    partition->charged = 0;
}

void distinct_close(struct distinct *distinct)
{
    for (size_t i = 0; distinct && i < PARTITIONS; i++)
        release(distinct, &distinct->partitions[i]);
    if (distinct)
        spill_close(distinct->spill);
    free(distinct);
}

static size_t stored_size(const struct stored *value)
{
    return sizeof *value + value->len;
}

static struct value_ref ref_of(const struct stored *value)
{
    return (struct value_ref){value->hash,
                              value->aggregate,
                              {value->bytes, value->key_len},
                              {value->bytes + value->key_len, value->len - value->key_len}};
}

static uint32_t hash_of(struct text text, uint32_t of_key, uint32_t aggregate, uint64_t seed)
{
    return key_hash(text, seed ^ ((uint64_t)of_key << 32 | aggregate));
}

/* Moves the first of each value to the front, and gives their size. `*count` is of the values. */
static int drop_repeats(char *values, size_t *size, uint64_t *count, struct error *err)
{
    const uint32_t mask = (uint32_t)(UINT64_MAX >> __builtin_clzll(2 * *count | 1));
    struct seen_value {
        uint32_t hash, after; /* 1 + where it starts */
    } *table = calloc((size_t)mask + 1, sizeof *table);
    if (!table)
        return fail_memory(err);
    char *out = values;
    *count = 0;
    for (const char *at = values, *end = values + *size; at < end;) {
        const struct stored *value = (const void *)at;
        const size_t len = stored_size(value);
        uint32_t place = value->hash & mask;
        while (table[place].after &&
               (table[place].hash != value->hash ||
                !key_matches((struct text){values + table[place].after - 1, len},
                             (struct text){at, len})))
            place = (place + 1) & mask;
        if (!table[place].after) {
            table[place] = (struct seen_value){value->hash, (uint32_t)(out + 1 - values)};
            out = (out == at ? out : (char *)memmove(out, at, len)) + len;
            ++*count;
        }
        at += len;
    }
    free(table);
    *size = (size_t)(out - values);
    return 0;
}

static int spill_partition(struct distinct *distinct, struct distinct_partition *partition,
                           struct error *err)
{
    struct buf *values = &partition->values;
    struct distinct_piece piece = {.size = values->len};
    buf_add(values, &partition->last, sizeof piece);
    int rc = buf_check(values, err);
    pthread_mutex_lock(&distinct->spill_lock);
    if (!rc)
        rc = spill_add(distinct->disk, &distinct->spill, values->data, values->len, &piece.offset,
                       err);
    pthread_mutex_unlock(&distinct->spill_lock);
    partition->last = piece;
    partition->spilled += piece.size;
    partition->spilled_count += partition->count;
    values->len = partition->count = 0;
    return rc;
}

static size_t share_of(const struct distinct *distinct)
{
    return MIN(MAX(distinct->most / PARTITIONS, LEAST_BYTES), MOST_BYTES);
}

/* Pays for what the partition has grown by, and makes room in it once it is full. */
static int settle(struct distinct *distinct, struct distinct_partition *partition,
                  struct error *err)
{
    struct buf *values = &partition->values;
    const size_t before = values->len, full = share_of(distinct) / 8 * 7;
    const bool is_paid = before <= MAX(partition->charged, LEAST_BYTES) ||
                         budget_take(distinct->memory, values->capacity - partition->charged);
    if (is_paid && before > MAX(partition->charged, LEAST_BYTES))
        partition->charged = values->capacity;
    if (is_paid && before < full)
        return 0;
    int rc = 0;
    if (partition->rests)
        partition->rests--;
    else if (!(rc = drop_repeats(values->data, &values->len, &partition->count, err)) &&
             values->len > before / 8 * 7 && !distinct->is_inner)
        partition->rests = RESTS;
    /* One huge value cannot be split any further. */
    bool stays = values->len <= (is_paid ? full : LEAST_BYTES) / 2 ||
                 (distinct->is_inner && partition->count == 1);
    if (stays && !is_paid) {
        budget_force(distinct->memory, values->capacity - partition->charged);
        partition->charged = values->capacity;
    }
    if (rc || stays || (rc = spill_partition(distinct, partition, err)))
        return rc;
    if (!is_paid || values->capacity > 2 * share_of(distinct))
        release(distinct, partition);
    return 0;
}

static int append(struct distinct *distinct, struct distinct_partition *partition,
                  const struct value_ref *const *refs, uint32_t count, struct error *err)
{
    int rc = 0;
    for (uint32_t i = 0; !rc && i < count; i++) {
        const struct value_ref *ref = refs[i];
        struct buf *values = &partition->values;
        const struct stored head = {ref->hash, (uint32_t)(ref->key.len + ref->text.len),
                                    (uint32_t)ref->key.len, ref->aggregate};
        const size_t size = stored_size(&head);
        char *out = values->len + size <= values->capacity ? values->data + values->len
                                                           : buf_reserve(values, size);
        if (!out)
            return fail_memory(err);
        text_copy_padded(text_copy_padded(mempcpy(out, &head, sizeof head), ref->key), ref->text);
        values->len += size;
        partition->count++;
        if (i + 1 == count || values->len >= MOST_BYTES)
            rc = settle(distinct, partition, err);
    }
    return rc;
}

static uint32_t partition_of(const struct value_ref *ref)
{
    return ref->hash >> (32 - PARTITION_BITS);
}

/* A batch of a very wide table has only a few rows, and sorting them would cost more. */
static int add_few_refs(struct distinct *distinct, const struct value_ref *refs, uint32_t count,
                        struct error *err)
{
    int rc = 0;
    for (const struct value_ref *ref = refs; !rc && ref < refs + count; ref++) {
        struct distinct_partition *partition = &distinct->partitions[partition_of(ref)];
        pthread_mutex_lock(&partition->lock);
        rc = append(distinct, partition, &ref, 1, err);
        pthread_mutex_unlock(&partition->lock);
    }
    return rc;
}

static int add_refs(struct distinct *distinct, const struct value_ref *refs, uint32_t count,
                    struct arena *scratch, struct error *err)
{
    if (count < PARTITIONS / 8)
        return add_few_refs(distinct, refs, count, err);
    const struct value_ref **sorted = arena_alloc(scratch, count * sizeof(void *));
    if (!sorted)
        return fail_memory(err);
    uint32_t starts[PARTITIONS], counts[PARTITIONS] = {0};
    for (uint32_t i = 0; i < count; i++)
        counts[partition_of(&refs[i])]++;
    for (uint32_t p = 0, end = 0; p < PARTITIONS; p++)
        starts[p] = end += counts[p];
    for (uint32_t i = 0; i < count; i++)
        sorted[--starts[partition_of(&refs[i])]] = &refs[i];
    int rc = 0;
    /* A partition that is busy is left for the second round. */
    for (uint32_t turn = 0; !rc && turn < 2 * PARTITIONS; turn++) {
        uint32_t p = turn % PARTITIONS;
        pthread_mutex_t *lock = &distinct->partitions[p].lock;
        if (!counts[p] || (turn < PARTITIONS ? pthread_mutex_trylock : pthread_mutex_lock)(lock))
            continue;
        rc = append(distinct, &distinct->partitions[p], sorted + starts[p], counts[p], err);
        pthread_mutex_unlock(lock);
        counts[p] = 0;
    }
    return rc;
}

/* Values that recur within the batch are mostly left out at once. */
int distinct_add(struct distinct *distinct, const struct feed *feed, struct error *err)
{
    const struct batch *batch = &feed->task->batch;
    const uint32_t aggregate = (uint32_t)(feed->aggregate - distinct->layout->aggregates);
    struct value_ref *refs = arena_alloc(batch->arena, batch->count * sizeof *refs), *ref = refs;
    const struct value_ref *recent[RECENT] = {0};
    if (!refs)
        return fail_memory(err);
    for (uint32_t i = 0; i < batch->count; i++) {
        struct cell cell = feed_cell(feed, i);
        if (cell_is_null(cell))
            continue;
        struct text key = entry_key(distinct->layout, feed->entries[i]), text = cell_text(cell);
        *ref = (struct value_ref){
            hash_of(text, key_hash(key, distinct->seed), aggregate, distinct->seed), aggregate, key,
            text};
        const struct value_ref **seen = &recent[ref->hash % RECENT];
        if (!*seen || (*seen)->hash != ref->hash || (*seen)->key.data != key.data ||
            !key_matches((*seen)->text, text))
            *seen = ref++;
    }
    return add_refs(distinct, refs, (uint32_t)(ref - refs), batch->arena, err);
}

struct distinct_finish {
    struct distinct *distinct, *later;
    struct aggregate_table *groups;
    struct aggregate_table_cut cut;
    struct job *job;
};

/* Under the other one's hash. */
static int move_values(struct distinct *to, struct value_ref *refs, uint32_t count,
                       struct arena *scratch, struct error *err)
{
    for (struct value_ref *ref = refs; ref < refs + count; ref++)
        ref->hash = hash_of(ref->text, key_hash(ref->key, to->seed), ref->aggregate, to->seed);
    return add_refs(to, refs, count, scratch, err);
}

/* Counts the next few of some values that have no repeats, or moves them. */
static int count_some(const struct distinct_finish *finish, struct text *values, struct error *err)
{
    struct entry_set set = {.layout = finish->distinct->layout};
    const uint64_t seed = aggregate_table_seed(finish->groups);
    struct value_ref moved[RECENT];
    uint32_t moved_count = 0;
    bool has_room = set_reserve(&set, 1);
    while (has_room && values->len && set.count < MERGED_GROUPS && moved_count < RECENT) {
        const struct stored *value = (const void *)values->data;
        const struct value_ref ref = ref_of(value);
        *values =
            (struct text){values->data + stored_size(value), values->len - stored_size(value)};
        if (finish->later && key_start(ref.key) >= finish->cut.start) {
            moved[moved_count++] = ref;
            continue;
        }
        struct entry *group = set_find(&set, ref.key, key_hash(ref.key, seed));
        if ((has_room = group))
            ++*(uint64_t *)state_of(group, &set.layout->aggregates[ref.aggregate]);
    }
    struct arena scratch = {0};
    int rc = aggregate_table_merge(finish->groups, &set, &scratch, err);
    if (!rc && moved_count) {
        *finish->cut.moved += moved_count;
        rc = move_values(finish->later, moved, moved_count, &scratch, err);
    }
    arena_free(&scratch);
    set_clear(&set);
    return rc;
}

static int count_values(const struct distinct_finish *finish, char *values, size_t size,
                        uint64_t count, struct error *err)
{
    int rc = count ? drop_repeats(values, &size, &count, err) : 0;
    for (struct text rest = {values, size}; !rc && rest.len;)
        rc = count_some(finish, &rest, err);
    return rc;
}

/* `bytes` has room for a piece's tail too. Moves to the piece before it. */
static int read_piece(const struct distinct *distinct, struct distinct_piece *piece, char *bytes,
                      struct error *err)
{
    int rc = spill_read(distinct->spill, piece->offset, bytes, piece->size + sizeof *piece, err);
    if (!rc)
        memcpy(piece, bytes + piece->size, sizeof *piece);
    return rc;
}

static int count_spilled(const struct distinct_finish *finish,
                         const struct distinct_partition *partition, struct arena *scratch,
                         struct error *err)
{
    char *values = arena_alloc(scratch, partition->spilled + sizeof partition->last), *at = values;
    int rc = values ? 0 : fail_memory(err);
    for (struct distinct_piece piece = partition->last; !rc && piece.size;) {
        size_t size = piece.size;
        rc = read_piece(finish->distinct, &piece, at, err);
        at += size;
    }
    return rc ? rc
              : count_values(finish, values, partition->spilled, partition->spilled_count, err);
}

static int move_piece(const struct distinct *distinct, struct distinct_piece *piece,
                      struct distinct *inner, struct arena *scratch, struct error *err)
{
    const size_t size = piece->size;
    char *bytes = arena_alloc(scratch, size + sizeof *piece);
    int rc = bytes ? read_piece(distinct, piece, bytes, err) : fail_memory(err);
    for (const char *at = bytes; !rc && at < bytes + size;) {
        struct value_ref refs[RECENT];
        uint32_t count = 0;
        for (; count < RECENT && at < bytes + size; at += stored_size((const void *)at))
            refs[count++] = ref_of((const void *)at);
        rc = move_values(inner, refs, count, scratch, err);
    }
    return rc;
}

/* For a partition that is too large to be counted in memory. */
static int count_in_parts(const struct distinct_finish *finish,
                          const struct distinct_partition *partition, uint64_t most,
                          struct arena *scratch, struct error *err)
{
    const struct distinct *distinct = finish->distinct;
    struct distinct *inner;
    int rc = distinct_open(distinct->layout, distinct->disk, distinct->memory, most, &inner, err);
    if (!rc)
        inner->is_inner = true;
    for (struct distinct_piece piece = partition->last; !rc && piece.size; arena_reset(scratch))
        if (!(rc = job_yield(finish->job, err)))
            rc = move_piece(distinct, &piece, inner, scratch, err);
    if (!rc)
        rc = distinct_finish(inner, finish->groups, finish->later, finish->cut, finish->job, err);
    distinct_close(inner);
    return rc;
}

/* The first round empties memory, so that the second has all of it. */
static int empty_partition(void *context, uint64_t number, struct arena *scratch, struct error *err)
{
    (void)scratch;
    const struct distinct_finish *finish = context;
    struct distinct_partition *partition = &finish->distinct->partitions[number];
    struct buf *values = &partition->values;
    int rc = 0;
    if (!partition->last.size)
        rc = count_values(finish, values->data, values->len, partition->count, err);
    else if (values->len)
        rc = spill_partition(finish->distinct, partition, err);
    release(finish->distinct, partition);
    return rc;
}

static int reload_partition(void *context, uint64_t number, struct arena *scratch,
                            struct error *err)
{
    const struct distinct_finish *finish = context;
    const struct distinct *distinct = finish->distinct;
    const struct distinct_partition *partition = &distinct->partitions[number];
    uint64_t most = distinct->most / (distinct->is_inner ? 1 : pool_cores(finish->job->pool));
    if (partition->spilled <= MIN(MAX(most / 4, MOST_BYTES), ARENA_LARGE / 2))
        return count_spilled(finish, partition, scratch, err);
    return count_in_parts(finish, partition, most, scratch, err);
}

int distinct_finish(struct distinct *distinct, struct aggregate_table *groups,
                    struct distinct *later, struct aggregate_table_cut cut, struct job *job,
                    struct error *err)
{
    struct distinct_finish finish = {distinct, later, groups, cut, job};
    int rc = job_each(job, PARTITIONS, distinct->is_inner, empty_partition, &finish, err);
    return rc || !distinct->spill
               ? rc
               : job_each(job, PARTITIONS, distinct->is_inner, reload_partition, &finish, err);
}
