/* Reads the `tables` section. A new setting is a row in one of the key tables here, and a line in
 * table_spec_add(). */
#include "policy/tables.h"

#include "base/wildcard.h"
#include "expr/expr.h"
#include "formats/csv/layout.h"
#include "labels/label.h"
#include "labels/template.h"
#include "policy/catalog.h"
#include "policy/purposes.h"
#include "policy/sources.h"

int yaml_read_label(const struct yaml_node *node, void *target, struct error *err)
{
    int code = yaml_read_text(node, target, err);
    if (!code && label_check(text_of(node->text), err))
        code = yaml_locate(node, err);
    return code;
}

static const struct yaml_key COLUMN_KEYS[] = {
    {"label", yaml_read_label, offsetof(struct column_rule, label), true},
    {"mask", mask_read, offsetof(struct column_rule, mask), false},
    {"hide_name", yaml_read_bool, offsetof(struct column_rule, hide_name), false},
    {0},
};

static int read_column(const struct yaml_node *node, void *target, struct error *err)
{
    struct column_rule *column = target;
    column->name = column->mask.column = node->key;
    return yaml_read_keys(node, COLUMN_KEYS, column, err);
}

static int read_columns(const struct yaml_node *node, void *target, struct error *err)
{
    struct table_pattern *pattern = target;
    pattern->columns = yaml_read_items(node, YAML_MAP, read_column, sizeof *pattern->columns, err);
    pattern->column_count = node->count;
    return pattern->columns ? 0 : err->code;
}

/* Only its syntax: the columns are not known until a table is read. */
static int read_condition(const struct yaml_node *node, void *target, struct error *err)
{
    int code = yaml_read_text(node, target, err);
    if (code)
        return code;
    struct arena scratch = {0};
    struct expr_scope scope = {.in_policy = true};
    struct expr *condition;
    code = expr_parse_condition(&scratch, node->text, &scope, &condition, err);
    arena_free(&scratch);
    if (!code)
        return 0;
    error_prefix(err, "%s", node->name);
    return yaml_locate(node, err);
}

static int read_rule_columns(const struct yaml_node *node, void *target, struct error *err)
{
    struct row_rule *rule = target;
    rule->columns = yaml_read_items(node, YAML_LIST, yaml_read_text, sizeof *rule->columns, err);
    rule->column_count = node->count;
    if (!rule->columns)
        return err->code;
    if (node->count == 0)
        return yaml_fail(node, err, "'columns' is empty; leave it out to label whole rows");
    return 0;
}

static int read_rule_label(const struct yaml_node *node, void *target, struct error *err)
{
    struct row_rule *rule = target;
    struct label_template *template;
    int code = yaml_read_text(node, &rule->label, err);
    if (code || label_template_parse(node->file->arena, node->text, &template, err))
        return code ? code : yaml_locate(node, err);
    if (template)
        rule->values = (struct column_names){template->names.items, template->names.count};
    return 0;
}

static const struct yaml_key RULE_KEYS[] = {
    {"where", read_condition, offsetof(struct row_rule, where), false},
    {"label", read_rule_label, 0, true},
    {"columns", read_rule_columns, 0, false},
    {0},
};

static int read_rule(const struct yaml_node *node, void *target, struct error *err)
{
    struct row_rule *rule = target;
    rule->line = node->line;
    return yaml_read_keys(node, RULE_KEYS, rule, err);
}

static int read_rules(const struct yaml_node *node, void *target, struct error *err)
{
    struct table_pattern *pattern = target;
    pattern->rules = yaml_read_items(node, YAML_LIST, read_rule, sizeof *pattern->rules, err);
    pattern->rule_count = node->count;
    return pattern->rules ? 0 : err->code;
}

static int read_public(const struct yaml_node *node, void *target, struct error *err)
{
    struct table_pattern *pattern = target;
    pattern->has_public = true;
    const struct yaml_node *only = node->kind == YAML_LIST && node->count == 1 ? node->items : node;
    if (only->kind == YAML_TEXT && strcmp(only->text, "*") == 0)
        return 0;
    if (node->kind != YAML_LIST)
        return yaml_fail(node, err,
                         "'public' must be a list of columns, such as [id, day], or \"*\"");
    struct column_set *list = &pattern->list;
    list->items = yaml_read_items(node, YAML_LIST, yaml_read_text, sizeof *list->items, err);
    list->count = node->count;
    return list->items ? column_set_prepare(list, node->file->arena, err) : err->code;
}

