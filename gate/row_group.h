/* One row group's raw cells, from the index's columns where it has them, and else from the source.
 *
 * The source is read only once some cell needs it. What is read there becomes a chunk for the next
 * scan. For the gate's own files only. */
#pragma once

#include "gate/opened.h"
#include "index/chunk.h"
#include "index/columns.h"

/* What the row groups of one scan share. */
struct row_groups {
    const struct opened *opened;
    const struct table_reader *reader;
    const struct producer **producers; /* NULL if the table has no columns */
    atomic_uint opened_count;
    /* A sequential source cannot be read for one row group alone. So all its fields are stored, and
     * it is passed by only where they all are. */
    bool is_sequential;
    bool needs_source;    /* for more than cells, so it is never passed by */
    pthread_mutex_t lock; /* over such a source */
};

struct row_group {
    struct batch *raw; /* its slots are fields, and it selects the rows that are well formed */
    /* The rest is the row group's own. */
    struct row_groups *all;
    uint64_t number;
    struct arena *arena;
    struct text bytes;    /* of the source, verified; no data until they are fetched */
    struct batch *parsed; /* from those */
    struct batch stored;  /* `raw`, if it has a region */
    struct region region;
    struct chunk **chunks; /* by field, once they are read */
};

int row_groups_open(struct row_groups *all, const struct opened *opened,
                    const struct table_reader *reader, struct arena *arena, struct error *err);
/* Makes every chunk that is missing, and then has `finish` add to each row group. */
int row_groups_store(struct row_groups *all, int (*finish)(struct row_group *, struct error *),
                     struct job *job, struct error *err);

/* The first step, which for a sequential source is taken in order. `group` must not move. */
int row_group_fetch(struct row_group *group, struct row_groups *all, uint64_t number,
                    struct arena *arena, struct error *err);
int row_group_open(struct row_group *group, struct job *job, struct error *err);
/* Fills `cells`, by row number, for any rows. */
int row_group_cells(struct row_group *group, uint32_t field, const uint32_t *rows, uint32_t count,
                    struct cell *cells, struct error *err);
/* NULL if the index has none. */
int row_group_chunk(struct row_group *group, uint32_t field, const struct chunk **chunk,
                    struct error *err);
/* The source's own batch, for the format's spans; or NULL if taking that many fields from the
 * columns is quicker. */
int row_group_source(struct row_group *group, uint32_t field, uint32_t width,
                     const struct batch **parsed, struct error *err);
/* For a table that is keyed. */
int row_group_keys(struct row_group *group, struct row_keys *keys, struct error *err);
/* `*bytes` is NULL unless the index has profiles of that size. `*is_wanted` is whether it would
 * keep them. With no bytes, the second call notes that there can be none. */
int row_group_profiles(struct row_group *group, size_t len, const char **bytes, bool *is_wanted,
                       struct error *err);
void row_group_keep_profiles(struct row_group *group, struct buf *bytes);
