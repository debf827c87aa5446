/* How a table is laid out in its file: the dialect, the headings, and where the rows start. */
#pragma once

#include "base/buf.h"
#include "index/csv/grid.h"
#include "index/input.h"
#include "index/spec.h"

/* Stored in the index as it stands, so it is zeroed before it is filled. */
struct form {
    struct csv_dialect dialect; /* no fields: the file is empty */
    uint64_t rows_start;
    uint64_t lines_before_rows;
    uint64_t header_line;   /* from 1; 0 if there is none */
    uint64_t title_lines;   /* skipped above the header, and worth a note */
    uint64_t head_checksum; /* of all before rows_start */
};

struct layout {
    struct form form;
    const char **headings; /* one for each field, as written */
};

/* Reads the top of the input. `name` is the table's, for its ending. */
int layout_detect(const struct input *input, const char *name, const struct table_spec *spec,
                  struct arena *arena, struct layout *layout, struct error *err);
/* For the owner: what was found, as in `separator ";", header on line 3`, with no line end. */
void layout_describe(const struct layout *layout, struct buf *words);

/* Whether a heading is `@label` or `NAME@label`; then `*column` is NAME, or empty. */
bool heading_is_label(struct text heading, struct text *column);
