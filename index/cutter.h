/* Cuts a source into pieces of whole rows, from front to back. This is the one serial step of a
 * first read, since only the bytes before a line end say whether it lies inside quotes. */
#pragma once

#include "index/csv/grid.h"
#include "index/input.h"

/* Small enough that a block, its field positions and a few columns stay in a core's own cache. */
enum { BLOCK_BYTES = 256 << 10 };

struct cutter {
    const struct input *input;
    const struct csv_dialect *dialect;
    uint64_t offset, end;
};

struct piece {
    char *data;
    size_t len;
    uint64_t offset;
    bool is_tail; /* what follows the last whole row */
};

static inline bool cutter_is_done(const struct cutter *cutter)
{
    return cutter->offset >= cutter->end;
}

static inline bool piece_has_line_end(const struct piece *piece)
{
    return !piece->is_tail || piece->data[piece->len - 1] == '\r';
}

int cutter_next(struct cutter *cutter, struct arena *arena, struct piece *piece, struct error *err);

/* EIO unless it is UTF-8 text; then `*fault_line`, if given, is the line within the piece. */
int piece_check_text(const struct piece *piece, uint32_t *fault_line, struct error *err);
