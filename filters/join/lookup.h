/* Records by the text of their first cell, where `7.0` is `7`. They are kept in memory while the
 * budget allows, and spilled after that. One thread adds at a time; afterwards any number may look.
 */
#pragma once

#include "filters/record.h"
#include "index/store.h"

struct lookup;

/* It lasts as long as `arena`, and `shape` must too. Records are added by `job`. */
int lookup_open(struct arena *arena, const struct record_shape *shape, struct quota *disk,
                struct job *job, struct lookup **lookup, struct error *err);
/* Adds a record for each of the batch's selected rows, whose keys are `keys`. It stops before a key
 * that is there already, so `*added` may be fewer than them. */
int lookup_add(struct lookup *lookup, struct batch *batch, const struct cell *keys,
               const struct text *records, uint32_t *added, struct error *err);
/* `(*records)[i]` is the record for the batch's `i`th selected row, or NULL. */
int lookup_find(const struct lookup *lookup, struct batch *batch, const struct cell *keys,
                const char ***records, struct error *err);
