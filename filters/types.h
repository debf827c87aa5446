/* The types of a pipeline's columns, for the two rules of a query that hang on them.
 *
 * A column has the type of all the cells that the reader sees where it was made, whichever rows are
 * dropped later. It is found by wiring that part of the plan once more and reading the column, as
 * far as its first text. */
#pragma once

#include "filters/plan.h"

/* Notes `node` as the origin of each column that has none yet. */
int types_note_origin(struct pipeline *pipeline, const struct plan_node *node, struct error *err);
/* For a schema of the caller's own, whose columns are to count as new ones. */
void types_forget_origins(struct schema *schema);
struct typist types_of(struct plan *plan, struct pipeline *pipeline);
/* Unless the column is text, changes `*slot` to one in which words such as NA are empty. */
int types_without_words(struct plan *plan, struct pipeline *pipeline, uint32_t *slot,
                        struct error *err);
/* The reverse, for any slot. */
uint32_t types_slot_with_words(const struct pipeline *pipeline, uint32_t slot);
