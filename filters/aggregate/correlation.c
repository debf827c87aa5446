/* `corr`: Pearson's, over the rows that have both numbers. Its argument is a column of pairs. */
#include "base/util.h"
#include "filters/aggregate/aggregate.h"
#include "filters/aggregate/total.h"

struct pair_column {
    struct producer producer;
    struct field fields[2];
};

/* What a cell of that column holds. It points into the batch, so it cannot go into a record. */
struct pair {
    const struct pair_column *column;
    struct cell cells[2];
};

struct correlation {
    struct total values[2], squares[2], products;
};

static int make_pairs(const struct producer *producer, struct batch *batch, uint32_t slot,
                      struct column *column, struct error *err)
{
    (void)slot;
    const struct pair_column *self = CONTAINER_OF(producer, struct pair_column, producer);
    const struct column *x, *y;
    int rc = batch_column(batch, self->fields[0].slot, &x, err);
    if (rc || (rc = batch_column(batch, self->fields[1].slot, &y, err)))
        return rc;
    struct pair *pairs = arena_alloc(batch->arena, batch->count * sizeof *pairs);
    if (!pairs)
        return fail_memory(err);
    for (uint32_t i = 0; i < batch->count; i++) {
        const uint32_t row = batch->rows[i];
        const struct cell a = x->cells[row], b = y->cells[row];
        pairs[i] = (struct pair){self, {a, b}};
        column->cells[row] = cell_fault(a)   ? a
                             : cell_fault(b) ? b
                             : cell_is_null(a) || cell_is_null(b)
                                 ? EMPTY_CELL
                                 : (struct cell){(const char *)&pairs[i], sizeof *pairs, 0};
    }
    rc = batch_label_column(batch, self->fields[0].slot, column, err);
    return rc ? rc : batch_label_column(batch, self->fields[1].slot, column, err);
}

int correlation_add_pairs(struct pipeline *pipeline, struct field x, struct field y, uint32_t *slot,
                          struct error *err)
{
    struct pair_column *column = ARENA_NEW(pipeline->arena, struct pair_column, 1);
    if (!column)
        return fail_memory(err);
    *column = (struct pair_column){{make_pairs, .may_fault = true}, {x, y}};
    return pipeline_add_slot(pipeline, &column->producer, slot, err);
}

bool correlation_parts(const struct pipeline *pipeline, uint32_t slot, uint32_t parts[2])
{
    const struct producer *producer = pipeline->producers[slot];
    for (int side = 0; producer->make == make_pairs && side < 2; side++)
        parts[side] = CONTAINER_OF(producer, struct pair_column, producer)->fields[side].slot;
    return producer->make == make_pairs;
}

bool correlation_takes(struct cell cell)
{
    const struct pair *pair = (const void *)cell.text;
    struct number number;
    return number_read(pair->cells[0], &number) == READOUT_OK &&
           number_read(pair->cells[1], &number) == READOUT_OK;
}

static void add(const struct feed *feed)
{
    for (uint32_t i = 0; i < feed->task->batch.count; i++) {
        const struct pair *pair = (const void *)feed_cell(feed, i).text;
        struct correlation *state = state_of(feed->entries[i], feed->aggregate);
        struct number numbers[2];
        if (!feed_cell(feed, i).len ||
            !feed_read(feed, i, pair->cells[0], pair->column->fields[0].name, &numbers[0]) ||
            !feed_read(feed, i, pair->cells[1], pair->column->fields[1].name, &numbers[1]))
            continue;
        for (int side = 0; side < 2; side++) {
            total_add(&state->values[side], &numbers[side], feed->heap);
            total_add_product(&state->squares[side], &numbers[side], &numbers[side], feed->heap);
        }
        total_add_product(&state->products, &numbers[0], &numbers[1], feed->heap);
    }
}

static void merge(void *state, const void *other, struct heap *heap)
{
    struct correlation *mine = state;
    const struct correlation *more = other;
    for (int side = 0; side < 2; side++) {
        total_merge(&mine->values[side], &more->values[side], heap);
        total_merge(&mine->squares[side], &more->squares[side], heap);
    }
    total_merge(&mine->products, &more->products, heap);
}

static size_t parts_of(void *state, struct part *parts)
{
    struct correlation *mine = state;
    struct total *totals[] = {&mine->values[0], &mine->values[1], &mine->squares[0],
                              &mine->squares[1], &mine->products};
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        parts[i] = (struct part){&totals[i]->rest, sizeof(struct rest)};
    return COUNT_OF(totals);
}

static int result(const void *state, const struct verdict *verdict, struct error *err)
{
    const struct correlation *mine = state;
    struct number number;
    if (total_check(&mine->values[0], err) || total_check(&mine->values[1], err))
        return fail_within(err, "%s", verdict->aggregate->text);
    *verdict->cell = EMPTY_CELL;
    if (!total_infinity(&mine->values[0]) && !total_infinity(&mine->values[1]) &&
        total_correlation(mine->values, mine->squares, &mine->products, &number))
        *verdict->cell = number_cell(&number, verdict->room);
    return 0;
}

const struct aggregate_kind AGGREGATE_CORR = {
    sizeof(struct correlation), KEEPS_NOTHING, add, merge, parts_of, result};
