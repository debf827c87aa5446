/* Hands the rows of one pipeline to the source of another, a round at a time, so that an operator
 * which does not need them all holds only a few megabytes. */
#pragma once

#include "filters/plan.h"
#include "filters/record.h"

/* One batch's rows. Their records follow the array. */
struct relay_chunk {
    uint64_t count;
    struct relay_row {
        uint64_t offset;       /* of its record, from the chunk's start */
        uint32_t first, count; /* the owner's to use */
    } rows[];
};

struct relay {
    struct stage stage;
    struct pipeline *input;
    struct budget *memory;
    struct buf chunks; /* an array of struct buf */
    size_t bytes;
};

/* Ends `input`, whose last stage so far calls relay_pack(). It lasts as long as the plan. */
int relay_open(struct relay *relay, struct plan *plan, struct pipeline *input, struct error *err);
/* Makes the task's output a chunk, with the slots `from` of its selected rows. */
int relay_pack(const struct record_shape *shape, const uint32_t *from, struct task *task,
               struct error *err);
/* For a `refill`: frees the last round, and runs the next. An error comes after the rows before it.
 */
int relay_run(struct relay *relay, struct job *job, enum supply *supply, struct error *err);

/* NULL past the round's last. */
static inline const struct relay_chunk *relay_chunk(const struct relay *relay, size_t number)
{
    const struct buf *chunks = (const void *)relay->chunks.data;
    return number < relay->chunks.len / sizeof *chunks ? (const void *)chunks[number].data : NULL;
}

static inline const char *relay_record(const struct relay_chunk *chunk, uint64_t row)
{
    return (const char *)chunk + chunk->rows[row].offset;
}
