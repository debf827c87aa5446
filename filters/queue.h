/* Rows that have been made and that nobody has taken yet, as the source of a pipeline. They are
 * kept in chunks of records, and a chunk for which the memory budget has no room is spilled.
 *
 * The owner's `refill` runs a round: it empties the queue, adds rows, and seals it. */
#pragma once

#include "filters/plan.h"
#include "filters/record.h"

struct queue_chunk {
    struct buf bytes; /* empty if it is spilled */
    uint64_t offset;  /* in the spill */
    size_t len;
    uint32_t rows;
};

struct queue {
    struct source source;
    struct share *share;
    struct record_shape shape;
    size_t bytes;    /* of this round */
    bool is_full;    /* it has had its part of the disk, and should get no more than it must */
    struct buf open; /* the chunk being written */
    uint32_t open_rows;
    struct buf chunks; /* an array of struct queue_chunk */
    size_t claimed;
    size_t charged;
    struct spill *spill;
};

/* The owner has set `source.refill` and `shape.has_labels`. It lasts as long as the plan. */
int queue_open(struct queue *queue, struct plan *plan, const struct schema *columns,
               struct pipeline **pipeline, struct error *err);
int queue_add(struct queue *queue, const struct cell *cells, const label_id *labels,
              label_id row_label, struct error *err);
/* A chunk's worth that are records already. It may swap the buffer for an empty one. */
int queue_add_records(struct queue *queue, struct buf *records, uint32_t rows, struct error *err);
int queue_seal(struct queue *queue, struct error *err);
/* Frees all that it holds. */
void queue_empty(struct queue *queue);
