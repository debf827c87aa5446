/* Lays out delimited text as it arrives, in columns that fit a window. It keeps no rows, so when
 * later ones need another layout, the headings are shown again. */
#pragma once

#include "base/buf.h"
#include "base/text.h"

/* The caller sets the first two. */
struct shown_table {
    char separator;
    bool has_header;
    size_t left_out; /* columns at the end, for which the window has no room */
    bool failed;     /* memory is out */

    /* The rest is the table's own. */
    struct table_column *columns;
    size_t count;
    struct buf header; /* as written */
    struct buf value, safe;
};

/* Takes whole rows off `rest`, and appends their lines. Headings wait for a row to be measured
 * with, unless `is_urgent`. False if what is left is no row of this table. */
bool table_take_rows(struct shown_table *table, struct text *rest, size_t window, bool is_urgent,
                     struct buf *lines);
void table_free(struct shown_table *table);
