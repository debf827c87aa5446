/* Parses an expression in which not every name is a column: the condition of `having`, or a part
 * of a process. For any other, see expr/expr.h. */
#pragma once

#include "expr/node.h"
#include "expr/token.h"

/* As expr_parse_condition(). A call that is spelled as the name of one of `calls`, such as
 * `sum(x)`, stands for that column. `calls` may be NULL. */
int expr_parse_with_calls(struct arena *arena, const char *text, const struct expr_scope *scope,
                          const struct schema *calls, struct expr **expr, struct error *err);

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
