/* A grouping: it takes batches, and then gives a record for each group, in order of first
 * appearance. A record has the keys, and then the aggregates.
 *
 * Each batch is grouped on its own, in its thread's cache, and then merged into a shared aggregate
 * table. Merging is exact, so neither the number of threads nor the borders of batches can show. */
#pragma once

#include "filters/aggregate/entry.h"
#include "filters/record.h"
#include "index/store.h"

struct grouping;

struct record_shape grouping_shape(const struct group_layout *layout);

/* The layout is settled, and outlives the grouping. Close it even if this fails. */
int grouping_open(const struct group_layout *layout, struct quota *disk, struct budget *memory,
                  struct grouping **grouping, struct error *err);
void grouping_close(struct grouping *grouping);
/* Comes before grouping_add(). It makes the columns, and announces the batch's own groups, so a
 * batch that is too large is found out before any of its rows has been counted. */
int grouping_prepare(const struct group_layout *layout, struct batch *batch, struct error *err);

/* Takes the selected rows; any number of threads may call it at once. A cell that cannot be read
 * becomes the task's fault, and spoils the groups of the rows from there on. */
int grouping_add(struct grouping *grouping, struct task *task, struct error *err);
/* In place of that, where there is no key and each aggregate is count(). */
int grouping_add_count(struct grouping *grouping, uint64_t rows, struct error *err);
/* `later` is NULL but for a timed layout. Then only the buckets before `start` are finished, to be
 * taken in order of time, and the rest move to `later`, which has the same layout. */
int grouping_finish(struct grouping *grouping, int64_t start, struct grouping *later,
                    struct job *job, struct error *err);
/* How many groups and kept values have moved to it. */
uint64_t grouping_inherited(const struct grouping *grouping);
/* About the next block of records; none at the end. They last as long as both `arena` and the
 * grouping. A result with too many digits is a fault in its cell. One thread calls it at a time. */
int grouping_take(struct grouping *grouping, struct arena *arena, const char ***records,
                  uint32_t *count, struct error *err);
