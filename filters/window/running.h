/* An aggregate over the rows so far, whose value can be had after each. */
#pragma once

#include "filters/aggregate/aggregate.h"
#include "filters/aggregate/entry.h"

struct running {
    struct aggregate aggregate;
    bool bad_is_null;
    void *state, *newest; /* the second is that of one row, which may point into its batch */
    struct heap heap;
    struct entry_set seen; /* for count_distinct */
    uint64_t seed;
    struct buf halves[2]; /* for a quantile: heaps of the numbers up to it, and of those above */
};

int running_open(struct running *running, struct aggregate aggregate, bool bad_is_null,
                 struct arena *arena, struct error *err);
/* Takes the one selected row of a task, which gets the fault if its cell cannot be read. */
void running_add(struct running *running, struct task *row, struct workspace *space);
/* The cell lasts until the next call, and may point into `room` or `arena`. It has no text if
 * memory is out. */
struct cell running_value(struct running *running, char room[NUMBER_TEXT_SIZE],
                          struct arena *arena);
/* What it holds; SIZE_MAX if memory has run out. */
size_t running_bytes(const struct running *running);
/* Frees that, and starts again. */
void running_reset(struct running *running);
