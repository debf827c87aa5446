/* The expressions of a running process: their values, and apart from that their labels. */
#pragma once

#include "expr/evaluate.h"
#include "expr/machine.h"
#include "expr/state.h"

/* All that an expression can read. */
struct recall {
    struct evaluator evaluator;
    struct held *variables;
    struct map *maps;
    const struct column *keys; /* the block's prepared keys */
    struct entry *target;      /* what the statement assigns to; NULL if it is not there yet */
    struct labeller *labeller;
};

void recall_begin(struct recall *recall);
/* The key of a NODE_ENTRY, which may be a fault. Null is the empty key. */
struct cell recall_computed_key(struct recall *recall, const struct node *entry);
/* A quick way for sums and products of short numbers. False says nothing of the value. */
bool recall_short(struct recall *recall, const struct node *node, struct short_number *number);
/* The conjunction of the labels of all that the expression names. */
label_id recall_label(struct recall *recall, const struct node *node);

static inline struct cell recall_key(struct recall *recall, const struct node *entry)
{
    if (entry->reference.prepared) {
        struct cell key = recall->keys[entry->reference.prepared - 1].cells[recall->evaluator.row];
        if (!(key.flags & (CELL_MISSING | CELL_FAULT)))
            return key;
    }
    return recall_computed_key(recall, entry);
}

static inline label_id recall_join(const struct recall *recall, label_id a, label_id b)
{
    if (a == MACHINE_HIDDEN || b == MACHINE_HIDDEN)
        return MACHINE_HIDDEN;
    return labels_join(recall->labeller, a, b);
}
