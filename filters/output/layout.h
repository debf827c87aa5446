/* Where every byte of a view's Parquet file lies, worked out from profiles alone.
 *
 * A row group ends after so many rows, or so much text in one column; so its borders depend only on
 * the rows themselves. The file is a list of pieces, each of known size, which can be made alone.
 */
#pragma once

#include "filters/output/store.h"

/* Some of a segment's rows, by their places in its selection. */
struct row_range {
    uint64_t segment;
    uint32_t first, count;
};

enum piece_kind { PIECE_FIXED, PIECE_PRESENCE, PIECE_VALUES };

struct file_piece {
    uint64_t first, end; /* of the ranges whose cells it has; if it is fixed, of those bytes */
    uint32_t column;
    enum piece_kind kind;
};

struct file_layout {
    struct schema columns; /* with their types */
    struct buf ranges, pieces, sizes, fixed;
};

/* Fills the store. Free the layout even if this fails. */
int file_layout_make(struct file_layout *layout, struct row_store *store, struct arena *arena,
                     struct job *job, struct error *err);
void file_layout_free(struct file_layout *layout);
