#include "index/label_sources.h"

#include <stdlib.h>

#include "base/cursor.h"
#include "base/suggest.h"
#include "base/util.h"

/* Ways to choose among the duplicates of the columns that one rule reads. */
enum { MOST_READINGS = 64 };

struct binding {
    struct label_sources *sources;
    struct arena *arena;
    struct headings headings; /* with the partitions' names after them */
    struct schema tested;     /* the columns and the partitions */
    /* Of `tested`: its names, and by slot each one's place. */
    struct label_names tested_names;
    uint32_t *places;
    struct schema labelled; /* the NAME of each label column so far */
    int32_t today;
};

/* A list must name a repeated heading as `name_2`, since that copy may be new. But a key goes as
 * it is written, since its twin may lie in a hidden row. */
static bool find_unlisted(const struct binding *binding, const struct table_spec *spec)
{
    struct label_sources *sources = binding->sources;
    const bool is_keyed = format_is_keyed(spec->read.format);
    bool is_found = false;
    for (uint32_t i = 0; i < sources->columns.count; i++) {
        const struct field *column = &sources->columns.fields[i];
        struct field_labels *field = &sources->fields[column->slot];
        const char *name = is_keyed ? binding->headings.names[column->slot] : column->name;
        field->is_unlisted = !field->rule_count && !spec_is_public(spec, text_of(name));
        is_found |= field->is_unlisted;
    }
    return is_found;
}

/* `@labels`, `@lable`, `@ label`, and `@label.1`, which pandas makes of a second `@label`. */
static bool nearly_is_label(const char *heading)
{
    const char *sign = strrchr(heading, '@');
    struct text word = text_trim(text_of(sign ? sign + 1 : "")), rest = word;
    if (cursor_take(&rest, "labels") || cursor_take(&rest, "label"))
        return !ascii_letter(cursor_peek(rest, 0)) || rest.len == 1;
    struct suggestion slip = suggestion_for(word);
    suggestion_offer(&slip, "label");
    return (cursor_peek(word, 0) | 0x20) == 'l' && slip.distance <= 1;
}

static bool ends_exactly(const char *heading, struct text ending)
{
    const size_t len = strlen(heading);
    return len >= ending.len && memcmp(heading + len - ending.len, ending.data, ending.len) == 0;
}

/* `pay @label` is the label of a column headed `pay `, as a saved view has it, but not of `pay`. */
static bool has_stray_space(const struct binding *binding, struct text heading, struct text column)
{
    const struct headings headings = binding->headings;
    heading = text_trim(heading);
    heading.len -= strlen("@label");
    if (heading.len == column.len)
        return false;
    /* Its own column is the likeliest to end so. */
    FOR_EACH_MATCH (match, &binding->sources->names, column, NAMES_IT)
        if (ends_exactly(headings.names[match->column->slot], heading))
            return false;
    for (uint32_t field = 0; field < headings.count; field++)
        if (ends_exactly(headings.names[field], heading))
            return false;
    return true;
}

static int find_label_columns(struct binding *binding, struct error *err)
{
    struct headings headings = binding->headings;
    for (uint32_t field = 0; field < headings.count; field++) {
        struct text heading = text_of(headings.names[field]), column;
        bool is_label = binding->sources->fields[field].is_label =
            heading_is_label(heading, &column);
        if (is_label ? has_stray_space(binding, heading, column) : nearly_is_label(heading.data))
            return fail(err, EIO,
                        "the heading '%s' is nearly that of a label column; write `@label` or "
                        "`NAME@label`, or rename it",
                        text_shown(heading).string);
    }
    return 0;
}

static int require_label_columns(struct headings headings, const struct column_names *required,
                                 struct error *err)
{
    struct arena scratch = {0};
    struct schema all = {0};
    int rc = 0;
    for (uint32_t field = 0; !rc && required->count && field < headings.count; field++)
        rc = schema_add(&all, &scratch, headings.names[field], field, err);
    for (size_t i = 0; !rc && i < required->count; i++)
        if (!schema_find(&all, text_of(required->items[i])))
            rc = fail(err, EIO, "the policy requires the label column '%s', which the table lacks",
                      text_shown(text_of(required->items[i])).string);
    arena_free(&scratch);
    return rc;
}

