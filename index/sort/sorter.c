/* Each thread adds to a pile of its own, and sorts it into a run when it is full. Runs stay in
 * memory while there is room, and then go to a spill file. They are merged as they are taken. */
#include <pthread.h>
#include <stdlib.h>

#include "base/each.h"
#include "base/util.h"
#include "index/sort/run.h"

enum {
    MOST_WORKSPACE = 32 << 20,
    LARGEST_PILE = 8 << 20,
    SMALLEST_READ = 8 << 10,
    LARGEST_READ = 64 << 10,
    LEAST_MERGE_MEMORY = 16 * SMALLEST_READ, /* less than a block, so it needs no budget */
    BLOCK_BYTES = 256 << 10,
    BLOCK_ENTRIES = 4096,
    LONG_ENTRY = 1 << 20,
};

/* Entries in no order, end to end. */
struct pile {
    struct pile *next;
    struct buf entries;
    size_t count;
    uint64_t charged;
};

struct sorter {
    struct quota *disk;
    struct budget *memory;
    uint64_t most, taken;
    uint64_t workspace;    /* for all piles, and later for merging */
    uint64_t room;         /* for runs in memory */
    uint64_t merge_charge; /* of the workspace */
    struct merge *merge;

    pthread_mutex_t lock; /* guards these */
    struct pile *idle;
    struct sort_bound bound;

    pthread_mutex_t runs_lock; /* guards these */
    struct buf runs;
    uint64_t held; /* by runs in memory */
    struct spill *spill;
    struct sort_marks marks;
};

static struct sorted_run *runs_of(const struct buf *runs, size_t *count)
{
    *count = runs->len / sizeof(struct sorted_run);
    return (struct sorted_run *)runs->data;
}

int sorter_open(struct quota *disk, struct budget *memory, uint64_t most, struct sorter **sorter,
                struct error *err)
{
    if (!(*sorter = malloc(sizeof **sorter)))
        return fail_memory(err);
    uint64_t share = memory->limit / 4, workspace = MIN(share / 4 * 3, MOST_WORKSPACE);
    **sorter = (struct sorter){.disk = disk,
                               .memory = memory,
                               .most = most,
                               .workspace = workspace,
                               .room = share - workspace,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .runs_lock = PTHREAD_MUTEX_INITIALIZER};
    return 0;
}

static void free_pile(struct sorter *sorter, struct pile *pile)
{
    budget_give(sorter->memory, pile->charged);
    buf_free(&pile->entries);
    free(pile);
}

static void drop_runs(struct sorter *sorter)
{
    size_t count;
    struct sorted_run *runs = runs_of(&sorter->runs, &count);
    for (size_t i = 0; i < count; i++)
        free(runs[i].bytes);
    buf_free(&sorter->runs);
    spill_close(sorter->spill);
    budget_give(sorter->memory, sorter->held);
    sorter->held = 0;
}

/* NULL if there is none. */
static struct pile *take_idle_pile(struct sorter *sorter)
{
    pthread_mutex_lock(&sorter->lock);
    struct pile *pile = sorter->idle;
    if (pile)
        sorter->idle = pile->next;
    pthread_mutex_unlock(&sorter->lock);
    return pile;
}

void sorter_close(struct sorter *sorter)
{
    if (!sorter)
        return;
    for (struct pile *pile; (pile = take_idle_pile(sorter));)
        free_pile(sorter, pile);
    merge_close(sorter->merge);
    drop_runs(sorter);
    budget_give(sorter->memory, sorter->merge_charge);
    free(sorter);
}

struct sort_bound sorter_bound(struct sorter *sorter)
{
    pthread_mutex_lock(&sorter->lock);
    struct sort_bound bound = sorter->bound;
    pthread_mutex_unlock(&sorter->lock);
    return bound;
}

