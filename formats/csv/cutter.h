/* Cuts a source into pieces of whole rows, from front to back. This is the one serial step of a
 * first read, since only the bytes before a line end say whether it lies inside quotes. */
#pragma once

#include "formats/csv/grid.h"
#include "formats/input.h"

/* Small enough that a block, its field positions and a few columns stay in a core's own cache. */
enum { BLOCK_BYTES = 256 << 10 };

struct cutter {
    const struct input *input;
    const struct csv_dialect *dialect;
    uint64_t offset;
    bool is_done;
    uint32_t most_lines; /* in a piece; 0 for any number */
};

extern const struct csv_dialect LINES_DIALECT;

/* As it was read: see input_to_utf8(). The last may be empty. */
struct piece {
    struct text bytes;
    uint64_t offset;
    bool is_tail;       /* what follows the last whole row */
    enum csv_hint hint; /* another dialect that would mend a failure to cut it */
};

static inline bool piece_has_line_end(const struct piece *piece)
{
    return !piece->is_tail || piece->bytes.data[piece->bytes.len - 1] == '\r';
}

/* A failure is the last piece too. With a job_scratch(), a long row waits for room. */
int cutter_next(struct cutter *cutter, struct arena *arena, struct piece *piece, struct error *err);