static int append_number(struct arena *arena, uint32_t **list, size_t *count, size_t number,
                         struct error *err)
{
    if (!(*list = arena_extend(arena, *list, *count, sizeof **list)))
        return fail_memory(err);
    (*list)[(*count)++] = (uint32_t)number;
    return 0;
}

static int add_source(struct binding *binding, struct label_source source, struct error *err)
{
    struct label_sources *sources = binding->sources;
    sources->list = arena_extend(binding->arena, sources->list, sources->count, sizeof source);
    if (!sources->list)
        return fail_memory(err);
    sources->list[sources->count++] = source;
    return source.on_row ? append_number(binding->arena, &sources->on_rows, &sources->on_row_count,
                                         sources->count - 1, err)
                         : 0;
}

static int add_number(struct binding *binding, uint32_t slot, bool is_rule, size_t number,
                      struct error *err)
{
    struct field_labels *field = &binding->sources->fields[slot];
    return append_number(binding->arena, is_rule ? &field->rules : &field->sources,
                         is_rule ? &field->rule_count : &field->source_count, number, err);
}

/* Adds a number to every column of this name, or within it: a column rule's, or else a label
 * source's. ENOENT if there is no such column. */
static int add_to_named(struct binding *binding, struct text name, bool is_rule, size_t number,
                        struct error *err)
{
    struct label_sources *sources = binding->sources;
    int rc = ENOENT;
    FOR_EACH_MATCH (match, &sources->names, name, NAMES_IT | ENCLOSES_IT) {
        sources->fields[match->column->slot].is_within |= is_rule && match->bearing == ENCLOSES_IT;
        if ((rc = add_number(binding, match->column->slot, is_rule, number, err)))
            return rc;
    }
    return rc;
}

/* In some rows, `a.b` may lie within an array that is the cell `a`. */
static int add_to_enclosing(struct binding *binding, const char *name, bool is_rule, size_t number,
                            struct error *err)
{
    struct label_sources *sources = binding->sources;
    for (const char *dot = name; binding->headings.are_nested && (dot = strchr(dot, '.')); dot++) {
        const struct text outer = {name, (size_t)(dot - name)};
        FOR_EACH_MATCH (match, &sources->names, outer, NAMES_IT) {
            sources->fields[match->column->slot].encloses |= is_rule;
            if (add_number(binding, match->column->slot, is_rule, number, err))
                return error_code(err->code);
        }
    }
    return 0;
}

static int bind_label_column(struct binding *binding, uint32_t field, struct error *err)
{
    struct label_sources *sources = binding->sources;
    struct text heading = text_of(binding->headings.names[field]), column = {0};
    heading_is_label(heading, &column);
    if (schema_find(&binding->labelled, column))
        return fail(err, EIO, "the label heading '%s' is repeated", text_shown(heading).string);
    sources->fields[field].decides = true;
    const char *name = arena_copy(binding->arena, column.data, column.len);
    int rc =
        name ? schema_add(&binding->labelled, binding->arena, name, field, err) : fail_memory(err);
    if (!rc)
        rc = add_source(binding, (struct label_source){.field = field, .on_row = !column.len}, err);
    if (!rc && column.len)
        rc = add_to_named(binding, column, false, sources->count - 1, err);
    if (!rc && column.len)
        rc = add_to_enclosing(binding, heading.data, false, sources->count - 1, err);
    if (rc == ENOENT)
        return fail(err, EIO, "the label heading '%s' has no column", text_shown(heading).string);
    return rc;
}

static int lacks(const char *name, struct error *err)
{
    return fail(err, EIO, "the policy names the column '%s', which the table lacks",
                text_shown(text_of(name)).string);
}

static int add_condition(struct binding *binding, struct label_source *source,
                         const struct schema *schema, struct error *err)
{
    if (source->condition_count == MOST_READINGS)
        return fail(err, EIO, "it reads repeated columns in more than %d combinations",
                    MOST_READINGS);
    source->conditions =
        arena_extend(binding->arena, source->conditions, source->condition_count, sizeof(void *));
    if (!source->conditions)
        return fail_memory(err);
    struct expr **condition = &source->conditions[source->condition_count++];
    struct expr_scope scope = {.schema = schema, .in_policy = true, .today = binding->today};
    int rc = expr_parse_condition(binding->arena, source->where, &scope, condition, err);
    if (rc)
        return rc;
    for (uint32_t i = 0; i < (*condition)->slot_count; i++)
        binding->sources->fields[(*condition)->slots[i]].is_tested = true;
    return 0;
}

