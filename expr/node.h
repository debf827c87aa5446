/* The tree of a parsed expression. `!=`, `!~`, `not in` and their like are a NODE_NOT over the
 * plain form, and arithmetic is a call. */
#pragma once

#include "expr/expr.h"
#include "expr/pattern.h"
#include "expr/value.h"

enum node_kind {
    NODE_CONSTANT,
    NODE_COLUMN,
    NODE_VARIABLE, /* these two only in a process */
    NODE_ENTRY,    /* of a map; its operand is the key */
    NODE_CALL,
    NODE_CONCAT,
    NODE_COALESCE,
    NODE_IF,
    /* The rest are conditions. */
    NODE_NOT,
    NODE_AND,
    NODE_OR,
    NODE_COMPARE,
    NODE_BETWEEN,
    NODE_IN,
    NODE_IS_NULL,
    NODE_MATCH,
};

struct reference {
    uint32_t number;   /* of the variable, or of the map */
    uint32_t prepared; /* which of its block's keys this is, from 1; else 0 */
    bool is_target;    /* it is the very entry that its statement assigns to */
};

/* The last two are for rules. */
struct patterns {
    const struct pattern *written, *caseless;
    const struct pattern *folded; /* may be NULL */
};

struct node {
    enum node_kind kind;
    uint32_t height;
    uint32_t count;
    struct node **operands;
    const struct probe *probe; /* a faster way to test it, or NULL */
    union {
        struct value constant;
        struct field column;
        struct reference reference; /* of NODE_VARIABLE and NODE_ENTRY */
        const struct function *function;
        unsigned orders;               /* of NODE_COMPARE */
        const struct choices *choices; /* of a long NODE_IN; else NULL */
        struct patterns patterns;      /* all NULL unless constant */
    };
};

/* Each gives NULL when memory is out. */
struct node *node_new(struct arena *arena, enum node_kind kind);
struct node *node_add(struct arena *arena, struct node *node, struct node *operand);

/* Once a node has its operands: checks it, folds constants, and prepares it for speed. */
int node_finish(struct arena *arena, struct node *node, struct error *err);
/* EINVAL if the node is plainly no condition. */
int node_require_condition(const struct node *node, struct error *err);
