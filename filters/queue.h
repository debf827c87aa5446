/* Rows that have been made and that nobody has taken yet, in chunks of records. A chunk
 * for which the memory budget has no room is spilled.
 *
 * It is used in rounds: rows are added, the queue is sealed, every chunk is claimed and filled, and
 * the queue is emptied. Only queue_fill() may run on several threads. */
#pragma once

#include "filters/record.h"
#include "gate/shared.h"

/* All zeros but the first two is an empty one. */
struct queue {
    struct share *share;
    struct record_shape shape;
    size_t bytes;    /* of this round */
    bool is_full;    /* it has had its part of the disk, and should get no more than it must */
    struct buf open; /* the chunk being written */
    uint32_t open_rows;
    struct buf chunks; /* an array of struct chunk */
    size_t claimed;
    size_t charged;
    struct spill *spill;
};

int queue_add(struct queue *queue, const struct cell *cells, const label_id *labels,
              label_id row_label, struct error *err);
int queue_seal(struct queue *queue, struct error *err);
bool queue_claim(struct queue *queue, struct task *task);
int queue_fill(const struct queue *queue, const struct pipeline *pipeline, struct task *task,
               struct error *err);
/* Frees all that it holds. */
void queue_empty(struct queue *queue);