static void tighten_bound(struct sorter *sorter, struct text key)
{
    pthread_mutex_lock(&sorter->lock);
    if (!sort_bound_excludes(&sorter->bound, key))
        sort_bound_set(&sorter->bound, key);
    pthread_mutex_unlock(&sorter->lock);
}

/* Empties the pile. */
static int make_run(struct sorter *sorter, struct pile *pile, struct sorted_run *run,
                    struct error *err)
{
    struct text last_key;
    int rc = pile_sort(pile->entries.data, pile->count, sorter->most, run, &last_key, err);
    if (!rc && pile->count >= sorter->most)
        tighten_bound(sorter, last_key);
    pile->entries.len = pile->count = 0;
    return rc;
}

static int spill_run(struct sorter *sorter, struct sorted_run *run, struct error *err)
{
    int rc = spill_add(sorter->disk, &sorter->spill, run->bytes, run->size, &run->offset, err);
    free(run->bytes);
    run->bytes = NULL;
    return rc;
}

static int flush_pile(struct sorter *sorter, struct pile *pile, struct error *err)
{
    struct sorted_run run;
    int rc = make_run(sorter, pile, &run, err);
    if (rc)
        return rc;
    pthread_mutex_lock(&sorter->runs_lock);
    struct text mark = marks_add_run(&sorter->marks, &run, sorter->most);
    if (mark.len)
        tighten_bound(sorter, mark);
    if (sorter->held + run.size <= sorter->room && budget_take(sorter->memory, run.size))
        sorter->held += run.size;
    else
        rc = spill_run(sorter, &run, err);
    buf_add(&sorter->runs, &run, sizeof run);
    if (!rc && (rc = buf_check(&sorter->runs, err)))
        free(run.bytes);
    pthread_mutex_unlock(&sorter->runs_lock);
    return rc;
}

/* Keeps only the entries that can be among the first. */
static int prune_pile(struct sorter *sorter, struct pile *pile, struct error *err)
{
    struct sorted_run run;
    int rc = make_run(sorter, pile, &run, err);
    if (rc)
        return rc;
    buf_add(&pile->entries, run.bytes, run.size);
    pile->count = sorter->most;
    free(run.bytes);
    return buf_check(&pile->entries, err);
}

/* What it takes while it is being sorted. */
static uint64_t pile_cost(const struct pile *pile)
{
    return 2 * pile->entries.len + PILE_SORT_OVERHEAD * pile->count;
}

static int pile_add(struct pile *pile, const struct sort_entry *entry, struct error *err)
{
    struct entry_head head = {(uint32_t)entry->key.len, (uint32_t)entry->payload.len};
    size_t size = sizeof head + entry->key.len + entry->payload.len;
    char *out = buf_reserve(&pile->entries, size);
    if (!out)
        return fail_memory(err);
    out = mempcpy(mempcpy(out, &head, sizeof head), entry->key.data, entry->key.len);
    if (entry->payload.len)
        memcpy(out, entry->payload.data, entry->payload.len);
    pile->entries.len += size;
    pile->count++;
    return 0;
}

/* A long entry is a run by itself, which saves the two copies that sorting a pile takes. */
static int spill_entry(struct sorter *sorter, const struct sort_entry *entry, struct error *err)
{
    if (entry->key.len > UINT32_MAX || entry->payload.len > UINT32_MAX)
        return fail(err, E2BIG, "a row is too long to sort");
    struct entry_head head = {(uint32_t)entry->key.len, (uint32_t)entry->payload.len};
    struct sorted_run run = {.size = sizeof head + entry->key.len + entry->payload.len};
    pthread_mutex_lock(&sorter->runs_lock);
    int rc = spill_add(sorter->disk, &sorter->spill, &head, sizeof head, &run.offset, err);
    if (!rc && !(rc = spill_append(sorter->spill, entry->key.data, entry->key.len, err)))
        rc = spill_append(sorter->spill, entry->payload.data, entry->payload.len, err);
    if (!rc)
        buf_add(&sorter->runs, &run, sizeof run);
    rc = rc ? rc : buf_check(&sorter->runs, err);
    pthread_mutex_unlock(&sorter->runs_lock);
    if (!rc && sorter->most == 1)
        tighten_bound(sorter, entry->key);
    return rc;
}

