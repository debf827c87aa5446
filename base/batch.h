/* A batch: about a block of rows on its way through the stages of a view.
 *
 * Columns live in numbered slots, and are made on first use, for the rows selected at that moment.
 * A selection only shrinks, so a column stays valid. Everything is allocated from the batch's
 * arena, and cells point into memory that lasts at least as long.
 *
 * Work that makes a batch larger than its source says so first, with batch_grow(). If that is too
 * much at once, the stage fails, and the pipeline calls it again for each slice of the rows. So a
 * stage makes its columns, and grows, before it changes anything outside the batch. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/pool.h"
#include "base/text.h"

/* A cell carries how its table spells things, so it reads the same after any join or union. */
enum cell_flag {
    CELL_BARE = 1 << 0,          /* known to hold no comma, quote, CR or LF */
    CELL_MISSING = 1 << 1,       /* a word in `read.missing`: null, but written as it stands */
    CELL_NUMBER = 1 << 2,        /* a computed number, in plain form */
    CELL_FAULT = 1 << 3,         /* could not be computed: `text` points to a struct fault */
    CELL_DECIMAL_COMMA = 1 << 4, /* 1.234,5; with neither decimal flag, 1,234.5 */
    CELL_DECIMAL_DOUBT = 1 << 5, /* the table does not settle its decimal mark */
    CELL_DAY_FIRST = 1 << 6,     /* with neither order, 03/04/2024 cannot be read */
    CELL_MONTH_FIRST = 1 << 7,
    CELL_SPAN = 1 << 8, /* for the writer alone: several cells, already as it would write them */
    CELL_YEAR_FIRST = 1 << 9,  /* 24/01/31; with neither year flag, a two-digit year is last */
    CELL_YEAR_DOUBT = 1 << 10, /* its column has them in both places */
    CELL_CODES = 1 << 11,      /* its column shows that 1.2.10 and 20-11-45 are no dates */
    CELL_TEXT = 1 << 12,       /* from text(): it is ordered as text, whatever it holds */
};

/* Two fields among the flags, each 0 if it is not set: `read.years_from`, less YEARS_BIAS; and the
 * unit of a computed number, which its text does not show. */
enum { CELL_YEARS_SHIFT = 13, YEARS_BIAS = 999, CELL_UNIT_SHIFT = 24 };
#define CELL_YEARS (UINT32_C(0x7FF) << CELL_YEARS_SHIFT)
#define CELL_UNIT (UINT32_C(0xFF) << CELL_UNIT_SHIFT)
#define CELL_DATE_SPELLING                                                                         \
    (CELL_DAY_FIRST | CELL_MONTH_FIRST | CELL_YEAR_FIRST | CELL_YEAR_DOUBT | CELL_CODES |          \
     CELL_YEARS)

/* Empty is null. `text` is never NULL, and PADDING bytes after it may be read. */
struct cell {
    const char *text;
    uint32_t len;
    uint32_t flags;
};

extern const struct cell EMPTY_CELL;

/* An error that counts only if its row and cell reach the result. */
struct fault {
    int code;
    const char *message;
    bool is_clash; /* of values that can each be read, such as $5 and €7 */
    /* Optional, for a cell that cannot be read: its column, and the test that it failed. */
    const char *column;
    bool (*reads)(struct cell cell);
};

/* Whether `bad=null` takes it as null. */
static inline bool fault_is_bad_cell(const struct fault *fault)
{
    return fault->code == EINVAL && !fault->is_clash;
}

/* A label in a pool of labels; 0 is public. */
typedef uint32_t label_id;

/* Joins labels, for one thread. */
struct labeller {
    label_id (*both)(struct labeller *labeller, label_id a, label_id b);
};

static inline label_id labels_join(struct labeller *labeller, label_id a, label_id b)
{
    return a == b || !a || !b ? a | b : labeller->both(labeller, a, b);
}

/* A value's whole label is its own and its row's together. Both arrays are indexed by row number.
 */
struct column {
    struct cell *cells;
    label_id *labels; /* NULL unless labels are tracked and the column has some */
    /* These two are base/vector.h's own. */
    const struct numbers *numbers;
    const struct dictionary *dictionary;
};

