/* The numbers of a `median` that its runs (median.h) cannot take. They are tallied apart from their
 * groups, so one group may have more of them than fit in memory. */
#pragma once

#include "filters/aggregate/median.h"
#include "filters/aggregate/table.h"

struct values;

/* `layout` is that of the groups. */
int values_open(const struct group_layout *layout, struct quota *disk, struct budget *memory,
                uint64_t most, struct values **values, struct error *err);
void values_close(struct values *values);

/* Any number of threads may call it at once. */
int values_add(struct values *values, const struct feed *feed, struct error *err);
/* Merges what the values come to into their aggregates' states. Unless `later` is NULL, it gets
 * those of the groups that `cut` moves. */
int values_finish(struct values *values, struct aggregate_table *groups, struct values *later,
                  struct aggregate_table_cut cut, struct job *job, struct error *err);
/* Before that: if it has tallied the numbers of any median, it tallies these too. */
int values_adopt(struct values *values, const struct median_runs *runs, struct job *job,
                 struct error *err);