/* Binds the rule once for each way to read `slots` from among their duplicates. */
static int add_readings(struct binding *binding, struct label_source *source, struct schema *schema,
                        const uint32_t *slots, uint32_t count, struct error *err)
{
    if (count == 0)
        return add_condition(binding, source, schema, err);
    const uint32_t read = binding->places[slots[0]];
    const struct text name = text_of(binding->tested.fields[read].name);
    FOR_EACH_MATCH (match, &binding->tested_names, name, NAMES_IT) {
        schema->fields[read].slot = match->column->slot;
        int rc = add_readings(binding, source, schema, slots + 1, count - 1, err);
        if (rc)
            return rc;
    }
    return 0;
}

static bool reads_repeats(const struct binding *binding, const uint32_t *slots, uint32_t count)
{
    for (uint32_t s = 0; s < count; s++) {
        const struct field *read = &binding->tested.fields[binding->places[slots[s]]];
        FOR_EACH_MATCH (match, &binding->tested_names, text_of(read->name), NAMES_IT)
            if (match->column != read)
                return true;
    }
    return false;
}

static int bind_conditions(struct binding *binding, struct label_source *source, struct error *err)
{
    struct schema schema = binding->tested;
    int rc = add_condition(binding, source, &schema, err);
    if (rc)
        return rc;
    if (!reads_repeats(binding, source->conditions[0]->slots, source->conditions[0]->slot_count))
        return 0;
    if ((rc = schema_copy(&schema, binding->arena, err)))
        return rc;
    source->condition_count = 0;
    return add_readings(binding, source, &schema, source->conditions[0]->slots,
                        source->conditions[0]->slot_count, err);
}

/* Gives how many columns have the name, and the last one's slot. */
static uint32_t find_named(struct binding *binding, const struct label_names *names,
                           const char *name, bool decides, uint32_t *slot)
{
    uint32_t found = 0;
    FOR_EACH_MATCH (match, names, text_of(name), NAMES_IT) {
        *slot = match->column->slot;
        binding->sources->fields[*slot].decides |= decides;
        found++;
    }
    return found;
}

static int find_value(struct binding *binding, const char *name, uint32_t *slot, struct error *err)
{
    const uint32_t found = find_named(binding, &binding->tested_names, name, true, slot);
    return found == 1
               ? 0
               : fail(err, EIO, "its label has the column '%s', which %s",
                      text_shown(text_of(name)).string, found ? "is repeated" : "the table lacks");
}

static int bind_template(struct binding *binding, struct label_source *source, struct error *err)
{
    int rc = label_template_parse(binding->arena, source->label, &source->template, err);
    if (rc || !source->template)
        return rc;
    const struct template_names *names = &source->template->names;
    if (!(source->value_slots = ARENA_NEW(binding->arena, uint32_t, names->count)))
        return fail_memory(err);
    for (uint32_t i = 0; !rc && i < names->count; i++)
        rc = find_value(binding, names->items[i], &source->value_slots[i], err);
    return rc;
}

static int bind_row_rule(struct binding *binding, const struct row_rule *rule, struct error *err)
{
    struct label_source source = {arena_string(binding->arena, rule->label),
                                  rule->where ? arena_string(binding->arena, rule->where) : NULL,
                                  .on_row = rule->column_count == 0};
    int rc = source.label && (source.where || !rule->where) ? bind_template(binding, &source, err)
                                                            : fail_memory(err);
    if (!rc && source.where)
        rc = bind_conditions(binding, &source, err);
    if (rc && rc != ENOMEM) {
        /* A "did you mean" could name a column that the reader is not to know of. */
        char *hint = strstr(err->message, "; did you mean");
        if (hint)
            *hint = '\0';
        err->code = EIO;
        return fail_within(err, "the rule on line %u of the policy does not fit", rule->line);
    }
    if (!rc)
        rc = add_source(binding, source, err);
    for (size_t i = 0; !rc && i < rule->column_count; i++)
        if ((rc = add_to_named(binding, text_of(rule->columns[i]), false,
                               binding->sources->count - 1, err)) == ENOENT)
            return lacks(rule->columns[i], err);
    for (size_t i = 0; !rc && i < rule->column_count; i++)
        rc = add_to_enclosing(binding, rule->columns[i], false, binding->sources->count - 1, err);
    return rc;
}

