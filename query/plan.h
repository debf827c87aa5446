/* The plan of a view: a tree of operators, with the sources at its leaves and the writer at its
 * root. A name, the named views and processes that it reads, and its joins all bind to one tree.
 *
 * It is made once, when a name is resolved, and from no file's content. It never changes, so any
 * number of runs on any threads may share it. Columns are still named by text here, since only a
 * run knows which there are; filters/plan.h wires a run by walking the tree. */
#pragma once

#include "query/aggregates.h"
#include "query/request.h"

enum plan_kind {
    /* These give the rows of a target before its own keys. */
    PLAN_SCAN,    /* of a table, a raw object or a folder */
    PLAN_VIEW,    /* its branch is the `from` of a named view */
    PLAN_PROCESS, /* a branch for each `on` block */
    PLAN_BARRIER, /* a view with `auths`: only finished cells come out of its branch, if it has one
                   */
    /* The rest have an input. */
    PLAN_FAULT, /* in place of keys that cannot be parsed */
    PLAN_PART,
    PLAN_UNION, /* the branch of these two is the other view */
    PLAN_JOIN,
    PLAN_LET,
    PLAN_WHERE,
    PLAN_DISTINCT,
    PLAN_SAMPLE,
    PLAN_EVERY,
    PLAN_GROUP,
    PLAN_HAVING, /* its input is a PLAN_GROUP */
    PLAN_WINDOW,
    PLAN_SORT,
    PLAN_SLICE,
    PLAN_COLS,
    PLAN_DESCRIBE,
    PLAN_LABELS,
    PLAN_WRITE,
};

struct plan_group {
    struct query_term *keys;
    size_t key_count;
    const struct query *step;           /* that it comes from */
    struct query_aggregates aggregates; /* those of `agg`, then those that `having` calls */
};

struct plan_node {
    enum plan_kind kind;
    unsigned target; /* on whose terms it runs, as an index of the request's `bound` */
    const struct plan_node *input;
    const struct plan_node **branches; /* the plans of other targets */
    size_t branch_count;
    union {
        const struct error *fault;
        struct query_join join;
        struct query_term let;
        const char *condition;
        struct {
            double share;
            uint64_t seed;
        } sample;
        uint64_t every;
        struct plan_group group;
        struct {
            const char *text;
            struct query_aggregates items;
            struct query_list by, order;
        } window;
        struct {
            struct query_list keys;
            uint64_t most; /* rows that will be read; UINT64_MAX for all */
        } sort;
        struct {
            uint64_t offset, limit;
        } slice;
        struct query_list cols; /* or the keys of `distinct` */
    };
};

/* Sets `plan` and `bound` of a request whose targets have been admitted. It fails only for memory:
 * a mistake in a key becomes a PLAN_FAULT, since a file with no columns is an empty view whatever
 * is asked of it, and a barrier must conceal the mistakes behind it. */
int plan_bind(struct request *request, struct error *err);

/* Finds the mistakes of a query in the policy that are mistakes whatever the columns are. Joins
 * and filters are the caller's to check. */
int plan_check(struct arena *arena, const struct query *query, struct error *err);

/* The key that a node comes from, to go before its errors; or NULL. */
const char *plan_key(const struct plan_node *node);
/* Appends what a node does, for `explain`, with no line end. It is nothing where only a run can
 * say, as for a scan, a join and the writer. */
void plan_describe(const struct plan_node *node, const struct target *target, struct buf *words);
