/* CSV that was made here, of a source in another format. Nothing in it is guessed or skipped.
 *
 * That of a typed source has a head: a line for each column, with its type and its name, and then
 * an empty line. */
#pragma once

#include "base/buf.h"
#include "formats/csv/layout.h"

/* Sets the form for that many fields, whose rows start there. */
void exact_set_form(struct form *form, uint32_t fields, struct text head);

int exact_add_heading(struct buf *head, struct text name, struct column_type type,
                      struct error *err);
void exact_end_head(struct buf *head);
/* As layout_detect(), for text that has such a head. */
int exact_read_layout(const struct input *input, struct arena *arena, struct layout *layout,
                      struct error *err);

/* For a row from `start` on, each of whose cells has a comma after it. One of empty cells would be
 * taken for a blank line, unless it has a quote. */
static inline void exact_end_row(struct buf *csv, size_t start, uint32_t fields)
{
    if (csv->len - start == fields && buf_reserve(csv, 2)) {
        memcpy(csv->data + csv->len, ",,", 2);
        memcpy(csv->data + start, "\"\"", 2);
        csv->len += 2;
    }
    if (!csv->failed)
        csv->data[csv->len - 1] = '\n';
}