static int read_label_heading(const struct yaml_node *node, void *target, struct error *err)
{
    int code = yaml_read_text(node, target, err);
    if (!code && !heading_is_label(text_of(node->text), &(struct text){0}))
        return yaml_fail(node, err,
                         "a label column is headed \"@label\" or \"NAME@label\", not '%s'",
                         text_shown(text_of(node->text)).string);
    return code;
}

static int read_label_columns(const struct yaml_node *node, void *target, struct error *err)
{
    struct column_names *names = target;
    names->items = yaml_read_items(node, YAML_LIST, read_label_heading, sizeof *names->items, err);
    names->count = node->count;
    return names->items ? 0 : err->code;
}

static int read_raw(const struct yaml_node *node, void *target, struct error *err)
{
    struct table_pattern *pattern = target;
    pattern->sets_raw = true;
    return yaml_read_bool(node, &pattern->is_raw, err);
}

static const struct yaml_key TABLE_KEYS[] = {
    {"public", read_public, 0, false},
    {"label_columns", read_label_columns, offsetof(struct table_pattern, label_columns), false},
    {"label", yaml_read_label, offsetof(struct table_pattern, label), false},
    {"columns", read_columns, 0, false},
    {"rules", read_rules, 0, false},
    {"read", read_settings_read, 0, false},
    {"raw", read_raw, 0, false},
    {"append_only", yaml_read_bool, offsetof(struct table_pattern, is_append_only), false},
    {"subject", yaml_read_text, offsetof(struct table_pattern, subject), false},
    {"consents", yaml_read_text, offsetof(struct table_pattern, consents), false},
    {"purposes", table_purposes_read, offsetof(struct table_pattern, purposes), false},
    {0},
};

static int read_pattern(const struct yaml_node *node, void *target, struct error *err)
{
    struct table_pattern *pattern = target;
    pattern->text = node->key;
    pattern->digest = yaml_digest(node);
    pattern->is_empty = node->count == 0;
    pattern->line = node->line;
    if (glob_parse(node->file->arena, node->key, &pattern->glob, err))
        return yaml_locate(node, err);
    return yaml_read_keys(node, TABLE_KEYS, pattern, err);
}

bool pattern_names_sheets(const struct table_pattern *pattern)
{
    return strcasestr(pattern->text, ".xlsx/");
}

int tables_index(struct table_patterns *tables, struct arena *arena, struct error *err)
{
    int code = 0;
    for (size_t i = 0; !code && i < tables->count; i++) {
        const struct table_pattern *pattern = &tables->items[i];
        code = glob_index_add(&tables->index, arena, &pattern->glob, i, err);
        if (!code && pattern_names_sheets(pattern))
            code = glob_index_add(&tables->of_sheets, arena, &pattern->glob, i, err);
    }
    glob_index_sort(&tables->index);
    glob_index_sort(&tables->of_sheets);
    return code;
}

const struct table_pattern *tables_next(const struct table_patterns *tables,
                                        struct candidates *found)
{
    size_t number;
    return candidates_next(found, &number) ? &tables->items[number] : NULL;
}

int tables_read(const struct yaml_node *node, void *target, struct error *err)
{
    struct table_patterns *tables = target;
    tables->items = yaml_read_items(node, YAML_MAP, read_pattern, sizeof *tables->items, err);
    tables->count = node->count;
    return tables->items ? tables_index(tables, node->file->arena, err) : err->code;
}

/* Gives the array with `more` after it; or sets `*failed`. */
static void *appended(struct arena *arena, void *items, size_t *count, const void *more,
                      size_t more_count, size_t size, bool *failed)
{
    for (size_t i = 0; i < more_count; i++) {
        char *longer = arena_extend(arena, items, *count, size);
        if (!longer) {
            *failed = true;
            break;
        }
        memcpy(longer + (*count)++ * size, (const char *)more + i * size, size);
        items = longer;
    }
    return items;
}

