/* Raw rows: a block's cells before anything is hidden. Only the index may use this; the gate has
 * index/reader.h. Slots are field numbers. */
#pragma once

#include "formats/csv/repeats.h"
#include "formats/json/lines.h"
#include "index/label_sources.h"
#include "index/table.h"

/* How to read the rows of one table. */
struct raw_table {
    const struct table *indexed;
    const struct layout *layout;
    uint32_t fields;
    const struct read_settings *read;
    struct label_sources sources;
    struct repeats repeats;
    struct json_keys keys;              /* if the layout is keyed */
    const struct partition *partitions; /* their slots follow the fields */
    uint32_t slots;
    const struct tag *tags;
    size_t tag_count;
    struct producer producer;
    const struct producer **producers;
};

struct raw_block {
    const struct raw_table *table;
    struct grid grid;
    struct batch batch;       /* selects the rows that are well formed, and are no header */
    struct cell *extras;      /* room to look at fields past the last column */
    const uint8_t *is_header; /* by row, if there are any */
    uint32_t headers;         /* lines that hold the headings again */
    /* Its one row has no line end, and a rule tests the last field. That may be half written, so
     * it is a fault in `batch`; raw_cells() still gives its text. */
    bool is_in_doubt;
};

/* `sources` are the spec's, bound to these headings; or NULL, to have them bound in `arena`.
 * `table` must not move afterwards. */
int raw_table_bind(struct raw_table *table, struct arena *arena, const struct table *indexed,
                   const struct table_spec *spec, const struct label_sources *sources,
                   struct error *err);

/* Makes CSV of text that is UTF-8, if it is JSON Lines. `json` has its `row_keys`, and else zeros.
 */
int raw_convert(const struct raw_table *table, struct json_block *json, struct arena *arena,
                struct text *text, struct error *err);
/* `block->batch` must have its job and arena. For `shape` and `fault_line`, see grid_split().
 * Only with shape 0 does it look for the headings again: see raw_shape(). */
int raw_split(struct raw_block *block, const struct raw_table *table, struct text text,
              uint32_t shape, uint32_t *fault_line, struct error *err);
/* The shape to pass when the same bytes are split again. */
uint32_t raw_shape(const struct raw_block *block);
/* These two are for a block that has misfits. If a row has extra values, the number of the last
 * field that holds one; else 0. */
uint32_t raw_row_reach(const struct raw_block *block, uint32_t row);
/* Whether a row has a number of fields that the table accepts. */
bool raw_row_fits(const struct raw_block *block, uint32_t row);

static inline bool raw_row_is_header(const struct raw_block *block, uint32_t row)
{
    return block->headers && block->is_header[row];
}

/* As batch_column(), but for any rows, and into the caller's array. */
void raw_cells(const struct raw_block *block, uint32_t field, const uint32_t *rows, uint32_t count,
               struct cell *cells);
/* Whether the one row of a block that has no line end is for nobody: it is short, or ends in a
 * label, a mask's input or a subject, which may be half written. */
bool raw_tail_is_unsafe(const struct raw_block *block);
