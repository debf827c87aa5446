/* Records by the text of their first cell, where `7.0` is `7`. They are kept in memory while the
 * budget allows, and spilled after that. One thread adds at a time; afterwards any number may look.
 */
#pragma once

#include "filters/record.h"
#include "index/store.h"

struct lookup;

/* What becomes of a record whose key is there already. */
enum repeats_rule { REPEATS_STOP, REPEATS_ARE_DROPPED, REPEATS_ARE_KEPT };

/* It lasts as long as `arena`, and `shape` must too. Records are added by `job`. */
int lookup_open(struct arena *arena, const struct record_shape *shape, enum repeats_rule rule,
                struct quota *disk, struct job *job, struct lookup **lookup, struct error *err);
/* Adds a record for each of the batch's selected rows, whose keys are `keys`. If it stops before a
 * key that is there already, `*added` is fewer than them. */
int lookup_add(struct lookup *lookup, struct batch *batch, const struct cell *keys,
               const struct text *records, uint32_t *added, struct error *err);
/* `(*records)[i]` is the record for the batch's `i`th selected row, or NULL. */
int lookup_find(const struct lookup *lookup, struct batch *batch, const struct cell *keys,
                const char ***records, struct error *err);

/* Where repeats are kept, in place of that: a key's records are a list of links, in the order in
 * which they were added. */
struct matches {
    uint32_t first, count;
};

int lookup_find_all(const struct lookup *lookup, struct batch *batch, const struct cell *keys,
                    struct matches **matches, struct error *err);
uint32_t lookup_next(const struct lookup *lookup, uint32_t link);
int lookup_load(const struct lookup *lookup, uint32_t link, struct batch *batch,
                const char **record, struct error *err);

/* Of the records, in bytes. */
struct record_sizes {
    uint64_t mean, largest;
};

struct record_sizes lookup_sizes(const struct lookup *lookup);
/* What must be the same in keys that match: their text, less the `.0` of a whole number. */
struct text lookup_matched_part(struct cell key);