/* There may be thousands, so they are copied for a reader only to join another pattern's. */
static void add_rules(struct table_spec *spec, const struct table_pattern *pattern,
                      struct arena *arena, bool *failed)
{
    size_t size = sizeof *spec->rules;
    if (spec->shares_rules)
        spec->rules =
            appended(arena, NULL, &(size_t){0}, spec->rules, spec->rule_count, size, failed);
    if ((spec->shares_rules = spec->rule_count == 0)) {
        spec->rules = pattern->rules;
        spec->rule_count = pattern->rule_count;
    } else if (!*failed) {
        spec->rules = appended(arena, spec->rules, &spec->rule_count, pattern->rules,
                               pattern->rule_count, size, failed);
    }
}

static void agree(struct table_spec *spec, const char **setting, const char *later)
{
    spec->is_at_odds |= *setting && later && strcmp(*setting, later) != 0;
    *setting = later ? later : *setting;
}

int table_spec_add(struct table_spec *spec, const struct table_pattern *pattern,
                   struct arena *arena, struct error *err)
{
    bool failed = false;
    if (pattern->label && *pattern->label)
        spec->labels = appended(arena, spec->labels, &spec->label_count, &pattern->label, 1,
                                sizeof *spec->labels, &failed);
    spec->lists = appended(arena, spec->lists, &spec->list_count, &pattern->list,
                           pattern->list.items != NULL, sizeof *spec->lists, &failed);
    struct column_names *required = &spec->label_columns;
    required->items =
        appended(arena, required->items, &required->count, pattern->label_columns.items,
                 pattern->label_columns.count, sizeof *required->items, &failed);
    spec->columns = appended(arena, spec->columns, &spec->column_count, pattern->columns,
                             pattern->column_count, sizeof *spec->columns, &failed);
    if (pattern->rule_count)
        add_rules(spec, pattern, arena, &failed);
    spec->purposes = appended(arena, spec->purposes, &spec->purposes_count, &pattern->purposes,
                              pattern->purposes.items != NULL, sizeof *spec->purposes, &failed);
    spec->is_append_only |= pattern->is_append_only;
    agree(spec, &spec->subject, pattern->subject);
    agree(spec, &spec->consents, pattern->consents);
    read_settings_add(&spec->read, pattern);
    return failed ? fail_memory(err) : 0;
}

/* What is settled once the whole policy is read: masks, purposes, and which patterns may serve. */

struct settling {
    const struct yaml_file *file;
    const struct purposes *purposes;
    struct pseudonyms pseudonyms;
    bool *uses_today; /* is set if a mask does */
};

static int compile_mask(const struct settling *settling, struct mask *mask, struct error *err)
{
    struct schema own = {&(struct field){mask->column, .slot = 0}, .count = 1};
    struct expr_scope scope = {&own, .in_policy = true, .pseudonyms = &settling->pseudonyms};
    if (expr_parse(settling->file->arena, mask->text, &scope, &mask->expr, err))
        return fail_within(err, "%s:%u: the mask of '%s', which reads only that column",
                           settling->file->name, mask->line,
                           text_shown(text_of(mask->column)).string);
    mask->scope = strcasestr(mask->text, "pseudonym") ? settling->pseudonyms.scope : "";
    *settling->uses_today |= expr_may_call_today(mask->text);
    return 0;
}

int mask_for_day(const struct mask **mask, const uint8_t *key, int32_t day, struct arena *arena,
                 struct error *err)
{
    if (!expr_may_call_today((*mask)->text))
        return 0;
    struct mask *copy = (void *)arena_copy(arena, *mask, sizeof *copy);
    if (!copy)
        return fail_memory(err);
    *mask = copy;
    struct schema own = {&(struct field){copy->column, .slot = 0}, .count = 1};
    struct expr_scope scope = {&own, .in_policy = true,
                               .pseudonyms = &(struct pseudonyms){key, copy->scope}, .today = day};
    return expr_parse(arena, copy->text, &scope, &copy->expr, err);
}

