/* Runs a process. A machine holds the state, and is for one thread at a time. */
#pragma once

#include "expr/program.h"

/* Stands for every label that the reader fails, since nothing that has one comes out. */
enum { MACHINE_HIDDEN = 1 };

struct machine_setup {
    const struct program *program;
    struct budget *memory;
    struct labeller *labeller; /* NULL unless labels are tracked */
    /* For each of the program's labels: MACHINE_HIDDEN, or else its id, or 0 if there is no
     * labeller. */
    const label_id *labels;
    bool bad_is_null;
    /* Takes a row from which all that is hidden has gone: a cell and a label for each column of its
     * output. */
    int (*emit)(void *context, uint32_t output, const struct cell *cells, const label_id *labels,
                label_id row_label, struct error *err);
    void *context;
    /* Once it is true, machine_run() stops, and leaves the rest of its rows in the batch. */
    const bool *is_full;
};

struct machine;

/* It lives in `arena`. Nothing runs yet. */
int machine_open(struct arena *arena, const struct machine_setup *setup, struct machine **machine,
                 struct error *err);

/* On any thread: does all for a batch that needs no state. `*prepared` is in the batch's arena. */
int block_prepare(const struct program_block *block, struct batch *batch, void **prepared,
                  struct error *err);

/* In this order: the `state` lines, any batches of any blocks, and `on end`, which also frees the
 * state. A message starts with the line and column of the statement. Nothing may follow an error.
 */
int machine_start(struct machine *machine, struct job *job, struct error *err);
int machine_run(struct machine *machine, const struct program_block *block, struct batch *batch,
                const void *prepared, struct error *err);
int machine_end(struct machine *machine, struct job *job, struct error *err);
