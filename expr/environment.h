/* The expressions of a running process: their values, and apart from that their labels. */
#pragma once

#include "expr/evaluate.h"
#include "expr/machine.h"
#include "expr/state.h"

/* All that an expression can read. */
struct environment {
    struct evaluator evaluator;
    struct held *variables;
    struct map *maps;
    const struct column *keys; /* the block's prepared keys */
    struct entry *target;      /* what the statement assigns to; NULL if it is not there yet */
    struct labeller *labeller;
};

/* For `evaluator.environment`. */
struct value environment_value(struct evaluator *evaluator, const struct node *node);
/* The key of a NODE_ENTRY, which may be a fault. Null is the empty key. */
struct cell environment_computed_key(struct environment *environment, const struct node *entry);
/* A quick way for sums and products of short numbers. False says nothing of the value. */
bool environment_short(struct environment *environment, const struct node *node,
                       struct short_number *number);
/* The conjunction of the labels of all that the expression names. */
label_id environment_label(struct environment *environment, const struct node *node);

static inline struct cell environment_key(struct environment *environment, const struct node *entry)
{
    if (entry->reference.prepared) {
        struct cell key =
            environment->keys[entry->reference.prepared - 1].cells[environment->evaluator.row];
        if (!(key.flags & (CELL_MISSING | CELL_FAULT)))
            return key;
    }
    return environment_computed_key(environment, entry);
}

static inline label_id environment_join(const struct environment *environment, label_id a,
                                        label_id b)
{
    if (a == MACHINE_HIDDEN || b == MACHINE_HIDDEN)
        return MACHINE_HIDDEN;
    return labels_join(environment->labeller, a, b);
}
