/* How a table is laid out in its file: the dialect, the headings, and where the rows start. */
#pragma once

#include "index/csv/grid.h"
#include "index/input.h"
#include "index/spec.h"

/* Stored in the index as it stands, so it is zeroed before it is filled. */
struct form {
    struct csv_dialect dialect; /* no fields: the file is empty */
    uint64_t rows_start;
    uint64_t lines_before_rows;
    uint64_t head_checksum; /* of all before rows_start */
};

struct layout {
    struct form form;
    const char **headings; /* one for each field, as written */
};

/* Reads the top of a file of `size` bytes. */
int layout_detect(const struct input *input, uint64_t size, struct arena *arena,
                  struct layout *layout, struct error *err);

/* Whether a heading is `@label` or `NAME@label`; then `*column` is NAME, or empty. */
bool heading_is_label(struct text heading, struct text *column);
