/* `labels`: writes the labels that have followed the data as columns, in the form that a table may
 * carry them in. */
#include "base/limits.h"
#include "base/util.h"
#include "filters/stages.h"
#include "labels/pool.h"

#define OF_ROW UINT32_MAX

struct label_column {
    struct producer producer;
    const struct pipeline *pipeline;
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

static int write_labels(const struct producer *producer, struct batch *batch, uint32_t slot,
                        struct column *column, struct error *err)
{
    (void)slot;
    const struct label_column *labels = CONTAINER_OF(producer, struct label_column, producer);
    const struct column *values = NULL;
    int rc = labels->of == OF_ROW ? 0 : batch_column(batch, labels->of, &values, err);
    label_id last = LABEL_PUBLIC;
    struct cell cell = EMPTY_CELL;
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        uint32_t row = batch->rows[i];
        label_id label = values ? column_label(values, row)
                                : labels_join(batch->labeller, labels->pipeline->label,
                                              batch_row_label(batch, row));
        if (label != last)
            cell = label_cell(label_memo_of(batch)->pool, last = label);
        column->cells[row] = cell;
    }
    return rc;
}

static int add_column(struct pipeline *pipeline, const char *name, uint32_t of, struct error *err)
{
    struct label_column *column = ARENA_NEW(pipeline->arena, struct label_column, 1);
    if (!column)
        return fail_memory(err);
    *column = (struct label_column){{write_labels, .may_fault = true}, pipeline, of};
    uint32_t slot;
    int rc = pipeline_add_slot(pipeline, &column->producer, &slot, err);
    return rc ? rc
              : schema_add(&pipeline->schema, pipeline->arena,
                           arena_printf(pipeline->arena, "%s@label", name), slot, err);
}

int labels_add(struct plan *plan, const struct plan_node *node, struct pipeline **rows,
               struct error *err)
{
    (void)plan, (void)node;
    struct pipeline *pipeline = *rows;
    if (2 * pipeline->schema.count + 1 > MAX_COLUMNS)
        return fail(err, E2BIG, "labels: more than %d columns", MAX_COLUMNS);
    struct schema values = pipeline->schema; /* a label must be of one column */
    int rc = schema_make_unique(&values, pipeline->arena, err);
    pipeline->schema = (struct schema){0};
    if (!rc)
        rc = add_column(pipeline, "", OF_ROW, err);
    for (uint32_t i = 0; !rc && i < values.count; i++) {
        const struct field *field = &values.fields[i];
        if (text_ends_with(text_trim(text_of(field->name)), "@label"))
            return fail(err, EINVAL, "labels: '%s' would be taken for a column of labels",
                        text_shown(text_of(field->name)).string);
        if (!(rc = schema_add_like(&pipeline->schema, pipeline->arena, field, field->slot, err)))
            rc = add_column(pipeline, field->name, field->slot, err);
    }
    return rc;
}
