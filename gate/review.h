/* For the owner's `who` and `diff`: how much of a table a reader sees, under one policy or two.
 *
 * It goes through the same secure scans as a read does, under each purpose that the reader may
 * state. Only counts and labels come out, and only cells that are not empty count. */
#pragma once

#include "base/schema.h"
#include "gate/shared.h"
#include "policy/catalog.h"

enum { BEFORE, AFTER, SIDES };

struct column_count {
    const char *name;
    uint64_t cells, masked; /* as things are before; the masked ones are among the cells */
    uint64_t gained, lost;  /* a cell that gets another mask is both */
};

struct review {
    uint64_t rows; /* as things are before */
    struct column_count *columns;
    size_t column_count;
    struct schema names; /* for review_column(); a slot is a place in `columns` */
    struct error
        faults[SIDES]; /* of a table that fails to be read, so that nothing of it is seen */
};

/* A reader may be NULL, and then sees nothing. The review lives in `arena`. */
int review_table(struct engine *engine, const struct reader *const readers[SIDES], const char *path,
                 struct arena *arena, struct job *job, struct review *review, struct error *err);
/* The count for a column of that name, which is added if need be. NULL if memory is out. */
struct column_count *review_column(struct review *review, struct arena *arena, const char *name);

struct label_taker {
    int (*take)(void *context, struct text label, struct error *err);
    void *context;
};

/* Gives every label that the policy or its rows put on a table, often many times. One that cannot
 * be read has only the policy's. */
int review_labels(struct engine *engine, const struct reader *overseer,
                  const struct table_entry *entry, struct job *job, struct label_taker taker,
                  struct error *err);

/* Hears of a label on a table's rows (`column` is NULL) or on one of its columns. A label that is
 * made from cells comes as the policy writes it. */
struct label_finder {
    int (*find)(void *context, const char *column, struct text label, struct error *err);
    void *context;
};

/* A label column gives its first few labels, and then this if it has more. */
#define MORE_LABELS "…"

/* Gives all but the labels on the table as a whole. */
int review_places(struct engine *engine, const struct reader *overseer,
                  const struct table_entry *entry, struct job *job, struct label_finder finder,
                  struct error *err);