struct batch;

/* Fills `column->cells`, which is allocated, for the batch's selected rows. */
struct producer {
    int (*make)(const struct producer *producer, struct batch *batch, uint32_t slot,
                struct column *column, struct error *err);
    bool may_fault; /* it can make a CELL_FAULT */
    /* Optional; see base/vector.h. Each may leave its vector NULL. */
    int (*make_numbers)(const struct producer *producer, struct batch *batch, uint32_t slot,
                        const struct numbers **numbers, struct error *err);
    int (*make_dictionary)(const struct producer *producer, struct batch *batch, uint32_t slot,
                           const struct dictionary **dictionary, struct error *err);
};

struct batch {
    struct job *job;
    struct arena *arena;
    uint32_t first; /* row numbers are at least this */
    uint32_t size;  /* and below this */
    uint32_t count; /* how many are selected */
    uint32_t *rows; /* the selected row numbers, ascending */
    struct column *columns;
    const struct producer *const *producers; /* for each slot */
    void *origin;                            /* for the producers of whoever filled the batch */
    struct labeller *labeller;               /* NULL unless labels are tracked */
    label_id *row_labels;                    /* by row number, or NULL */
    /* By row number, or NULL: why it is not known whether a selected row belongs. */
    const struct fault **deferred_errors;
    uint32_t *computed; /* by row number, or NULL: bytes of text that expressions have made */
    size_t grown;       /* by batch_grow() */
    /* These are the pipeline's to set. A slice has all that it will get of `sealed`'s columns. */
    bool may_split, is_full;
    const struct producer *sealed;
};

enum { BATCH_GROWTH = 3 << 20 };

/* Call it before allocating this much for the selected rows. Past BATCH_GROWTH in all it fails,
 * with `is_full` set, unless the batch has only one row or may not be split. */
int batch_grow(struct batch *batch, size_t bytes, struct error *err);
/* An array by row number, not zeroed, that has items only from `first` on. NULL if memory is out.
 */
void *batch_array(const struct batch *batch, size_t item_size);

/* Selects rows 0 to size - 1. `job` and `arena` must be set. */
int batch_begin(struct batch *batch, uint32_t size, const struct producer *const *producers,
                uint32_t slots, struct error *err);
int batch_column(struct batch *batch, uint32_t slot, const struct column **column,
                 struct error *err);
/* Records a deferred error about a row, unless it has one. */
int batch_defer_error(struct batch *batch, uint32_t row, const struct fault *fault,
                      struct error *err);

/* Unless `computed` exists, makes it: 0 for every row. */
int batch_add_computed(struct batch *batch, struct error *err);
/* Unless `*labels` exists, makes it: public for every row. */
int batch_add_labels(struct batch *batch, label_id **labels, struct error *err);
/* For a column that chose, joined, grouped or ordered the rows: adds its labels to theirs. */
int batch_label_rows(struct batch *batch, uint32_t slot, struct error *err);
/* Likewise for one that a column is being computed from. */
int batch_label_column(struct batch *batch, uint32_t slot, struct column *column,
                       struct error *err);

/* Gives every selected row the same cell. */
static inline void batch_fill(const struct batch *batch, struct cell cell, struct cell *cells)
{
    for (uint32_t i = 0; i < batch->count; i++)
        cells[batch->rows[i]] = cell;
}

static inline label_id column_label(const struct column *column, uint32_t row)
{
    return column->labels ? column->labels[row] : 0;
}

static inline label_id batch_row_label(const struct batch *batch, uint32_t row)
{
    return batch->row_labels ? batch->row_labels[row] : 0;
}

static inline struct text cell_text(struct cell cell)
{
    return (struct text){cell.text, cell.len};
}

static inline bool cell_is_null(struct cell cell)
{
    return cell.len == 0 || (cell.flags & CELL_MISSING);
}

/* Its length is 1, so that it is never taken for null. */
static inline struct cell cell_of_fault(const struct fault *fault)
{
    return (struct cell){(const char *)fault, 1, CELL_FAULT};
}

static inline const struct fault *cell_fault(struct cell cell)
{
    return cell.flags & CELL_FAULT ? (const void *)cell.text : NULL;
}
