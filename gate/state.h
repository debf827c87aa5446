/* A scan, and one block on its way through the gate. For the gate's own files only. */
#pragma once

#include "gate/visibility.h"

struct secure_scan {
    struct scan_facts facts;
    struct gate gate;
    const struct opened *opened;
    const struct table_entry *entry;
    struct arena *arena;
    uint64_t next;     /* block */
    uint32_t next_row; /* within a block that is taken in several batches */
};

struct passage {
    const struct gate *gate;
    struct ticket ticket;
    struct text bytes; /* of the block, verified */
    struct arena *arena;
    struct batch *raw;             /* the open row group */
    struct visibility *visibility; /* NULL if nothing can be hidden */
    uint64_t *optional;            /* by row: what its subject's record names */
    bool *clear;                   /* by source: it hides nothing in this block */
    uint8_t **shows;               /* by source, then by row; judged on first use */
    uint8_t *is_selected;          /* by row; NULL if all are */
    const uint32_t *checked;       /* the latest list of rows that was found to be among those */
    uint32_t checked_count;
    size_t kept_bytes; /* in `shows` */
    uint8_t *spare;    /* for verdicts that are not kept */
};

/* exposure.c: sets the gate's schema and exposures. */
int gate_expose(struct gate *gate, struct arena *arena, struct error *err);
bool gate_satisfies(const struct gate *gate, const char *label);

/* For the raw batch's selected rows, whether the label source lets the reader see. It lasts until
 * the next call. */
int gate_judge(struct passage *passage, uint32_t number, const uint8_t **shows, struct error *err);
/* Any of the selected rows' cells of a field, as the reader may see them. */
int hide_cells(struct passage *passage, uint32_t field, const uint32_t *rows, uint32_t count,
               struct cell *cells, struct error *err);
void keep_rows(struct batch *raw, const uint8_t *keep);
