/* An aggregate table: any number of entries, one for each key, that many threads merge theirs into.
 *
 * It is split by hash into shards, each with its own lock. A shard that cannot have the memory that
 * it needs is written to a spill file and starts again; at the end, its pieces are merged in a
 * table of their own. */
#pragma once

#include "filters/aggregate/entry.h"
#include "index/store.h"

struct aggregate_table;

/* It takes about `most` bytes of `memory` at most. The layout must outlive it. */
int aggregate_table_open(const struct group_layout *layout, struct quota *disk,
                         struct budget *memory, uint64_t most, struct aggregate_table **table,
                         struct error *err);
void aggregate_table_close(struct aggregate_table *table);

/* What the keys of the entries that are given to it must be hashed with. */
uint64_t aggregate_table_seed(const struct aggregate_table *table);
/* Fails if the set has run out of memory. It keeps no pointer into the set. */
int aggregate_table_merge(struct aggregate_table *table, const struct entry_set *set,
                          struct arena *scratch, struct error *err);

/* Takes a block of entries, on any thread. They last until it returns. */
typedef int aggregate_table_visit(void *context, struct entry *const *entries, uint32_t count,
                                  struct arena *scratch, struct error *err);

/* Splits the entries by time: those of buckets from `start` on move to `later`. */
struct aggregate_table_cut {
    int64_t start;
    struct aggregate_table *later; /* NULL if nothing is to move */
    struct text (*group_key)(const struct group_layout *layout, const struct entry *entry);
    atomic_ullong *moved; /* counts them */
};
/* Hands over once, in no order, every entry that does not move, and frees them all. */
int aggregate_table_drain(struct aggregate_table *table, const struct aggregate_table_cut *cut,
                          struct job *job, aggregate_table_visit *visit, void *context,
                          struct error *err);
