/* Raw rows: a block's cells before anything is hidden. Only the index, the gate and the owner's
 * `check` may use this. Slots are field numbers. */
#pragma once

#include "index/marks.h"
#include "index/table.h"

/* How to read the rows of one table. */
struct raw_table {
    const struct layout *layout;
    const uint32_t *spellings;
    const struct read_settings *read;
    struct marks marks;
    struct maker maker;
    const struct maker **makers;
};

struct raw_block {
    const struct raw_table *table;
    struct grid grid;
    struct batch batch;  /* selects the rows that are well formed */
    struct cell *extras; /* room to look at fields past the last column */
};

/* `table` must not move afterwards. */
int raw_table_bind(struct raw_table *table, struct arena *arena, const struct table *indexed,
                   const struct table_spec *spec, struct error *err);

/* `block->batch` must have its job and arena. For `shape` and `fault_line`, see grid_split(). */
int raw_split(struct raw_block *block, const struct raw_table *table, struct text text,
              uint32_t shape, uint32_t *fault_line, struct error *err);
/* Whether a row has a number of fields that the table accepts. */
bool raw_row_fits(const struct raw_block *block, uint32_t row);
/* As batch_column(), but for any rows, and into the caller's array. */
void raw_cells(const struct raw_block *block, uint32_t field, const uint32_t *rows, uint32_t count,
               struct cell *cells);
/* Whether the one row of a block that has no line end may be half written in a way that matters. */
bool raw_tail_is_unsafe(const struct raw_block *block);
