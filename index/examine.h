/* Checks one piece of a source, and works out all that the index keeps of it. */
#pragma once

#include "formats/csv/cutter.h"
#include "index/stats.h"

struct examined {
    struct raw_block raw; /* the caller sets its batch's job and arena */
    struct block block;   /* without `written` */
    bool is_withheld;     /* a last line that may be half written */
    bool has_utf8;
    uint32_t fault_line;  /* within the piece */
    enum csv_hint hint;   /* another dialect that would mend the fault */
    uint32_t fault_reach; /* if that is a row with extra values: the last field that holds one */
};

/* Rows of the wrong width are left out of the selection, and are no failure here. */
int examine_piece(const struct raw_table *table, const struct input *input,
                  const struct piece *piece, struct examined *out, struct error *err);
/* EIO for the first such row, unless the policy skips them. */
int examine_widths(struct examined *piece, struct error *err);
/* Sets `block.written`, for a view with this separator. */
int examine_written_size(struct examined *piece, char separator, struct error *err);
