/* Checks a source from end to end, on all cores, and indexes it. */
#pragma once

#include "base/pool.h"
#include "formats/writers.h"
#include "index/table.h"

struct table_request {
    struct digest name; /* of the file, and of all settings that its index depends on */
    const char *path;   /* as it is served */
    const char *file;
    struct input *input;
    const struct table_spec *spec;
    const char *data; /* the folder that `file` is relative to; NULL if it has no name yet */
};

/* `old` is an earlier version or NULL; if the file only grew, its blocks are kept. A table that
 * the store has no room for is built all the same, without statistics. One with a malformed row is
 * built up to there, and has a fault. */
int table_build(const struct table_request *request, const struct table *old, struct store *store,
                struct job *job, struct table **table, struct error *err);
/* Puts a table's files last in line for eviction. False if it lacks its volume or its Bloom
 * filters. */
bool table_touch(const struct table *table);
/* Tells the owner. `cause` says why a table has no volume; it is NULL if it only lacks its Bloom
 * filters. */
void table_warn_of_refusal(struct store *store, const char *path, const char *cause);

/* Reads a table for its owner, and reports each fault where a build stops at the first. It appends
 * lines to `report`, and returns how many faults there were. */
uint64_t survey_table(const struct table *table, const struct input *input, const char *file,
                      const struct table_spec *spec, struct job *job, struct buf *report);