static int settle_purpose(const struct settling *settling, struct table_purpose *purpose,
                          struct error *err)
{
    if (!purposes_find(settling->purposes, purpose->name))
        return fail(err, EINVAL, "%s:%u: '%s' is not among the policy's 'purposes'",
                    settling->file->name, purpose->line, text_shown(text_of(purpose->name)).string);
    int code = 0;
    for (size_t i = 0; !code && i < purpose->mask_count; i++)
        code = compile_mask(settling, &purpose->masks[i], err);
    return code;
}

static bool has_label(const struct table_pattern *pattern)
{
    return pattern->label && *pattern->label;
}

static bool hides_cells(const struct table_pattern *pattern)
{
    return pattern->column_count || pattern->rule_count || pattern->purposes.items ||
           pattern->list.items || pattern->label_columns.count;
}

/* Whether its author has said who gets a table that it comes to match. */
static bool says_who_reads(const struct table_pattern *pattern)
{
    return has_label(pattern) || pattern->purposes.items || pattern->has_public;
}

bool pattern_protects(const struct table_pattern *pattern)
{
    return has_label(pattern) || hides_cells(pattern);
}

/* Whether it has a wildcard, or may well be a folder's name. */
static bool pattern_is_open(const struct table_pattern *pattern)
{
    return wildcard_is_open(text_of(pattern->text)) ||
           (catalog_may_be_raw(pattern->text) && !source_format_of(pattern->text));
}

static void settle_serving(struct table_patterns *tables)
{
    struct table_pattern *end = tables->items + tables->count;
    for (const struct table_pattern *pattern = tables->items; pattern < end; pattern++)
        tables->protect |= pattern_protects(pattern);
    for (struct table_pattern *pattern = tables->items; pattern < end; pattern++)
        pattern->serves_tables = !tables->protect || !pattern->is_raw || says_who_reads(pattern) ||
                                 (hides_cells(pattern) && !pattern_is_open(pattern));
}

int tables_require_closed(const struct table_patterns *tables, const char *file, struct error *err)
{
    for (size_t i = 0; i < tables->count; i++) {
        const struct table_pattern *pattern = &tables->items[i];
        struct shown name = text_shown(text_of(pattern->text));
        if (pattern->column_count && !pattern->has_public && !pattern->purposes.items)
            return fail(err, EINVAL,
                        "%s:%u: '%s' has 'columns' but no 'public', so a new column would show to "
                        "everyone; list the others in 'public', or run `cridfs upgrade DATA`",
                        file, pattern->line, name.string);
        if (tables->protect && pattern_is_open(pattern) && !says_who_reads(pattern) &&
            !pattern->is_raw)
            return fail(
                err, EINVAL,
                "%s:%u: '%s' would publish any table that comes to match it, such as a copy "
                "of a protected one; give it 'public' or a 'label', or run `cridfs upgrade "
                "DATA`",
                file, pattern->line, name.string);
    }
    return 0;
}

int tables_settle(struct table_patterns *tables, const struct purposes *purposes,
                  const uint8_t *key, const struct yaml_file *file, struct error *err)
{
    int code = 0;
    if (tables->count)
        settle_serving(tables);
    for (size_t number = 0; !code && number < tables->count; number++) {
        struct table_pattern *pattern = &tables->items[number];
        const struct settling settling = {
            file, purposes, {key, pattern->text}, &pattern->masks_use_today};
        for (size_t i = 0; i < pattern->rule_count; i++)
            pattern->rules_use_today |=
                pattern->rules[i].where && expr_may_call_today(pattern->rules[i].where);
        for (size_t i = 0; !code && i < pattern->column_count; i++)
            if (pattern->columns[i].mask.text)
                code = compile_mask(&settling, &pattern->columns[i].mask, err);
        for (size_t i = 0; !code && i < pattern->purposes.count; i++)
            code = settle_purpose(&settling, &pattern->purposes.items[i], err);
    }
    for (struct tag *tag = tables->tags; !code && tag < tables->tags + tables->tag_count; tag++)
        if (tag->rule.mask.text)
            code = compile_mask(
                &(struct settling){file, purposes, {key, tag->rule.name}, &tables->tags_use_today},
                &tag->rule.mask, err);
    return code;
}
