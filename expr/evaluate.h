/* Evaluates a tree for one row. This says what an expression means; probes only agree with it. */
#pragma once

#include "expr/node.h"

/* How cells are taken. A rule tries each way. */
enum cleaning {
    CELLS_AS_WRITTEN,
    CELLS_TRIMMED,
    CELLS_CLEANED, /* through FOLD_FORM, and unwrapped */
};

/* For one thread. All zeros will do for a tree that names no column. */
struct evaluator {
    struct workspace space;
    const struct column *columns; /* by slot; those that the tree names must have been made */
    /* In a process: gives the value of a NODE_VARIABLE or a NODE_ENTRY. */
    struct value (*environment)(struct evaluator *evaluator, const struct node *node);
    uint32_t row;
    enum cleaning cleaning;
    unsigned changed_by; /* a caseless evaluation sets the bit of each cleaning that would matter */
};

struct value evaluate(struct evaluator *evaluator, const struct node *node);
struct outcome evaluate_condition(struct evaluator *evaluator, const struct node *node);
void evaluator_free(struct evaluator *evaluator);
