#include "base/batch.h"

#include "base/util.h"

static const char NOTHING[PADDING];
const struct cell EMPTY_CELL = {NOTHING, 0, CELL_BARE};

int batch_begin(struct batch *batch, uint32_t size, const struct producer *const *producers,
                uint32_t slots, struct error *err)
{
    uint32_t *rows = arena_alloc(batch->arena, size * sizeof *rows);
    struct column *columns = ARENA_NEW(batch->arena, struct column, slots);
    if (!rows || !columns)
        return fail_memory(err);
    for (uint32_t row = 0; row < size; row++)
        rows[row] = row;
    *batch = (struct batch){.job = batch->job,
                            .arena = batch->arena,
                            .size = size,
                            .count = size,
                            .rows = rows,
                            .columns = columns,
                            .producers = producers};
    return 0;
}

int batch_column(struct batch *batch, uint32_t slot, const struct column **column,
                 struct error *err)
{
    *column = &batch->columns[slot];
    if (batch->columns[slot].cells)
        return 0;
    struct column made = {arena_alloc(batch->arena, batch->size * sizeof(struct cell)), NULL};
    if (!made.cells)
        return fail_memory(err);
    int rc = batch->producers[slot]->make(batch->producers[slot], batch, slot, &made, err);
    if (!rc)
        batch->columns[slot] = made;
    return rc;
}

int batch_defer_error(struct batch *batch, uint32_t row, const struct fault *fault,
                      struct error *err)
{
    if (!batch->deferred_errors)
        batch->deferred_errors = ARENA_NEW(batch->arena, const struct fault *, batch->size);
    if (!batch->deferred_errors)
        return fail_memory(err);
    if (!batch->deferred_errors[row])
        batch->deferred_errors[row] = fault;
    return 0;
}

int batch_add_labels(struct batch *batch, label_id **labels, struct error *err)
{
    if (!*labels)
        *labels = ARENA_NEW(batch->arena, label_id, batch->size);
    return *labels ? 0 : fail_memory(err);
}

int batch_label_rows(struct batch *batch, uint32_t slot, struct error *err)
{
    if (!batch->labeller)
        return 0;
    const struct column *column;
    int rc = batch_column(batch, slot, &column, err);
    if (rc || !column->labels || (rc = batch_add_labels(batch, &batch->row_labels, err)))
        return rc;
    for (uint32_t i = 0; i < batch->count; i++) {
        label_id *label = &batch->row_labels[batch->rows[i]];
        *label = labels_join(batch->labeller, *label, column->labels[batch->rows[i]]);
    }
    return 0;
}