static int require_column(struct binding *binding, const char *name, bool decides,
                          struct error *err)
{
    return find_named(binding, &binding->sources->names, name, decides, &(uint32_t){0})
               ? 0
               : lacks(name, err);
}

/* A mask may show any part of half a cell, so its column decides. */
static int bind_column_rule(struct binding *binding, const struct column_rule *rule, size_t number,
                            struct error *err)
{
    find_named(binding, &binding->sources->names, rule->name, rule->mask.text != NULL,
               &(uint32_t){0});
    int rc = add_to_named(binding, text_of(rule->name), true, number, err);
    return rc == ENOENT ? lacks(rule->name, err) : rc;
}

static int bind_purpose(struct binding *binding, const struct table_purpose *purpose,
                        struct error *err)
{
    const struct column_names *lists[] = {&purpose->columns, &purpose->optional};
    int rc = 0;
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; !rc && i < lists[list]->count; i++)
            rc = require_column(binding, lists[list]->items[i], false, err);
    for (size_t i = 0; !rc && i < purpose->mask_count; i++)
        rc = require_column(binding, purpose->masks[i].column, true, err);
    return rc;
}

static int bind_purposes(struct binding *binding, const struct table_spec *spec, struct error *err)
{
    uint32_t subjects = spec_subject_column(spec)
                            ? find_named(binding, &binding->sources->names, spec->subject,
                                         spec->purposes_count, &binding->sources->subject)
                            : 1;
    if (subjects == 0)
        return lacks(spec->subject, err);
    if (subjects > 1)
        return fail(err, EIO, "the subject's column '%s' is repeated",
                    text_shown(text_of(spec->subject)).string);
    int rc = 0;
    for (size_t list = 0; list < spec->purposes_count; list++)
        for (size_t i = 0; !rc && i < spec->purposes[list].count; i++)
            rc = bind_purpose(binding, &spec->purposes[list].items[i], err);
    return rc;
}

static int refuse_label_on(const struct table_spec *spec, struct text name, struct error *err)
{
    if (!spec_find_partition(spec, name))
        return 0;
    return fail(err, EIO, "a label cannot hide the column '%s', since the folders' names show it",
                text_shown(name).string);
}

/* Does nothing unless the tag is for the column, and the column lacks it so far. */
static int add_tag(struct binding *binding, const struct table_spec *spec, size_t number,
                   const struct field *column, struct error *err)
{
    const struct tag *tag = &spec->tags[number];
    const size_t rule = spec->column_count + number;
    const bool is_nested = binding->headings.are_nested;
    const char *heading = binding->headings.names[column->slot], *dot = strrchr(heading, '.');
    struct field_labels *field = &binding->sources->fields[column->slot];
    if ((field->rule_count && field->rules[field->rule_count - 1] == rule) ||
        (!tag_covers(tag, text_of(heading), is_nested) &&
         !tag_covers(tag, text_of(column->name), false)))
        return 0;
    field->is_within |=
        is_nested && dot && tag_covers(tag, (struct text){heading, (size_t)(dot - heading)}, true);
    field->decides |= tag->rule.mask.text != NULL;
    binding->sources->guarded = true;
    int rc = refuse_label_on(spec, text_of(column->name), err);
    return rc ? rc : add_number(binding, column->slot, true, rule, err);
}

/* A pattern must be tried on every column. Plain names are looked up, unless they are the more. */
static int bind_tag(struct binding *binding, const struct table_spec *spec, size_t number,
                    struct error *err)
{
    const struct column_set *set = &spec->tags[number].columns;
    int rc = 0;
    if (set->pattern_count || set->count > binding->tested.count) {
        for (uint32_t i = 0; !rc && i < binding->tested.count; i++)
            rc = add_tag(binding, spec, number, &binding->tested.fields[i], err);
        return rc;
    }
    for (size_t i = 0; i < set->count; i++)
        FOR_EACH_MATCH (match, &binding->tested_names, text_of(set->items[i]),
                        NAMES_IT | ENCLOSES_IT | NAMES_A_PART)
            if ((rc = add_tag(binding, spec, number, match->column, err)))
                return rc;
    return 0;
}

