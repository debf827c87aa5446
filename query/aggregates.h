/* The items of `agg` and `window`, and the aggregates that they and `having` call. */
#pragma once

#include "query/items.h"

enum aggregate_function {
    AGG_COUNT,
    AGG_COUNT_DISTINCT,
    AGG_SUM,
    AGG_AVG,
    AGG_MIN,
    AGG_MAX,
    AGG_MEDIAN,
    AGG_STDDEV,
    AGG_QUANTILE,
    AGG_FIRST,
    AGG_LAST,
    AGG_CORR,
    /* These five are only for `window`. */
    WINDOW_ROW_NUMBER,
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    WINDOW_LAG,
    WINDOW_LEAD,
    AGG_FORMULA, /* an expression over the calls before it */
};

struct fraction {
    uint32_t above, below;
};

struct query_aggregate {
    enum aggregate_function function;
    const char *heading;   /* NULL if only a formula or `having` calls it */
    const char *call;      /* as written: `sum(qty*price)` */
    const char *argument;  /* a heading or an expression; or NULL */
    const char *other;     /* the second of corr() */
    struct fraction share; /* of the values, that lie below a median or a quantile */
    uint32_t distance;     /* of lag() and lead() */
};

struct query_aggregates {
    struct query_aggregate *items;
    size_t count;
    bool is_window;
};

/* Appends one item of a list. EINVAL unless it calls an aggregate. */
int query_add_aggregate(struct arena *arena, struct text item, struct query_aggregates *aggregates,
                        struct error *err);
/* Appends the aggregates that an expression calls. */
int query_add_called(struct arena *arena, const char *expression,
                     struct query_aggregates *aggregates, struct error *err);
