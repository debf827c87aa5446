/* What a reader gets of each column, by its labels and by the purpose. Each of those can only take
 * away. */
#include "gate/gate.h"
#include "labels/label.h"
#include "policy/policy.h"

bool gate_satisfies(const struct secure_scan *scan, const char *label)
{
    return label_judge(text_of(label), scan->context.auths) == LABEL_SHOWS;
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
static uint64_t named_in(const struct secure_scan *scan, const struct field *column,
                         const struct column_names *names)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < names->count; i++)
        bits |=
            (uint64_t)headings_name_means(scan->reader->headings, column, text_of(names->items[i]))
            << i % 64;
    return bits;
}

static void limit_by_purpose(const struct secure_scan *scan, const struct field *column,
                             const struct table_purpose *purpose, struct exposure *exposure)
{
    const struct consent_terms *terms = scan->terms;
    if (named_in(scan, column, &purpose->optional)) {
        exposure->is_closed |= !terms; /* with no records, none names it */
        exposure->is_optional = true;
        exposure->named_by = terms ? named_in(scan, column, &terms->optional) : 0;
    } else {
        exposure->is_closed |= !named_in(scan, column, &purpose->columns);
    }
    for (size_t i = 0; i < purpose->mask_count; i++)
        if (headings_name_means(scan->reader->headings, column, text_of(purpose->masks[i].column)))
            add_mask(exposure, &purpose->masks[i]);
}

static int expose_column(struct secure_scan *scan, const struct field *column, struct error *err)
{
    const struct field_labels *sources = &scan->sources->fields[column->slot];
    struct exposure exposure = {0};
    bool nameless = sources->is_unlisted;
    for (size_t i = 0; i < sources->rule_count; i++) {
        const struct column_rule *rule = spec_column_rule(&scan->entry->spec, sources->rules[i]);
        if (gate_satisfies(scan, rule->label))
            continue;
        add_mask(&exposure, &rule->mask);
        exposure.is_closed |= sources->encloses;
        nameless |= rule->hide_name;
    }
    for (size_t i = 0; i < scan->entry->spec.purposes_count; i++)
        limit_by_purpose(
            scan, column,
            table_purposes_find(&scan->entry->spec.purposes[i], scan->context.purpose->name),
            &exposure);
    exposure.is_closed |= nameless;
    if (exposure.mask && mask_for_day(&exposure.mask, scan->context.reader->policy->key,
                                      scan->entry->spec.mask_day, scan->arena, err))
        return error_code(err->code);
    scan->exposures[column->slot] = exposure;
    scan->is_blank &= exposure.is_closed;
    scan->rows_may_empty |=
        exposure.is_closed || exposure.is_optional || exposure.mask || sources->source_count;
    const struct field shown = {column->name,
                                .type = exposure.mask ? (struct column_type){0} : column->type};
    return nameless ? 0
                    : schema_add_like(&scan->facts.schema, scan->arena, &shown, column->slot, err);
}

static int judge_rules(struct secure_scan *scan, struct error *err)
{
    const struct label_sources *sources = scan->sources;
    if (!(scan->judges = ARENA_NEW(scan->arena, struct template_judge *, sources->count)))
        return fail_memory(err);
    for (uint32_t i = 0; i < sources->count; i++) {
        const struct label_source *source = &sources->list[i];
        if (!source->template) {
            scan->rule_is_clear[i] = source->label && gate_satisfies(scan, source->label);
            continue;
        }
        if (!(scan->judges[i] = ARENA_NEW(scan->arena, struct template_judge, 1)))
            return fail_memory(err);
        template_judge_begin(scan->judges[i], source->template, scan->context.auths);
        scan->rule_is_clear[i] = scan->judges[i]->shows[0];
    }
    return 0;
}

/* By the policy and the headings alone. A label column may hold any token. */
static bool may_need_grants(const struct secure_scan *scan)
{
    const struct grants *grants = &scan->context.reader->policy->grants;
    const struct label_sources *sources = scan->sources;
    bool may = false;
    for (const struct label_source *source = sources->list; source < sources->list + sources->count;
         source++)
        may |= !source->label || source->template || grants_bear_on(grants, source->label);
    for (const struct field_labels *field = sources->fields;
         field < sources->fields + scan->facts.fields; field++)
        for (size_t i = 0; i < field->rule_count; i++)
            may |= grants_bear_on(grants,
                                  spec_column_rule(&scan->entry->spec, field->rules[i])->label);
    return may;
}

/* Likewise: whether the reader sees, as it is, the cell that each visible row has in a slot. */
static bool always_shows(const struct secure_scan *scan, uint32_t slot)
{
    if (slot >= scan->facts.fields)
        return scan->entry->spec.partitions[slot - scan->facts.fields].is_shown;
    const struct field_labels *field = &scan->sources->fields[slot];
    bool shows = !scan->exposures[slot].is_closed && !scan->exposures[slot].mask;
    for (size_t i = 0; i < field->source_count; i++)
        shows &= scan->rule_is_clear[field->sources[i]];
    return shows;
}

/* The message names no column, since it may be one that the reader is not to know of. */
static int check_spelled_cells(const struct secure_scan *scan, struct error *err)
{
    const struct label_sources *sources = scan->sources;
    for (const struct label_source *source = sources->list; source < sources->list + sources->count;
         source++)
        for (uint32_t i = 0; source->template && i < source->template->names.count; i++)
            if (!always_shows(scan, source->value_slots[i]))
                return fail(err, EACCES,
                            "labels would spell out cells that may be hidden from you");
    return 0;
}

int gate_expose(struct secure_scan *scan, struct error *err)
{
    const struct table *table = scan->table;
    const struct label_sources *sources = scan->sources;
    uint32_t fields = scan->facts.fields;
    scan->exposures = ARENA_NEW(scan->arena, struct exposure, fields);
    scan->label_shows = ARENA_NEW(scan->arena, bool, table->facts.label_count);
    scan->rule_is_clear = ARENA_NEW(scan->arena, bool, sources->count);
    if (!scan->exposures || !scan->label_shows || !scan->rule_is_clear)
        return fail_memory(err);
    for (uint32_t i = 0; i < table->facts.label_count; i++)
        scan->label_shows[i] = label_judge(table->labels[i], scan->context.auths) == LABEL_SHOWS;
    int rc = judge_rules(scan, err);
    for (uint32_t field = 0; field < fields; field++)
        scan->exposures[field].is_closed = true; /* label columns stay so */
    scan->is_blank = true;
    scan->rows_may_empty =
        (sources->columns.count > 1 || scan->reader->is_keyed) && sources->columns.count < fields;
    for (uint32_t i = 0; !rc && i < sources->columns.count; i++)
        rc = expose_column(scan, &sources->columns.fields[i], err);
    if (!rc && scan->context.auths->lacks_grants && may_need_grants(scan))
        return fail_lacking_grants(err);
    return rc || !scan->context.tracks_labels ? rc : check_spelled_cells(scan, err);
}
