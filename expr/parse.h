/* Parses an expression that is a part of a process. For any other, see expr/expr.h. */
#pragma once

#include "expr/node.h"
#include "expr/token.h"

/* What the names in a process mean. */
struct names {
    struct expr_scope scope;
    struct expr *reads; /* gathers the slots of the columns */
    /* The tokens from `name` up to `end` are a name, or `name[key]`. Leaves `*node` NULL for a
     * column. */
    int (*resolve)(struct names *names, const struct token *name, const struct token *end,
                   struct node *key, struct node **node, struct error *err);
};

enum extent { EXTENT_OPERAND, EXTENT_WHOLE };

/* Moves `*token` past the expression, or to where it is wrong. */
int expr_parse_part(struct arena *arena, const struct token **token, enum extent extent,
                    struct names *names, struct node **root, struct error *err);
