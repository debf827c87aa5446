/* One reading of a source from end to end, under assumptions that it may prove wrong. */
#pragma once

#include "index/build.h"

/* The blocks' own cells call for other spellings than those assumed. */
enum { WRONG_SPELLING = EDOM };

/* A part of a source that grows. It gets no statistics, and adds to the table's clues. */
struct stretch {
    uint64_t offset, lines; /* before it */
    bool takes_tail;
};

struct index_reading {
    const struct table_request *request;
    struct job *job;
    struct volume_writer *writer; /* gets the statistics */
    /* Has its stamp, coding, layout, clues and spellings, and gets the rest. After WRONG_SPELLING,
     * it has better spellings. */
    struct table *table;
    const struct table *old; /* its first `kept` blocks are known to stand */
    uint64_t kept;
    bool may_stop_early; /* at a wrong spelling near the top, though more clues may follow */
    struct volume_writer *bloom_writer; /* or NULL */
    const struct stretch *stretch;      /* NULL for the whole source */
};

/* Also WRONG_GUESS, of the encoding. */
int reading_run(const struct index_reading *reading, struct error *err);
