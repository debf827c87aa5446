#include "base/batch.h"

#include <assert.h>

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

int batch_grow(struct batch *batch, size_t bytes, struct error *err)
{
    if ((batch->grown += bytes) <= BATCH_GROWTH)
        return 0;
    if ((batch->is_full = batch->may_split && batch->count > 1))
        return fail(err, E2BIG, "too many rows at once");
    arena_expect(batch->arena, bytes);
    return 0;
}

void *batch_array(const struct batch *batch, size_t item_size)
{
    char *items = arena_alloc(batch->arena, (batch->size - batch->first) * item_size);
    return items ? items - batch->first * item_size : NULL;
}

static void *zeroed_array(const struct batch *batch, size_t item_size)
{
    char *items = batch_array(batch, item_size);
    if (items)
        memset(items + batch->first * item_size, 0, (batch->size - batch->first) * item_size);
    return items;
}

int batch_add_computed(struct batch *batch, struct error *err)
{
    if (!batch->computed)
        batch->computed = zeroed_array(batch, sizeof *batch->computed);
    return batch->computed ? 0 : fail_memory(err);
}

int batch_column(struct batch *batch, uint32_t slot, const struct column **column,
                 struct error *err)
{
    *column = &batch->columns[slot];
    if (batch->columns[slot].cells)
        return 0;
    assert(batch->producers[slot] != batch->sealed);
    struct column made = {.cells = batch_array(batch, sizeof(struct cell))};
    if (!made.cells)
        return fail_memory(err);
    int rc = batch->producers[slot]->make(batch->producers[slot], batch, slot, &made, err);
    if (rc)
        return rc;
    batch->columns[slot].cells = made.cells;
    batch->columns[slot].labels = made.labels;
    return 0;
}

int batch_defer_error(struct batch *batch, uint32_t row, const struct fault *fault,
                      struct error *err)
{
    if (!batch->deferred_errors)
        batch->deferred_errors = zeroed_array(batch, sizeof(const struct fault *));
    if (!batch->deferred_errors)
        return fail_memory(err);
    if (!batch->deferred_errors[row])
        batch->deferred_errors[row] = fault;
    return 0;
}

int batch_add_labels(struct batch *batch, label_id **labels, struct error *err)
{
    if (!*labels)
        *labels = zeroed_array(batch, sizeof **labels);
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

int batch_label_column(struct batch *batch, uint32_t slot, struct column *column, struct error *err)
{
    const struct column *read;
    int rc = batch_column(batch, slot, &read, err);
    if (rc || !read->labels || (rc = batch_add_labels(batch, &column->labels, err)))
        return rc;
    for (uint32_t i = 0; i < batch->count; i++) {
        uint32_t row = batch->rows[i];
        column->labels[row] = labels_join(batch->labeller, column->labels[row], read->labels[row]);
    }
    return 0;
}
