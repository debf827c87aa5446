/* Reads the `tables` section. A new setting is a row in one of the key tables here, and a line in
 * table_spec_add(). */
#include "policy/tables.h"

#include "expr/expr.h"
#include "labels/label.h"

int yaml_read_label(const struct yaml_node *node, void *target, struct error *err)
{
    int code = yaml_text(node, target, err);
    if (!code && label_check(text_of(node->text), err))
        code = yaml_locate(node, err);
    return code;
}

static const struct yaml_key COLUMN_KEYS[] = {
    {"label", yaml_read_label, offsetof(struct column_rule, label), true},
    {"hide_name", yaml_read_bool, offsetof(struct column_rule, hide_name), false},
    {0},
};

static int read_column(const struct yaml_node *node, void *target, struct error *err)
{
    struct column_rule *column = target;
    column->name = node->key;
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
    int code = yaml_text(node, target, err);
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

static const struct yaml_key RULE_KEYS[] = {
    {"where", read_condition, offsetof(struct row_rule, where), true},
    {"label", yaml_read_label, offsetof(struct row_rule, label), true},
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

static int read_malformed(const struct yaml_node *node, void *target, struct error *err)
{
    static const char *const WORDS[] = {"skip", "fail", "error", NULL};
    struct table_pattern *pattern = target;
    unsigned choice = 0;
    int code = yaml_choice(node, WORDS, &choice, err);
    pattern->read.skip_malformed = choice == 0;
    pattern->sets_malformed = true;
    return code;
}

static const struct yaml_key READ_KEYS[] = {
    {"malformed", read_malformed, 0, false},
    {0},
};

static int read_settings(const struct yaml_node *node, void *target, struct error *err)
{
    return yaml_read_keys(node, READ_KEYS, target, err);
}

static const struct yaml_key TABLE_KEYS[] = {
    {"label", yaml_read_label, offsetof(struct table_pattern, label), false},
    {"columns", read_columns, 0, false},
    {"rules", read_rules, 0, false},
    {"read", read_settings, 0, false},
    {0},
};

static int read_pattern(const struct yaml_node *node, void *target, struct error *err)
{
    struct table_pattern *pattern = target;
    pattern->text = node->key;
    pattern->line = node->line;
    if (glob_parse(node->file->arena, node->key, &pattern->glob, err))
        return yaml_locate(node, err);
    return yaml_read_keys(node, TABLE_KEYS, pattern, err);
}

int tables_read(const struct yaml_node *node, void *target, struct error *err)
{
    struct table_patterns *tables = target;
    tables->items = yaml_read_items(node, YAML_MAP, read_pattern, sizeof *tables->items, err);
    tables->count = node->count;
    return tables->items ? 0 : err->code;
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

int table_spec_add(struct table_spec *spec, const struct table_pattern *pattern,
                   struct arena *arena, struct error *err)
{
    bool failed = false;
    if (pattern->label && *pattern->label)
        spec->labels = appended(arena, spec->labels, &spec->label_count, &pattern->label, 1,
                                sizeof *spec->labels, &failed);
    spec->columns = appended(arena, spec->columns, &spec->column_count, pattern->columns,
                             pattern->column_count, sizeof *spec->columns, &failed);
    spec->rules = appended(arena, spec->rules, &spec->rule_count, pattern->rules,
                           pattern->rule_count, sizeof *spec->rules, &failed);
    if (pattern->sets_malformed)
        spec->read.skip_malformed = pattern->read.skip_malformed;
    return failed ? fail_memory(err) : 0;
}
