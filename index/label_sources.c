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
    int32_t today;
};

static bool is_named(const struct binding *binding, const struct field *column, struct text name)
{
    return headings_name_means(binding->headings, column, name);
}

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

/* `pay @label` is the label of a column headed `pay `, as a saved view has it, but not of `pay`. */
static bool has_stray_space(struct headings headings, struct text heading, struct text column)
{
    heading = text_trim(heading);
    heading.len -= strlen("@label");
    if (heading.len == column.len)
        return false;
    for (uint32_t field = 0; field < headings.count; field++) {
        struct text other = text_of(headings.names[field]);
        cursor_skip(&other, other.len - MIN(other.len, heading.len));
        if (text_equal(other, heading))
            return false;
    }
    return true;
}

static int find_label_columns(struct binding *binding, struct error *err)
{
    struct headings headings = binding->headings;
    for (uint32_t field = 0; field < headings.count; field++) {
        struct text heading = text_of(headings.names[field]), column;
        bool is_label = binding->sources->fields[field].is_label =
            heading_is_label(heading, &column);
        if (is_label ? has_stray_space(headings, heading, column) : nearly_is_label(heading.data))
            return fail(err, EIO,
                        "the heading '%s' is nearly that of a label column; write `@label` or "
                        "`NAME@label`, or rename it",
                        text_shown(heading).string);
    }
    return 0;
}

static int require_label_column(struct headings headings, const char *name, struct error *err)
{
    for (uint32_t field = 0; field < headings.count; field++)
        if (text_same_name(text_of(headings.names[field]), text_of(name)))
            return 0;
    return fail(err, EIO, "the policy requires the label column '%s', which the table lacks",
                text_shown(text_of(name)).string);
}

static int add_source(struct binding *binding, struct label_source source, struct error *err)
{
    struct label_sources *sources = binding->sources;
    sources->list = arena_extend(binding->arena, sources->list, sources->count, sizeof source);
    if (!sources->list)
        return fail_memory(err);
    sources->list[sources->count++] = source;
    return 0;
}

static int add_number(struct binding *binding, uint32_t slot, bool is_rule, size_t number,
                      struct error *err)
{
    struct field_labels *field = &binding->sources->fields[slot];
    uint32_t **list = is_rule ? &field->rules : &field->sources;
    size_t *count = is_rule ? &field->rule_count : &field->source_count;
    if (!(*list = arena_extend(binding->arena, *list, *count, sizeof **list)))
        return fail_memory(err);
    (*list)[(*count)++] = (uint32_t)number;
    return 0;
}

/* Adds a number to every column of this name: a column rule's, or else a label source's. ENOENT if
 * there is no such column. */
static int add_to_named(struct binding *binding, struct text name, bool is_rule, size_t number,
                        struct error *err)
{
    struct label_sources *sources = binding->sources;
    int rc = ENOENT;
    for (uint32_t i = 0; i < sources->columns.count; i++) {
        if (!headings_name_covers(binding->headings, &sources->columns.fields[i], name))
            continue;
        sources->fields[sources->columns.fields[i].slot].is_within |=
            is_rule && !is_named(binding, &sources->columns.fields[i], name);
        if ((rc = add_number(binding, sources->columns.fields[i].slot, is_rule, number, err)))
            return rc;
    }
    return rc;
}

/* In some rows, `a.b` may lie within an array that is the cell `a`. */
static int add_to_enclosing(struct binding *binding, const char *name, bool is_rule, size_t number,
                            struct error *err)
{
    const struct schema *columns = &binding->sources->columns;
    int rc = 0;
    for (const char *dot = name; !rc && binding->headings.are_nested && (dot = strchr(dot, '.'));
         dot++) {
        for (uint32_t i = 0; !rc && i < columns->count; i++) {
            if (!is_named(binding, &columns->fields[i], (struct text){name, (size_t)(dot - name)}))
                continue;
            binding->sources->fields[columns->fields[i].slot].encloses |= is_rule;
            rc = add_number(binding, columns->fields[i].slot, is_rule, number, err);
        }
    }
    return rc;
}

static int bind_label_column(struct binding *binding, uint32_t field, struct error *err)
{
    struct label_sources *sources = binding->sources;
    struct text heading = text_of(binding->headings.names[field]), column = {0}, other = {0};
    heading_is_label(heading, &column);
    for (uint32_t i = 0; i < sources->count; i++) {
        heading_is_label(text_of(binding->headings.names[sources->list[i].field]), &other);
        if (text_same_name(column, other))
            return fail(err, EIO, "the label heading '%s' is repeated", text_shown(heading).string);
    }
    sources->fields[field].decides = true;
    int rc =
        add_source(binding, (struct label_source){.field = field, .on_row = column.len == 0}, err);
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
        return fail(err, EIO, "it reads too many repeated columns");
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
    const struct schema *columns = &binding->tested;
    uint32_t read = 0;
    while (columns->fields[read].slot != slots[0])
        read++;
    struct text name = text_of(columns->fields[read].name);
    for (uint32_t i = 0; i < columns->count; i++) {
        if (!is_named(binding, &columns->fields[i], name))
            continue;
        schema->fields[read].slot = columns->fields[i].slot;
        int rc = add_readings(binding, source, schema, slots + 1, count - 1, err);
        if (rc)
            return rc;
    }
    return 0;
}

