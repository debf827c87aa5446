/* The labels that a label source gives the rows of a raw batch. */
#include <stdlib.h>

#include "index/label_sources.h"

int label_source_verdicts(const struct label_source *source, struct batch *raw, uint8_t *verdicts,
                          struct error *err)
{
    uint8_t *other = verdicts + raw->size;
    if (!source->where) {
        memset(verdicts, RULE_APPLIES, raw->size);
        return 0;
    }
    int rc = expr_rule(source->conditions[0], raw, verdicts, err);
    for (size_t c = 1; !rc && c < source->condition_count; c++) {
        rc = expr_rule(source->conditions[c], raw, other, err);
        for (uint32_t i = 0; !rc && i < raw->count; i++)
            if (other[raw->rows[i]] == RULE_APPLIES)
                verdicts[raw->rows[i]] = RULE_APPLIES;
    }
    return rc;
}

int label_source_values(const struct label_source *source, struct batch *raw,
                        const struct cell **values, struct error *err)
{
    for (uint32_t i = 0; i < source->template->names.count; i++) {
        const struct column *column;
        int rc = batch_column(raw, source->value_slots[i], &column, err);
        if (rc)
            return rc;
        values[i] = column->cells;
    }
    return 0;
}

static int write_labels(const struct label_source *source, struct batch *raw, struct cell *labels,
                        struct error *err)
{
    const struct cell *values[MOST_TEMPLATE_NAMES];
    uint8_t *verdicts = arena_alloc(raw->arena, 2 * (size_t)raw->size);
    struct buf label = {0};
    int rc = verdicts ? label_source_verdicts(source, raw, verdicts, err) : fail_memory(err);
    if (rc || (rc = label_source_values(source, raw, values, err)))
        return rc;
    for (const uint32_t *row = raw->rows; !rc && row < raw->rows + raw->count; row++) {
        label.len = 0;
        if (verdicts[*row] == RULE_APPLIES)
            label_template_write(source->template, values, *row, &label);
        const char *text = buf_string(&label);
        labels[*row] = (struct cell){label.failed ? NULL : arena_copy(raw->arena, text, label.len),
                                     (uint32_t)label.len, 0};
        rc = labels[*row].text ? buf_check(&label, err) : fail_memory(err);
    }
    buf_free(&label);
    return rc;
}

int label_source_texts(const struct label_source *source, struct batch *raw,
                       const struct cell **labels, struct error *err)
{
    if (source->template) {
        struct cell *written = arena_alloc(raw->arena, raw->size * sizeof *written);
        return (*labels = written) ? write_labels(source, raw, written, err) : fail_memory(err);
    }
    const struct column *column;
    int rc = batch_column(raw, source->field, &column, err);
    *labels = rc ? NULL : column->cells;
    return rc;
}

static int add_rule_labels(const struct label_source *source, struct batch *raw,
                           struct label_memo *memo, label_id *labels, struct error *err)
{
    uint8_t *verdicts = malloc(2 * (size_t)raw->size + 1);
    int rc = verdicts ? label_source_verdicts(source, raw, verdicts, err) : fail_memory(err);
    label_id label = label_intern(memo->pool, text_of(source->label));
    for (uint32_t i = 0; !rc && i < raw->count; i++) {
        uint32_t row = raw->rows[i];
        if (verdicts[row] == RULE_APPLIES)
            labels[row] = labels[row] ? label_memo_both(memo, labels[row], label) : label;
    }
    free(verdicts);
    return rc;
}

int label_source_add_labels(const struct label_source *source, struct batch *raw,
                            struct label_memo *memo, label_id *labels, struct error *err)
{
    if (source->label && !source->template)
        return add_rule_labels(source, raw, memo, labels, err);
    const struct cell *texts;
    int rc = label_source_texts(source, raw, &texts, err);
    for (uint32_t i = 0; !rc && i < raw->count; i++) {
        uint32_t row = raw->rows[i];
        label_id label = label_memo_intern(memo, cell_text(texts[row]));
        labels[row] = labels[row] ? label_memo_both(memo, labels[row], label) : label;
    }
    return rc;
}

int label_source_make_columns(const struct label_source *source, struct batch *raw,
                              struct error *err)
{
    const struct column *column;
    const struct cell *values[MOST_TEMPLATE_NAMES];
    int rc = !source->label     ? batch_column(raw, source->field, &column, err)
             : source->template ? label_source_values(source, raw, values, err)
                                : 0;
    for (size_t c = 0; !rc && c < source->condition_count; c++) {
        for (uint32_t i = 0; !rc && i < source->conditions[c]->slot_count; i++)
            rc = batch_column(raw, source->conditions[c]->slots[i], &column, err);
    }
    return rc;
}
