/* One pass, in order, over rows that are sorted by their partition. It knows only what it has
 * passed, so whatever needs later rows is done by a second pass, over the rows in reverse. */
#pragma once

#include "base/account.h"
#include "filters/window/running.h"

struct window_call {
    enum {
        CALL_ROW_NUMBER,
        CALL_RANK,
        CALL_DENSE_RANK,
        CALL_BEHIND,  /* the argument of an earlier row */
        CALL_RUNNING, /* an aggregate up to this row */
        CALL_CLOSING, /* on a partition's first row, the aggregate of the partition before */
        CALL_SPREAD,  /* in reverse: takes that back to the rows of its own partition */
    } kind;
    uint32_t argument; /* a slot, or NO_SLOT */
    uint32_t slot;     /* of its value */
    uint32_t distance;
    struct window_call *closing; /* for CALL_SPREAD, which takes the last partition's from it */
    struct running running;
    /* The rest is the pass's own. */
    label_id label;   /* of all that the aggregate has drawn on */
    label_id *tails;  /* `distance` of them, for the rows that lag and lead pass over */
    struct buf *held; /* `distance` records of one cell */
    size_t held_bytes;
};

struct window_pass {
    struct stage stage;
    struct pipeline *rows;
    uint32_t partition; /* a slot, or NO_SLOT */
    struct schema keys; /* that place a row, whose labels go to its values */
    struct window_call *calls;
    uint32_t count;
    bool bad_is_null;
    bool counts_rows; /* some call shows a count, which has the labels of all that it counts */

    /* The rest is the pass's own. */
    bool has_ranks, has_begun;
    struct buf last_partition, last_order, order;
    uint64_t row_number, rank, dense_rank;
    label_id passed; /* of the partition's rows so far */
    struct account account;
    size_t charged;
};

/* Adds it as a stage of `rows`, with a slot for each call. It lasts as long as that. */
int window_pass_add(struct window_pass *pass, struct error *err);
