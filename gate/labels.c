/* The labels of what the gate lets through, for the views that track them. */
#include <stdlib.h>

#include "gate/gate.h"

label_id secure_table_label(const struct secure_scan *scan, struct label_pool *pool)
{
    label_id label = LABEL_PUBLIC;
    for (size_t i = 0; i < scan->entry->spec.label_count; i++)
        label = label_both(pool, label, label_intern(pool, text_of(scan->entry->spec.labels[i])));
    return label;
}

/* Joins the labels of these label sources to `labels[row]`. It goes by halves, since a label that
 * grew by one term at a time would cost the square of its length. */
static int join_sources(const struct label_sources *all, const uint32_t *numbers, size_t count,
                        struct batch *raw, struct label_memo *memo, label_id *labels,
                        struct error *err)
{
    if (count <= 1)
        return count ? label_source_add_labels(&all->list[*numbers], raw, memo, labels, err) : 0;
    const size_t half = count / 2;
    label_id *others = calloc(raw->size + 1, sizeof *others);
    if (!others)
        return fail_memory(err);
    int rc = join_sources(all, numbers, half, raw, memo, labels, err);
    if (!rc)
        rc = join_sources(all, numbers + half, count - half, raw, memo, others, err);
    for (const uint32_t *row = raw->rows; !rc && row < raw->rows + raw->count; row++)
        labels[*row] = labels_join(&memo->labeller, labels[*row], others[*row]);
    free(others);
    return rc;
}

/* The search for why each row is there. A reason is the label of a cell that keeps its row from
 * being empty, or a disjunction of those. 0 is no reason. */
struct presence {
    struct passage *passage;
    struct label_memo *memo;
    struct batch open;  /* the rows that are not known to have a public reason; it gets shorter */
    struct cell *cells; /* room for one column */
};

static int find_reasons_in(struct presence *presence, uint32_t field, label_id *reasons,
                           struct error *err)
{
    const struct secure_scan *scan = presence->passage->scan;
    struct batch *open = &presence->open;
    label_id *labels = NULL;
    int rc = hide_cells(presence->passage, field, open->rows, open->count, presence->cells, err);
    if (rc || (rc = gate_cell_labels(presence->passage, field, presence->memo, &labels, err)))
        return rc;
    const bool is_alone = scan->sources->columns.count == 1 && !scan->reader->is_keyed;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < open->count; i++) {
        const uint32_t row = open->rows[i];
        const bool counts = presence->cells[row].len || is_alone;
        reasons[row] = counts && labels ? labels[row] : 0;
        if (reasons[row] || !counts)
            open->rows[kept++] = row;
    }
    open->count = kept;
    return 0;
}

static void widen_reasons(const struct presence *presence, label_id *reasons,
                          const label_id *others)
{
    label_id one = 0, other = 0, either = 0;
    for (uint32_t i = 0; i < presence->open.count; i++) {
        const uint32_t row = presence->open.rows[i];
        if (one != reasons[row] || other != others[row]) {
            one = reasons[row];
            other = others[row];
            either = one && other ? label_either(presence->memo->pool, one, other) : one | other;
        }
        reasons[row] = either;
    }
}

/* Sets the reasons that these columns give the rows which stay open. It too goes by halves. */
static int find_reasons(struct presence *presence, const struct field *columns, uint32_t count,
                        label_id *reasons, struct error *err)
{
    if (count <= 1)
        return count ? find_reasons_in(presence, columns->slot, reasons, err) : 0;
    const uint32_t half = count / 2;
    int rc = find_reasons(presence, columns, half, reasons, err);
    if (rc || !presence->open.count)
        return rc;
    label_id *others = calloc(presence->open.size, sizeof *others);
    rc = others ? find_reasons(presence, columns + half, count - half, others, err)
                : fail_memory(err);
    if (!rc)
        widen_reasons(presence, reasons, others);
    free(others);
    return rc;
}

/* A row of nothing but labelled cells is there only for those who see one of them. */
static int label_presence(struct passage *passage, struct label_memo *memo, label_id *labels,
                          struct error *err)
{
    const struct schema *columns = &passage->scan->facts.schema;
    const struct batch *raw = passage->raw;
    struct presence presence = {passage, memo, *raw,
                                arena_alloc(raw->arena, raw->size * sizeof(struct cell))};
    struct batch *open = &presence.open;
    open->rows = (void *)arena_copy(raw->arena, raw->rows, raw->count * sizeof *raw->rows);
    label_id *reasons = ARENA_NEW(raw->arena, label_id, raw->size);
    if (!open->rows || !reasons || !presence.cells)
        return fail_memory(err);
    int rc =
        open->count ? find_reasons(&presence, columns->fields, columns->count, reasons, err) : 0;
    for (const uint32_t *row = open->rows; !rc && row < open->rows + open->count; row++)
        labels[*row] = labels_join(&memo->labeller, labels[*row], reasons[*row]);
    return rc;
}

int gate_row_labels(struct passage *passage, struct label_memo *memo, label_id *labels,
                    struct error *err)
{
    const struct label_sources *sources = passage->scan->sources;
    struct batch *raw = passage->raw;
    label_id of_table = secure_table_label(passage->scan, memo->pool);
    for (uint32_t i = 0; i < raw->count; i++)
        labels[raw->rows[i]] = of_table;
    int rc = label_memo_isolate(memo, passage->arena, err);
    if (!rc)
        rc = join_sources(sources, sources->on_rows, sources->on_row_count, raw, memo, labels, err);
    return rc || !sources->guarded ? rc : label_presence(passage, memo, labels, err);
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

/* The conjunction of those column rules that the reader satisfies. The others mask the column. */
static label_id join_rules(const struct secure_scan *scan, const uint32_t *rules, size_t count,
                           struct label_pool *pool)
{
    const size_t half = count / 2;
    if (half)
        return label_both(pool, join_rules(scan, rules, half, pool),
                          join_rules(scan, rules + half, count - half, pool));
    const char *label = count ? spec_column_rule(&scan->entry->spec, *rules)->label : "";
    return gate_satisfies(scan, label) ? label_intern(pool, text_of(label)) : LABEL_PUBLIC;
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
    const label_id of_column =
        join_rules(passage->scan, sources->rules, sources->rule_count, memo->pool);
    for (uint32_t i = 0; i < shown.count; i++)
        (*labels)[shown.rows[i]] = of_column;
    return join_sources(all, sources->sources, sources->source_count, &shown, memo, *labels, err);
}
