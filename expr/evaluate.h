/* Evaluates a tree for one row. This says what an expression means; probes only agree with it. */
#pragma once

#include "expr/node.h"

/* For one thread. All zeros will do for a tree that names no column. */
struct evaluator {
    struct workspace space;
    struct matcher matcher;
    const struct column *columns; /* by slot; those that the tree names must have been made */
    /* In a process: gives the value of a NODE_VARIABLE or a NODE_ENTRY. */
    struct value (*recall)(struct evaluator *evaluator, const struct node *node);
    uint32_t row;
    bool trims;      /* cells lose their outer spaces */
    bool saw_spaces; /* set when a caseless evaluation meets a cell that has some */
};

struct value evaluate(struct evaluator *evaluator, const struct node *node);
struct outcome evaluate_condition(struct evaluator *evaluator, const struct node *node);
void evaluator_free(struct evaluator *evaluator);
