/* The labels of what the gate lets through, for the views that track them. */
#include "gate/gate.h"

static label_id with_label(struct label_pool *pool, label_id label, const char *more)
{
    return label_both(pool, label, label_intern(pool, text_of(more)));
}

label_id secure_table_label(const struct secure_scan *scan, struct label_pool *pool)
{
    label_id label = LABEL_PUBLIC;
    for (size_t i = 0; i < scan->entry->spec.label_count; i++)
        label = with_label(pool, label, scan->entry->spec.labels[i]);
    return label;
}

/* Widens `reasons[row]` by the label of a field's cell, if that cell keeps its row from being
 * empty. `open` lists the rows that are not known to have a public one, and gets shorter. */
static int add_reasons(struct passage *passage, uint32_t field, struct label_memo *memo,
                       struct batch *open, label_id *reasons, struct error *err)
{
    struct cell *cells = arena_alloc(open->arena, open->size * sizeof *cells);
    label_id *labels = NULL;
    int rc =
        cells ? hide_cells(passage, field, open->rows, open->count, cells, err) : fail_memory(err);
    if (rc || (rc = gate_cell_labels(passage, field, memo, &labels, err)))
        return rc;
    bool is_alone = passage->scan->sources->columns.count == 1 && !passage->scan->reader->is_keyed;
    uint32_t kept = 0;
    label_id last[3] = {0};
    for (uint32_t i = 0; i < open->count; i++) {
        uint32_t row = open->rows[i];
        label_id label = labels ? labels[row] : LABEL_PUBLIC;
        if (cells[row].len || is_alone) {
            if (label && reasons[row] && (last[0] != reasons[row] || last[1] != label))
                last[2] = label_either(memo->pool, last[0] = reasons[row], last[1] = label);
            if (!(reasons[row] = label && reasons[row] ? last[2] : label))
                continue;
        }
        open->rows[kept++] = row;
    }
    open->count = kept;
    return 0;
}

/* A row of nothing but labelled cells is there only for those who see one of them. */
static int label_presence(struct passage *passage, struct label_memo *memo, label_id *labels,
                          struct error *err)
{
    const struct secure_scan *scan = passage->scan;
    const struct batch *raw = passage->raw;
    struct batch open = *raw;
    open.rows = (void *)arena_copy(raw->arena, raw->rows, raw->count * sizeof *raw->rows);
    label_id *reasons = ARENA_NEW(raw->arena, label_id, raw->size);
    int rc = open.rows && reasons ? 0 : fail_memory(err);
    for (uint32_t c = 0; !rc && open.count && c < scan->facts.schema.count; c++)
        rc = add_reasons(passage, scan->facts.schema.fields[c].slot, memo, &open, reasons, err);
    for (uint32_t i = 0; !rc && i < open.count; i++)
        labels[open.rows[i]] =
            labels_join(&memo->labeller, labels[open.rows[i]], reasons[open.rows[i]]);
    return rc;
}

int gate_row_labels(struct passage *passage, struct label_memo *memo, label_id *labels,
                    struct error *err)
{
    const struct secure_scan *scan = passage->scan;
    struct batch *raw = passage->raw;
    label_id of_table = secure_table_label(scan, memo->pool);
    for (uint32_t i = 0; i < raw->count; i++)
        labels[raw->rows[i]] = of_table;
    int rc = 0;
    for (uint32_t m = 0; !rc && m < scan->sources->count; m++)
        if (scan->sources->list[m].on_row)
            rc = label_source_add_labels(&scan->sources->list[m], raw, memo, labels, err);
    return rc || !scan->sources->guarded ? rc : label_presence(passage, memo, labels, err);
}

/* Narrows a copy of the raw batch to the rows where a field shows, so that no hidden cell's label
 * is even interned. */
static int select_shown(struct passage *passage, uint32_t field, struct batch *shown,
                        struct error *err)
{
    const struct field_labels *sources = &passage->scan->sources->fields[field];
    *shown = *passage->raw;
    shown->rows = (void *)arena_copy(shown->arena, shown->rows, shown->count * sizeof *shown->rows);
    if (!shown->rows)
        return fail_memory(err);
    for (size_t m = 0; m < sources->source_count; m++) {
        const uint8_t *shows;
        const struct label_source *source = &passage->scan->sources->list[sources->sources[m]];
        /* The copy shares the columns, so those that it needs are made first, for all rows. */
        int rc = label_source_make_columns(source, passage->raw, err);
        if (rc || (rc = gate_judge(passage, sources->sources[m], &shows, err)))
            return rc;
        if (shows)
            keep_rows(shown, shows);
    }
    return 0;
}

int gate_cell_labels(struct passage *passage, uint32_t field, struct label_memo *memo,
                     label_id **labels, struct error *err)
{
    const struct label_sources *all = passage->scan->sources;
    const struct field_labels *sources = &all->fields[field];
    if (passage->scan->exposures[field].is_closed ||
        (!sources->rule_count && !sources->source_count))
        return 0;
    struct batch shown;
    int rc = select_shown(passage, field, &shown, err);
    if (rc || (rc = batch_add_labels(&shown, labels, err)))
        return rc;
    label_id of_column = LABEL_PUBLIC;
    for (size_t i = 0; i < sources->rule_count; i++) {
        const char *label = spec_column_rule(&passage->scan->entry->spec, sources->rules[i])->label;
        if (gate_satisfies(passage->scan, label)) /* else it is masked */
            of_column = with_label(memo->pool, of_column, label);
    }
    for (uint32_t i = 0; i < shown.count; i++)
        (*labels)[shown.rows[i]] = of_column;
    for (size_t m = 0; !rc && m < sources->source_count; m++)
        rc = label_source_add_labels(&all->list[sources->sources[m]], &shown, memo, *labels, err);
    return rc;
}
