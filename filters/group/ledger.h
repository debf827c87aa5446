/* A ledger: any number of entries, one for each key, that many threads merge theirs into.
 *
 * It is split by hash into shards, each with its own lock. A shard that cannot have the memory that
 * it needs is written to a spill file and starts again; at the end, its pieces are merged in a
 * ledger of their own. */
#pragma once

#include "filters/group/entry.h"
#include "index/store.h"

struct ledger;

/* It takes about `most` bytes of `memory` at most. The layout must outlive it. */
int ledger_open(const struct layout *layout, struct quota *disk, struct budget *memory,
                uint64_t most, struct ledger **ledger, struct error *err);
void ledger_close(struct ledger *ledger);

/* What the keys of the entries that are given to it must be hashed with. */
uint64_t ledger_seed(const struct ledger *ledger);
/* Fails if the set has run out of memory. It keeps no pointer into the set. */
int ledger_merge(struct ledger *ledger, const struct entry_set *set, struct arena *scratch,
                 struct error *err);

/* Takes a block of entries, on any thread. They last until it returns. */
typedef int ledger_visit(void *context, struct entry *const *entries, uint32_t count,
                         struct arena *scratch, struct error *err);

/* Splits the entries by time: those of buckets from `start` on move to `later`. */
struct ledger_cut {
    int64_t start;
    struct ledger *later; /* NULL if nothing is to move */
    struct text (*group_key)(const struct layout *layout, const struct entry *entry);
    atomic_ullong *moved; /* counts them */
};
/* Hands over once, in no order, every entry that does not move, and frees them all. */
int ledger_drain_before(struct ledger *ledger, const struct ledger_cut *cut, struct job *job,
                        ledger_visit *visit, void *context, struct error *err);