/* Charges for the pile's growth, or else empties it. */
static int settle_pile(struct sorter *sorter, struct pile *pile, struct error *err)
{
    int rc = pile->count / 2 >= sorter->most ? prune_pile(sorter, pile, err) : 0;
    uint64_t cost = pile_cost(pile);
    if (rc || cost <= pile->charged)
        return rc;
    if (budget_take(sorter->memory, cost - pile->charged)) {
        pile->charged = cost;
        return 0;
    }
    rc = flush_pile(sorter, pile, err);
    buf_free(&pile->entries);
    return rc;
}

int sorter_add(struct sorter *sorter, struct job *job, const struct sort_entry *entries,
               uint32_t count, struct error *err)
{
    int rc = job_check(job, err);
    if (rc || !count || !sorter->most)
        return rc;
    struct pile *pile = take_idle_pile(sorter);
    if (!pile && !(pile = calloc(1, sizeof *pile)))
        return fail_memory(err);
    uint64_t full = MIN(sorter->workspace / pool_cores(job->pool), LARGEST_PILE);
    for (uint32_t i = 0; !rc && i < count; i++) {
        if (entries[i].key.len + entries[i].payload.len > MAX(full / 2, LONG_ENTRY))
            rc = spill_entry(sorter, &entries[i], err);
        else if (!(rc = pile_add(pile, &entries[i], err)) && pile_cost(pile) > full)
            rc = flush_pile(sorter, pile, err);
    }
    if (rc || (rc = settle_pile(sorter, pile, err))) {
        free_pile(sorter, pile);
        return rc;
    }
    pthread_mutex_lock(&sorter->lock);
    pile->next = sorter->idle;
    sorter->idle = pile;
    pthread_mutex_unlock(&sorter->lock);
    return 0;
}

static int flush_idle_pile(void *sorter, uint64_t number, struct arena *scratch, struct error *err)
{
    (void)number, (void)scratch;
    struct pile *pile = take_idle_pile(sorter);
    int rc = pile->count ? flush_pile(sorter, pile, err) : 0;
    free_pile(sorter, pile);
    return rc;
}

/* How many of the runs can be merged at once: at least two, if there are two. */
static size_t merge_width(const struct sorter *sorter, const struct sorted_run *runs, size_t count,
                          size_t read_size)
{
    uint64_t needed = 0;
    for (size_t i = 0; i < count; i++) {
        needed += runs[i].bytes ? 0 : read_size;
        if (i >= 2 && needed > MAX(sorter->merge_charge, LEAST_MERGE_MEMORY))
            return i;
    }
    return count;
}

/* Adds the merge's first entry to a block, which goes to the spill file whenever it is full. */
static int write_entry(const struct merge *merge, size_t size, struct buf *block, struct job *job,
                       struct spill *spill, struct error *err)
{
    int rc = 0;
    for (size_t at = 0, len; !rc && at < size; at += len) {
        len = MIN(size - at, BLOCK_BYTES - block->len);
        rc = merge_copy(merge, at, len, block->data + block->len, err);
        if (rc || (block->len += len) < BLOCK_BYTES)
            continue;
        if (!(rc = spill_append(spill, block->data, block->len, err)))
            rc = job_yield(job, err);
        block->len = 0;
    }
    return rc;
}

/* Appends the first `most` entries of a merge to a spill file, as one run. */
static int write_merged(struct merge *merge, uint64_t most, struct job *job, struct spill *spill,
                        struct sorted_run *run, struct error *err)
{
    *run = (struct sorted_run){.offset = spill_size(spill)};
    struct buf block = {0};
    int rc = buf_reserve(&block, BLOCK_BYTES) ? job_yield(job, err) : fail_memory(err);
    bool lasts;
    for (const char *entry; !rc && most && (entry = merge_first(merge, &lasts)); most--)
        if (!(rc = write_entry(merge, entry_size(entry), &block, job, spill, err)))
            rc = merge_advance(merge, err);
    if (!rc)
        rc = spill_append(spill, block.data, block.len, err);
    buf_free(&block);
    run->size = spill_size(spill) - run->offset;
    return rc;
}

