/* How the gate reads one version of a table, whatever its format: the headings, and row groups
 * whose columns are read for some of their rows. Nothing is hidden yet, so only the gate may
 * include this.
 *
 * The row groups are the table's `blocks`. An open one is a raw batch: its slots are field numbers,
 * it selects the rows that are well formed, and batch_column() gives what rules and labels are
 * judged by. A reader never changes, and any thread may use it. */
#pragma once

#include "index/label_sources.h"
#include "index/table.h"

struct table_reader {
    const struct table_format *format;
    const struct table *table;
    struct headings headings;
    bool is_lines;                      /* the file is plain lines, and no table */
    bool is_keyed;                      /* each row names its own fields */
    uint32_t listed_fields;             /* if so: the first so many exist whatever the rows say */
    const struct partition *partitions; /* a rule may read them, in the slots after the fields */
    uint32_t slots;
};

struct table_format {
    /* Reads a row group's bytes into the arena. SOURCE_CHANGED unless they are those that were
     * indexed. For a sequential input it is called in order, so it should do little else. */
    int (*fetch)(const struct table_reader *reader, const struct input *input, uint64_t group,
                 struct arena *arena, struct text *bytes, struct error *err);
    int (*open_group)(const struct table_reader *reader, uint64_t group, struct text bytes,
                      struct job *job, struct arena *arena, struct batch **raw, struct error *err);
    /* Fills `column->cells` for any rows of a batch from open_group(). */
    int (*read_column)(const struct batch *raw, uint32_t field, const uint32_t *rows,
                       uint32_t count, struct column *column, struct error *err);
    /* Optional: whether neighbouring fields stand in the bytes as a view with that separator has
     * them; and if so, `width` of them as one CELL_SPAN. */
    bool (*has_spans)(const struct batch *raw, char separator);
    void (*read_spans)(const struct batch *raw, uint32_t field, uint32_t width,
                       const uint32_t *rows, uint32_t count, struct cell *cells);
    /* For a table that is keyed. */
    int (*read_keys)(const struct table_reader *reader, struct text bytes, struct arena *arena,
                     struct row_keys *keys, struct error *err);
    /* Appends a line for each thing that was guessed or skipped. None may tell of a cell. */
    void (*add_remarks)(const struct table *table, const char *prefix, struct buf *lines);
};

/* The reader for the table's format, in `arena`. EIO if the table does not fit its spec. */
int table_reader_open(const struct table *table, const struct table_spec *spec,
                      const struct label_sources *sources, struct arena *arena,
                      const struct table_reader **reader, struct error *err);