static bool reads_repeats(const struct binding *binding, const uint32_t *slots, uint32_t count)
{
    const struct schema *columns = &binding->tested;
    for (uint32_t s = 0; s < count; s++) {
        const struct field *read = columns->fields;
        while (read->slot != slots[s])
            read++;
        for (uint32_t i = 0; i < columns->count; i++)
            if (&columns->fields[i] != read &&
                is_named(binding, &columns->fields[i], text_of(read->name)))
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
    schema.fields =
        (void *)arena_copy(binding->arena, schema.fields, schema.count * sizeof(struct field));
    if (!schema.fields)
        return fail_memory(err);
    source->condition_count = 0;
    return add_readings(binding, source, &schema, source->conditions[0]->slots,
                        source->conditions[0]->slot_count, err);
}

static int find_value(struct binding *binding, const char *name, uint32_t *slot, struct error *err)
{
    const struct schema *columns = &binding->tested;
    uint32_t found = 0;
    for (const struct field *column = columns->fields; column < columns->fields + columns->count;
         column++) {
        if (is_named(binding, column, text_of(name))) {
            binding->sources->fields[ *slot = column->slot].decides = true;
            found++;
        }
    }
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

/* Gives how many columns have the name, and the last one's field. */
static uint32_t find_named(struct binding *binding, const char *name, bool decides, uint32_t *field)
{
    const struct schema *columns = &binding->sources->columns;
    uint32_t found = 0;
    for (uint32_t i = 0; i < columns->count; i++) {
        if (is_named(binding, &columns->fields[i], text_of(name))) {
            *field = columns->fields[i].slot;
            binding->sources->fields[*field].decides |= decides;
            found++;
        }
    }
    return found;
}

/* A mask may show any part of half a cell, so its column decides. */
static int bind_column_rule(struct binding *binding, const struct column_rule *rule, size_t number,
                            struct error *err)
{
    find_named(binding, rule->name, rule->mask.text != NULL, &(uint32_t){0});
    int rc = add_to_named(binding, text_of(rule->name), true, number, err);
    return rc == ENOENT ? lacks(rule->name, err) : rc;
}

static int bind_purpose(struct binding *binding, const struct table_purpose *purpose,
                        struct error *err)
{
    const struct column_names *lists[] = {&purpose->columns, &purpose->optional};
    uint32_t field;
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            if (!find_named(binding, lists[list]->items[i], false, &field))
                return lacks(lists[list]->items[i], err);
    for (size_t i = 0; i < purpose->mask_count; i++)
        if (!find_named(binding, purpose->masks[i].column, true, &field))
            return lacks(purpose->masks[i].column, err);
    return 0;
}

static int bind_purposes(struct binding *binding, const struct table_spec *spec, struct error *err)
{
    uint32_t subjects =
        spec_subject_column(spec)
            ? find_named(binding, spec->subject, spec->purposes_count, &binding->sources->subject)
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

static int bind_tag(struct binding *binding, const struct table_spec *spec, size_t number,
                    struct error *err)
{
    const struct tag *tag = &spec->tags[number];
    const struct headings headings = binding->headings;
    int rc = 0;
    for (uint32_t i = 0; !rc && i < binding->tested.count; i++) {
        const struct field *column = &binding->tested.fields[i];
        if (!tag_covers(tag, text_of(headings.names[column->slot]), headings.are_nested) &&
            !tag_covers(tag, text_of(column->name), false))
            continue;
        const char *heading = headings.names[column->slot], *dot = strrchr(heading, '.');
        binding->sources->fields[column->slot].is_within |=
            headings.are_nested && dot &&
            tag_covers(tag, (struct text){heading, (size_t)(dot - heading)}, true);
        binding->sources->guarded = true;
        binding->sources->fields[column->slot].decides |= tag->rule.mask.text != NULL;
        if (!(rc = refuse_label_on(spec, text_of(column->name), err)))
            rc = add_number(binding, column->slot, true, spec->column_count + number, err);
    }
    return rc;
}

static int bind_partitions(struct binding *binding, const struct table_spec *spec,
                           struct error *err)
{
    const struct schema *columns = &binding->sources->columns;
    struct text labelled;
    int rc = 0;
    binding->tested = *columns;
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
    int rc = find_label_columns(&binding, err);
    for (size_t i = 0; !rc && i < spec->label_columns.count; i++)
        rc = require_label_column(headings, spec->label_columns.items[i], err);
    if (!rc && !(rc = headings_columns(headings, arena, &sources->columns, err)))
        rc = bind_partitions(&binding, spec, err);
    for (uint32_t field = 0; !rc && field < fields; field++)
        if (sources->fields[field].is_label)
            rc = bind_label_column(&binding, field, err);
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
