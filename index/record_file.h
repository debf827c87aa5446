/* Reads a file of records that the policy names, such as consents. It is saved in any way that a
 * table is, and is never served. A reading leaves a bookmark, from which a later one can take just
 * what has been appended. */
#pragma once

#include "base/batch.h"
#include "base/pool.h"
#include "index/growth.h"
#include "index/origin.h"

/* The records of one block. They last for the call that gets them. */
struct records {
    const struct cell *const *cells; /* for each column that was asked for, by row number */
    const uint32_t *rows;
    uint32_t count;
    bool is_unfinished; /* its one record has no line end, and may be half written */
    /* These two tell on which line a record is. */
    const struct grid *grid;
    uint64_t lines_before;
};

typedef int record_taker(void *context, const struct records *records, struct arena *scratch,
                         struct error *err);

/* Stored as it stands. All zeros is the top of a file. */
struct bookmark {
    struct checked_range rows; /* those before it */
    struct growth_mark mark;
};

struct record_reading {
    const char *path;
    struct column_names columns; /* the header must have each once */
    record_taker *take;
    void *context;
    struct job *job;
    struct bookmark bookmark; /* where to start; then where it ended, if another can start there */
    struct stamp stamp;       /* gets one that is no newer than what was read */
};

/* For `cridfs check`: what is wrong with a file, as lines of `FILE:LINE: cause`. */
struct record_report {
    const char *file;
    struct buf *lines;
    uint64_t faults, warnings;
};

/* For a record that grants nothing. Only the first few are listed. */
void record_report_add(struct record_report *report, const struct records *records, uint32_t row,
                       const char *cause, bool is_fault);
/* For what records_read() gave. */
void record_report_failure(struct record_report *report, const struct error *failure);

/* The rows before the bookmark have changed, or would now be read in another way. */
enum { BOOKMARK_IS_STALE = ESTALE };

/* A fault of the file is EIO, and quotes none of it. */
int records_read(struct record_reading *reading, struct error *err);
