/* Records by the text of their first cell, where `7.0` is `7`. They are kept in memory while the
 * budget allows, and spilled after that. One thread adds at a time; afterwards any number may look.
 */
#pragma once

#include "filters/record.h"
#include "index/store.h"

struct lookup;

/* What becomes of a record whose key is there already. */
enum repeats_rule { REPEATS_STOP, REPEATS_ARE_DROPPED, REPEATS_ARE_KEPT };

struct lookup_terms {
    struct record_shape shape; /* with no slots */
    enum repeats_rule rule;
    struct budget *memory;
    struct quota *disk;
    bool is_released; /* it is within a view with `auths`, so its reader may not see its records */
};

/* Records that lie one after another. */
struct record_run {
    const char *bytes; /* NULL if they are spilled */
    uint64_t offset;   /* in the spill */
    size_t size;
    uint32_t count;
};

/* NULL if memory is out. It can be searched after the first lookup_add(), even of no records. */
struct lookup *lookup_new(const struct lookup_terms *terms);
void lookup_free(struct lookup *lookup);
/* Copies the records, and points `run` at the copy. If it stops before a key that is there already,
 * `*added` is fewer than them. */
int lookup_add(struct lookup *lookup, struct record_run *run, struct job *job, uint32_t *added,
               struct error *err);
/* Brings a run that was added into memory, if it was spilled. This may go on beside lookup_add().
 */
int lookup_read_run(const struct lookup *lookup, struct record_run *run, struct arena *arena,
                    struct error *err);
/* Frees all but what lookup_read_run() needs. */
void lookup_drop_keys(struct lookup *lookup);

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
