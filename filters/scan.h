/* The source that reads one table through the gate, passing by the blocks that cannot matter. */
#pragma once

#include "filters/flow.h"
#include "filters/opened.h"
#include "policy/gate.h"

struct scan {
    struct source source;
    struct arena *arena;
    const struct table_entry *entry;
    struct opened opened;
    struct gate gate;
    const struct expr **hints;
    size_t hint_count;
    uint64_t next, end; /* blocks */
    uint32_t next_row;  /* within a block that is taken in several batches */
    const uint32_t *census;
};

/* Reads a place, and takes it through the gate. */
int scan_pass(const struct scan *scan, const struct place *place, struct job *job,
              struct arena *arena, struct passage *passage, struct error *err);

/* census.c: how many rows the reader sees in each block. It lasts as long as the scan. */
int census_take(struct scan *scan, struct job *job, const uint32_t **rows, struct error *err);
