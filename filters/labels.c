/* `labels`: writes the labels that have followed the data as columns, in the form that a table may
 * carry them in. */
#include "base/limits.h"
#include "base/util.h"
#include "filters/stages.h"
#include "labels/pool.h"

#define OF_ROW UINT32_MAX

struct label_column {
    struct maker maker;
    const struct flow *flow;
    uint32_t of; /* a slot, or OF_ROW */
};

static struct cell label_cell(struct label_pool *pool, label_id label)
{
    static const struct fault TOO_MANY = {
        E2BIG,
        .message =
            "labels: a label is too long, or there are too many different ones for --memory"};
    if (label == LABEL_OVERFLOW)
        return cell_of_fault(&TOO_MANY);
    struct text text = label_text(pool, label);
    return label ? (struct cell){text.data, (uint32_t)text.len, 0} : EMPTY_CELL;
}

static int write_labels(const struct maker *maker, struct batch *batch, uint32_t slot,
                        struct column *column, struct error *err)
{
    (void)slot;
    const struct label_column *labels = CONTAINER_OF(maker, struct label_column, maker);
    const struct column *values = NULL;
    int rc = labels->of == OF_ROW ? 0 : batch_column(batch, labels->of, &values, err);
    label_id last = LABEL_PUBLIC;
    struct cell cell = EMPTY_CELL;
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        uint32_t row = batch->rows[i];
        label_id label =
            values ? column_label(values, row)
                   : labels_join(batch->labeller, labels->flow->label, batch_row_label(batch, row));
        if (label != last)
            cell = label_cell(labels->flow->labels, last = label);
        column->cells[row] = cell;
    }
    return rc;
}

static int add_column(struct flow *flow, const char *name, uint32_t of, struct error *err)
{
    struct label_column *column = ARENA_NEW(flow->arena, struct label_column, 1);
    if (!column)
        return fail_memory(err);
    *column = (struct label_column){{write_labels, .may_fault = true}, flow, of};
    uint32_t slot;
    int rc = flow_add_slot(flow, &column->maker, &slot, err);
    return rc ? rc
              : schema_add(&flow->schema, flow->arena, arena_printf(flow->arena, "%s@label", name),
                           slot, err);
}

int labels_add(struct plan *plan, struct flow *flow, struct error *err)
{
    if (2 * flow->schema.count + 1 > MAX_COLUMNS)
        return fail(err, E2BIG, "labels: more than %d columns", MAX_COLUMNS);
    struct schema values = flow->schema; /* a label must be of one column */
    int rc = schema_rename_repeats(&values, flow->arena, err);
    flow->schema = (struct schema){0};
    if (!rc)
        rc = add_column(flow, "", OF_ROW, err);
    for (uint32_t i = 0; !rc && i < values.count; i++) {
        const struct field *field = &values.fields[i];
        if (text_ends_with(text_trim(text_of(field->name)), "@label"))
            return fail(err, EINVAL, "labels: '%s' would be taken for a column of labels",
                        text_shown(text_of(field->name)).string);
        if (!(rc = schema_add(&flow->schema, flow->arena, field->name, field->slot, err)))
            rc = add_column(flow, field->name, field->slot, err);
    }
    plan_step(plan, "add the label of each row and cell");
    return rc;
}
