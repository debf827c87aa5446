/* The aggregates. Each has a state in every group, where all zeros is that of no rows. States can
 * be merged in any order, with the same result. */
#pragma once

#include "base/vector.h"
#include "expr/value.h"
#include "filters/aggregate/heap.h"
#include "filters/pipeline.h"
#include "query/aggregates.h"

struct entry;
struct aggregate_kind;

#define NO_SLOT UINT32_MAX

struct aggregate {
    const struct aggregate_kind *kind;
    uint32_t slot;      /* of its argument; NO_SLOT for count() */
    const char *column; /* these two are for messages: `qty*price`, and `sum(qty*price)` */
    const char *text;
    uint32_t offset;       /* of its state in an entry; set by layout_settle() */
    bool may_be_none;      /* a count for min_group that is enough if it is 0 */
    struct fraction share; /* of a median or a quantile */
};

/* One batch, as one aggregate takes it. */
struct feed {
    const struct aggregate *aggregate;
    struct task *task;
    const struct cell *cells;     /* the argument, by row number; no fault is among them */
    struct entry *const *entries; /* the group of each selected row */
    struct heap *heap;
    struct workspace *space;
    atomic_bool *has_values;       /* `min` and `max` set it at a number or a time, in any group */
    const struct numbers *numbers; /* in place of `cells`, for a kind that takes them */
    bool is_one_group;             /* all the entries are the same */
};

/* What a state's result depends on, and where it goes. */
struct verdict {
    const struct aggregate *aggregate;
    bool bad_is_null;
    bool has_values; /* some other group is known to have a number or a time */
    char *room;      /* NUMBER_TEXT_SIZE, which the cell may point into */
    struct cell *cell;
};

/* Memory that a state points to. */
struct part {
    void **at;
    size_t size;
};
enum { MOST_PARTS = 5 };

/* What is kept of each group's values, outside its state. */
enum keeps { KEEPS_NOTHING, KEEPS_TEXTS, KEEPS_NUMBERS };

struct aggregate_kind {
    size_t size; /* of a state, in whole words */
    enum keeps keeps;
    /* Only if it keeps nothing. The states may then point into the batch. */
    void (*add)(const struct feed *feed);
    /* Leaves `state` pointing only into the heap. */
    void (*merge)(void *state, const void *other, struct heap *heap);
    /* Optional. Gives how many parts there may be; one that is absent is NULL. */
    size_t (*parts)(void *state, struct part parts[MOST_PARTS]);
    /* An error is that of the one cell. */
    int (*result)(const void *state, const struct verdict *verdict, struct error *err);
};

/* The state of the first two is a uint64_t. */
extern const struct aggregate_kind AGGREGATE_COUNT, AGGREGATE_COUNT_DISTINCT, AGGREGATE_MIN,
    AGGREGATE_MAX, AGGREGATE_FIRST, AGGREGATE_LAST, AGGREGATE_LEAST_TEXT, AGGREGATE_MOST_TEXT,
    AGGREGATE_CORR;
/* By `enum aggregate_function`. */
extern const struct aggregate_kind *const AGGREGATE_KINDS[WINDOW_ROW_NUMBER];

struct plan;
/* bind.c: a function that is only for windows gets no kind. */
int aggregate_bind(struct plan *plan, struct pipeline *pipeline, const struct query_aggregate *call,
                   struct aggregate *aggregate, struct error *err);
/* correlation.c: a slot for its two arguments as one. */
int correlation_add_pairs(struct pipeline *pipeline, struct field x, struct field y, uint32_t *slot,
                          struct error *err);
/* False unless the slot is such a one. */
bool correlation_parts(const struct pipeline *pipeline, uint32_t slot, uint32_t parts[2]);
/* Whether a cell of it, which is not null, has two numbers. */
bool correlation_takes(struct cell cell);

/* Its argument as numbers, if it can be fed those in place of cells; else NULL. */
int aggregate_numbers(const struct aggregate *aggregate, struct batch *batch,
                      const struct numbers **numbers, struct error *err);

static inline void *state_of(struct entry *entry, const struct aggregate *aggregate)
{
    return (char *)entry + aggregate->offset;
}

/* These take the index of a selected row. */
static inline struct cell feed_cell(const struct feed *feed, uint32_t index)
{
    return feed->cells[feed->task->batch.rows[index]];
}

/* Orders rows as the pipeline does. */
static inline uint64_t row_place(const struct task *task, uint32_t index)
{
    return task->order << 32 | task->batch.rows[index];
}

/* Gives a number that has a plain form, or is infinite. False if the cell is missing, or has ended
 * the batch. */
bool feed_read(const struct feed *feed, uint32_t index, struct cell cell, const char *column,
               struct number *number);

static inline bool feed_number(const struct feed *feed, uint32_t index, struct number *number)
{
    return feed_read(feed, index, feed_cell(feed, index), feed->aggregate->column, number);
}
