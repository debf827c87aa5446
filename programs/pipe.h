/* One filter at work: feeds it from an outlet and takes its output, both at once, so neither side
 * can block the other. The program starts at the first read. */
#pragma once

#include "filters/plan.h"

/* Bytes that are made as they are asked for. */
struct outlet {
    /* As stream_read(). */
    int (*read)(struct outlet *outlet, struct job *job, struct buf *bytes, struct error *err);
};

enum { MOST_ATTRIBUTE_BYTES = 16 << 10 };

struct program_pipe_setup {
    struct engine *engine;
    struct reader *reader;
    const struct filter_call *call; /* is copied */
    struct outlet *input;
    struct buf *attributes; /* gets what it writes to descriptor 3; NULL drops that */
    struct bell *bell;      /* NULL unless its input follows */
    bool reads_all; /* the input is read to its end, and its faults found, even if the filter stops
                       early */
};

/* It lasts, and the program at most, as long as `arena`. */
int program_pipe_open(struct arena *arena, const struct program_pipe_setup *setup,
                      struct outlet **output, struct error *err);