/* Replaces the runs with fewer and longer ones, in a new spill file. */
static int merge_pass(struct sorter *sorter, struct job *job, struct error *err)
{
    size_t count;
    const struct sorted_run *runs = runs_of(&sorter->runs, &count);
    struct buf merged = {0};
    struct spill *spill = NULL;
    int rc = spill_open(sorter->disk, &spill, err);
    for (size_t at = 0, width; !rc && at < count; at += width) {
        struct merge *merge = NULL;
        struct sorted_run run;
        width = merge_width(sorter, runs + at, count - at, SMALLEST_READ);
        if (!(rc = merge_open(runs + at, width, sorter->spill, SMALLEST_READ, &merge, err)) &&
            !(rc = write_merged(merge, sorter->most, job, spill, &run, err)))
            buf_add(&merged, &run, sizeof run);
        merge_close(merge);
    }
    drop_runs(sorter);
    sorter->runs = merged;
    sorter->spill = spill;
    return rc ? rc : buf_check(&merged, err);
}

static void charge_for_merging(struct sorter *sorter, const struct sorted_run *runs, size_t count)
{
    uint64_t wanted = 0;
    for (size_t i = 0; i < count; i++)
        wanted += runs[i].bytes ? 0 : LARGEST_READ;
    wanted = MIN(wanted, sorter->workspace);
    while (wanted && !budget_take(sorter->memory, wanted))
        wanted /= 2;
    sorter->merge_charge = wanted;
}

int sorter_finish(struct sorter *sorter, struct job *job, struct error *err)
{
    size_t count = 0;
    for (const struct pile *pile = sorter->idle; pile; pile = pile->next)
        count++;
    int rc = job_each(job, count, false, flush_idle_pile, sorter, err);
    const struct sorted_run *runs = runs_of(&sorter->runs, &count);
    if (rc || !count)
        return rc;
    charge_for_merging(sorter, runs, count);
    while (merge_width(sorter, runs, count, SMALLEST_READ) < count) {
        if ((rc = merge_pass(sorter, job, err)))
            return rc;
        runs = runs_of(&sorter->runs, &count);
    }
    size_t read_size = LARGEST_READ;
    while (merge_width(sorter, runs, count, read_size) < count)
        read_size /= 2;
    return merge_open(runs, count, sorter->spill, read_size, &sorter->merge, err);
}

int sorter_take(struct sorter *sorter, struct arena *arena, const char ***payloads, uint32_t *count,
                struct error *err)
{
    *count = 0;
    uint64_t wanted = sorter->merge ? MIN(BLOCK_ENTRIES, sorter->most - sorter->taken) : 0;
    if (!(*payloads = arena_alloc(arena, wanted * sizeof **payloads)))
        return fail_memory(err);
    int rc = 0;
    for (size_t bytes = 0; !rc && *count < wanted && bytes < BLOCK_BYTES;) {
        bool lasts;
        const char *entry = merge_first(sorter->merge, &lasts);
        if (!entry)
            break;
        struct entry_head head = entry_head(entry);
        size_t at = sizeof head + head.key_len;
        char *copy = lasts ? NULL : arena_alloc(arena, head.payload_len);
        if (!lasts && (rc = copy ? merge_copy(sorter->merge, at, head.payload_len, copy, err)
                                 : fail_memory(err)))
            break;
        (*payloads)[(*count)++] = lasts ? entry + at : copy;
        bytes += head.payload_len;
        sorter->taken++;
        rc = merge_advance(sorter->merge, err);
    }
    return rc;
}