static int bind_partitions(struct binding *binding, const struct table_spec *spec,
                           struct error *err)
{
    const struct schema *columns = &binding->sources->columns;
    struct text labelled;
    int rc = 0;
    binding->tested = *columns;
    binding->tested_names = binding->sources->names;
    if (!spec->partition_count)
        return 0;
    for (size_t i = 0; !rc && i < spec->column_count; i++)
        rc = refuse_label_on(spec, text_of(spec->columns[i].name), err);
    for (size_t i = 0; !rc && i < spec->rule_count; i++)
        for (size_t k = 0; !rc && k < spec->rules[i].column_count; k++)
            rc = refuse_label_on(spec, text_of(spec->rules[i].columns[k]), err);
    for (uint32_t field = 0; !rc && field < binding->headings.count; field++)
        if (heading_is_label(text_of(binding->headings.names[field]), &labelled))
            rc = refuse_label_on(spec, labelled, err);
    /* A rule applies by either of two columns of one name. But hidden rows may bring a key. */
    binding->tested = (struct schema){0};
    for (const struct field *own = columns->fields; !rc && own < columns->fields + columns->count;
         own++)
        if (!format_is_keyed(spec->read.format) || !spec_find_partition(spec, text_of(own->name)))
            rc = schema_add(&binding->tested, binding->arena, own->name, own->slot, err);
    for (uint32_t i = 0, slot = binding->headings.count; !rc && i < spec->partition_count;
         i++, slot++)
        if (spec_find_partition(spec, text_of(spec->partitions[i].name)) == &spec->partitions[i])
            rc = schema_add(&binding->tested, binding->arena, binding->headings.names[slot], slot,
                            err);
    return rc ? rc
              : label_names_make(&binding->tested_names, binding->arena, binding->headings,
                                 &binding->tested, err);
}

static int bind_headings(struct binding *binding, const struct table_spec *spec, struct error *err)
{
    struct label_sources *sources = binding->sources;
    const struct headings headings = binding->headings;
    struct arena *arena = binding->arena;
    int rc;
    if ((rc = headings_columns(headings, arena, &sources->columns, err)) ||
        (rc = label_names_make(&sources->names, arena, headings, &sources->columns, err)) ||
        (rc = find_label_columns(binding, err)) ||
        (rc = require_label_columns(headings, &spec->label_columns, err)) ||
        (rc = bind_partitions(binding, spec, err)))
        return rc;
    if (!(binding->places = ARENA_NEW(arena, uint32_t, headings.count + spec->partition_count)))
        return fail_memory(err);
    for (uint32_t i = 0; i < binding->tested.count; i++)
        binding->places[binding->tested.fields[i].slot] = i;
    for (uint32_t field = 0; !rc && field < headings.count; field++)
        if (sources->fields[field].is_label)
            rc = bind_label_column(binding, field, err);
    return rc;
}

int label_sources_bind(struct label_sources *sources, struct arena *arena, struct headings headings,
                       const struct table_spec *spec, struct error *err)
{
    uint32_t fields = headings.count;
    const size_t slots = fields + spec->partition_count;
    *sources = (struct label_sources){.fields = ARENA_NEW(arena, struct field_labels, slots)};
    const char **names = ARENA_NEW(arena, const char *, slots);
    if (!sources->fields || !names)
        return fail_memory(err);
    for (size_t slot = 0; slot < slots; slot++)
        if (!(names[slot] =
                  arena_string(arena, slot < fields ? headings.names[slot]
                                                    : spec->partitions[slot - fields].name)))
            return fail_memory(err);
    headings.names = names;
    if (fields == 0)
        return 0;
    struct binding binding = {sources, arena, .headings = headings, .today = spec->rule_day};
    int rc = bind_headings(&binding, spec, err);
    for (size_t i = 0; !rc && i < spec->column_count; i++)
        rc = bind_column_rule(&binding, &spec->columns[i], i, err);
    for (size_t i = 0; !rc && i < spec->rule_count; i++)
        rc = bind_row_rule(&binding, &spec->rules[i], err);
    sources->has_purposes = spec->purposes_count;
    sources->guarded = find_unlisted(&binding, spec) || sources->count || spec_guards_cells(spec);
    /* These come after the lists, since they make no column exist. */
    for (size_t i = 0; !rc && i < spec->column_count; i++)
        rc = add_to_enclosing(&binding, spec->columns[i].name, true, i, err);
    for (size_t i = 0; !rc && i < spec->tag_count; i++)
        rc = bind_tag(&binding, spec, i, err);
    return rc ? rc : bind_purposes(&binding, spec, err);
}
