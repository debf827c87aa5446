/* The values that `count_distinct` must see all of. They are kept apart from their groups, so one
 * group may have more of them than fit in memory.
 *
 * Values are appended to partitions, by hash. A partition that is full is rid of its repeats,
 * within one core's cache, and is spilled if that frees too little. At the end each is counted by
 * itself. */
#pragma once

#include "filters/aggregate/table.h"

struct distinct;

/* `layout` is that of the groups. It takes about `most` bytes of `memory` at most. */
int distinct_open(const struct group_layout *layout, struct quota *disk, struct budget *memory,
                  uint64_t most, struct distinct **distinct, struct error *err);
void distinct_close(struct distinct *distinct);
/* Any number of threads may call it at once. */
int distinct_add(struct distinct *distinct, const struct feed *feed, struct error *err);
/* Adds the counts to their aggregates' states. Unless `later` is NULL, it gets the values of the
 * groups that `cut` moves. */
int distinct_finish(struct distinct *distinct, struct aggregate_table *groups,
                    struct distinct *later, struct aggregate_table_cut cut, struct job *job,
                    struct error *err);
