/* Expressions over vectors (base/vector.h), for expr/run.c. Each call agrees with the row
 * evaluator, or gives NULL and leaves the batch to it. */
#pragma once

#include "base/vector.h"
#include "expr/node.h"

/* Whether the node is a sum, a difference or a product. */
bool node_is_arithmetic(const struct node *node);
int vectors_compute(const struct node *node, struct batch *batch, const struct numbers **numbers,
                    struct error *err);
/* For a comparison of numbers: the truth for each selected row, in order. */
int vectors_compare(const struct node *node, struct batch *batch, uint8_t **truths,
                    struct error *err);
