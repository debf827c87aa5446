/* What a reader gets of each column, by its labels and by the purpose. Each of those can only take
 * away. */
#include "gate/state.h"
#include "labels/label.h"

bool gate_satisfies(const struct gate *gate, const char *label)
{
    return label_judge(text_of(label), gate->context.auths) == LABEL_SHOWS;
}

/* One mask laid over another can show what the other hides, so two that differ show nothing. */
static void add_mask(struct exposure *exposure, const struct mask *mask)
{
    const struct mask *other = exposure->mask;
    exposure->is_closed |=
        !mask->text ||
        (other && (strcmp(other->text, mask->text) != 0 || strcmp(other->scope, mask->scope) != 0));
    exposure->mask = mask->text ? mask : other;
}

/* A bit for each of the first 64 names that means the column; any bit for a later one. */
static uint64_t named_in(const struct gate *gate, const struct field *column,
                         const struct column_names *names)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < names->count; i++)
        bits |=
            (uint64_t)headings_name_means(gate->reader->headings, column, text_of(names->items[i]))
            << i % 64;
    return bits;
}

static void limit_by_purpose(const struct gate *gate, const struct field *column,
                             const struct table_purpose *purpose, struct exposure *exposure)
{
    const struct consent_terms *terms = gate->terms;
    if (named_in(gate, column, &purpose->optional)) {
        exposure->is_closed |= !terms; /* with no records, none names it */
        exposure->is_optional = true;
        exposure->named_by = terms ? named_in(gate, column, &terms->optional) : 0;
    } else {
        exposure->is_closed |= !named_in(gate, column, &purpose->columns);
    }
    for (size_t i = 0; i < purpose->mask_count; i++)
        if (headings_name_means(gate->reader->headings, column, text_of(purpose->masks[i].column)))
            add_mask(exposure, &purpose->masks[i]);
}

static int expose_column(struct gate *gate, struct arena *arena, const struct field *column,
                         struct error *err)
{
    const struct field_labels *sources = &gate->sources->fields[column->slot];
    struct exposure exposure = {0};
    bool nameless = sources->is_unlisted;
    for (size_t i = 0; i < sources->rule_count; i++) {
        const struct column_rule *rule = &gate->spec->columns[sources->rules[i]];
        if (gate_satisfies(gate, rule->label))
            continue;
        add_mask(&exposure, &rule->mask);
        nameless |= rule->hide_name;
    }
    for (size_t i = 0; i < gate->spec->purposes_count; i++)
        limit_by_purpose(gate, column,
                         table_purposes_find(&gate->spec->purposes[i], gate->context.purpose->name),
                         &exposure);
    exposure.is_closed |= nameless;
    gate->exposures[column->slot] = exposure;
    gate->is_blank &= exposure.is_closed;
    gate->rows_may_empty |=
        exposure.is_closed || exposure.is_optional || exposure.mask || sources->source_count;
    return nameless ? 0 : schema_add(&gate->schema, arena, column->name, column->slot, err);
}

int gate_expose(struct gate *gate, struct arena *arena, struct error *err)
{
    const struct schema *columns = &gate->sources->columns;
    uint32_t fields = gate->reader->headings.count;
    for (uint32_t field = 0; field < fields; field++)
        gate->exposures[field].is_closed = true; /* label columns stay so */
    gate->rows_may_empty = columns->count > 1 && columns->count < fields;
    int rc = 0;
    for (uint32_t i = 0; !rc && i < columns->count; i++)
        rc = expose_column(gate, arena, &columns->fields[i], err);
    return rc;
}
