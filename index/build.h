/* Checks a source from end to end, on all cores, and indexes it. */
#pragma once

#include "base/pool.h"
#include "index/table.h"

struct table_request {
    struct digest name; /* of the file, and of all settings that its index depends on */
    const struct input *input;
    const struct table_spec *spec;
};

/* `old` is an earlier version or NULL; if the file only grew, its blocks are kept. A table that
 * the store has no room for is built all the same, without statistics. A message about a guarded
 * table has no line number, since that would count hidden rows. */
int table_build(const struct table_request *request, const struct table *old, struct store *store,
                struct job *job, struct table **table, struct error *err);
