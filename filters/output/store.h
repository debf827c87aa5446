/* All the rows of a view, for a format that must know them before its first byte.
 *
 * They lie in segments, any of which can be opened at any time, on any thread. Where the rows come
 * straight from an indexed table, the segments are its blocks, and nothing is copied. Otherwise the
 * pipeline is run, and its batches are kept in a spill file. Where a segment ends depends on hidden
 * rows, so it must never show. */
#pragma once

#include "base/profile.h"
#include "filters/plan.h"

struct row_store;

/* Ends `input`. The store lives as long as the plan. */
int row_store_open(struct plan *plan, struct pipeline *input, struct row_store **store,
                   struct error *err);
/* With unique names, and the types that their sources give them. */
struct schema row_store_columns(const struct row_store *store);
/* Comes before the calls below. */
int row_store_fill(struct row_store *store, struct job *job, uint64_t *segments, struct error *err);

/* Selects a segment's rows in a batch that has its job and arena. The slots are those of
 * row_store_columns(), and no cell is a fault. */
int row_store_read(const struct row_store *store, uint64_t segment, struct batch *batch,
                   struct error *err);
/* Likewise for one column alone. `*slot` goes from the store's to the batch's. */
int row_store_read_column(const struct row_store *store, uint64_t segment, uint32_t *slot,
                          struct batch *batch, struct error *err);

/* Takes a segment's number of rows, and a profile for each column. */
typedef int segment_taker(void *context, uint64_t segment, uint32_t rows,
                          const struct profile *profiles, struct job *job, struct error *err);
/* Calls it for each segment in turn. The profiles are made on all cores. */
int row_store_survey(const struct row_store *store, struct job *job, segment_taker *take,
                     void *context, struct error *err);
