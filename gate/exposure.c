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

static struct exposure expose_by_rules(const struct secure_scan *scan, uint32_t field)
{
    const struct field_labels *sources = &scan->sources->fields[field];
    struct exposure exposure = {.is_nameless = sources->is_unlisted};
    for (size_t i = 0; i < sources->rule_count; i++) {
        const struct column_rule *rule = spec_column_rule(&scan->entry->spec, sources->rules[i]);
        if (gate_satisfies(scan, rule->label))
            continue;
        add_mask(&exposure, &rule->mask);
        exposure.is_closed |= sources->encloses;
        exposure.is_nameless |= rule->hide_name;
    }
    exposure.is_closed |= exposure.is_nameless;
    return exposure;
}

/* By field: a bit for each of the first 64 names that means it, and any bit for a later one. NULL
 * if memory is out. */
static uint64_t *find_names(const struct secure_scan *scan, const struct column_names *names,
                            struct arena *scratch)
{
    uint64_t *bits = ARENA_NEW(scratch, uint64_t, scan->facts.fields);
    for (size_t i = 0; bits && i < names->count; i++)
        FOR_EACH_MATCH (match, &scan->sources->names, text_of(names->items[i]), NAMES_IT)
            bits[match->column->slot] |= UINT64_C(1) << i % 64;
    return bits;
}

static int limit_by_purpose(struct secure_scan *scan, const struct table_purpose *purpose,
                            struct error *err)
{
    const struct consent_terms *terms = scan->terms;
    struct arena scratch = {0};
    const uint64_t *listed = find_names(scan, &purpose->columns, &scratch);
    const uint64_t *optional = find_names(scan, &purpose->optional, &scratch);
    const uint64_t *in_records =
        find_names(scan, terms ? &terms->optional : &(struct column_names){0}, &scratch);
    int rc = listed && optional && in_records ? 0 : fail_memory(err);
    for (uint32_t field = 0; !rc && field < scan->facts.fields; field++) {
        struct exposure *exposure = &scan->exposures[field];
        if (optional[field]) {
            exposure->is_closed |= !terms; /* with no records, none names it */
            exposure->is_optional = true;
            exposure->named_by = in_records[field];
        } else {
            exposure->is_closed |= !listed[field];
        }
    }
    arena_free(&scratch);
    for (size_t i = 0; i < purpose->mask_count; i++)
        FOR_EACH_MATCH (match, &scan->sources->names, text_of(purpose->masks[i].column), NAMES_IT)
            add_mask(&scan->exposures[match->column->slot], &purpose->masks[i]);
    return rc;
}

/* Once its exposure is settled. */
static int add_column(struct secure_scan *scan, const struct field *column, struct error *err)
{
    struct exposure *exposure = &scan->exposures[column->slot];
    if (exposure->mask && mask_for_day(&exposure->mask, scan->context.reader->policy->key,
                                       scan->entry->spec.mask_day, scan->arena, err))
        return error_code(err->code);
    scan->is_blank &= exposure->is_closed;
    scan->rows_may_empty |= exposure->is_closed || exposure->is_optional || exposure->mask ||
                            scan->sources->fields[column->slot].source_count;
    const struct field shown = {column->name,
                                .type = exposure->mask ? (struct column_type){0} : column->type};
    return exposure->is_nameless
               ? 0
               : schema_add_like(&scan->facts.schema, scan->arena, &shown, column->slot, err);
}

static int expose_columns(struct secure_scan *scan, struct error *err)
{
    const struct table_spec *spec = &scan->entry->spec;
    const struct schema *columns = &scan->sources->columns;
    const uint32_t fields = scan->facts.fields;
    int rc = 0;
    for (uint32_t field = 0; field < fields; field++)
        scan->exposures[field].is_closed = true; /* label columns stay so */
    for (uint32_t i = 0; i < columns->count; i++)
        scan->exposures[columns->fields[i].slot] = expose_by_rules(scan, columns->fields[i].slot);
    for (size_t i = 0; !rc && columns->count && i < spec->purposes_count; i++)
        rc = limit_by_purpose(
            scan, table_purposes_find(&spec->purposes[i], scan->context.purpose->name), err);
    scan->is_blank = true;
    scan->rows_may_empty =
        (columns->count > 1 || scan->reader->is_keyed) && columns->count < fields;
    for (uint32_t i = 0; !rc && i < columns->count; i++)
        rc = add_column(scan, &columns->fields[i], err);
    return rc;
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
    if (!rc)
        rc = expose_columns(scan, err);
    if (!rc && scan->context.auths->lacks_grants && may_need_grants(scan))
        return fail_lacking_grants(err);
    return rc || !scan->context.tracks_labels ? rc : check_spelled_cells(scan, err);
}
