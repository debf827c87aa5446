/* Builds a join's lookup, and shares it among one user's joins that have the same records. So the
 * parts of a view, read together, need the memory of one.
 *
 * Each join still reads its other view for itself, through the gate. It shares only as far as the
 * digest of its records is the same, so it never gets a record that it did not read. */
#pragma once

#include "filters/join/lookup.h"

struct builder;

/* It lasts as long as `arena`, and so does its lookup. Records are added by `job`. */
int builder_open(struct arena *arena, const struct lookup_terms *terms, struct job *job,
                 struct builder **builder, struct error *err);
/* Adds a record for each of the batch's selected rows. If it stops before a key that is there
 * already, `*added` is fewer than them, and no more may be added. */
int builder_add(struct builder *builder, struct batch *batch, const struct text *records,
                uint32_t *added, struct error *err);
int builder_finish(struct builder *builder, const struct lookup **lookup, struct error *err);
