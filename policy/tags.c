/* Reads the `tags` section: labels on columns of certain names, in whichever table has one. */
#include "policy/purposes.h"
#include "policy/tables.h"

static int read_names(const struct yaml_node *node, void *target, struct error *err)
{
    struct column_set *names = target;
    names->items = yaml_read_items(node, YAML_LIST, yaml_read_text, sizeof *names->items, err);
    if (!names->items || !(names->count = node->count))
        return names->items ? yaml_fail(node, err, "'columns' is empty") : err->code;
    return column_set_prepare(names, node->file->arena, err);
}

static int read_label(const struct yaml_node *node, void *target, struct error *err)
{
    int code = yaml_read_label(node, target, err);
    return code || *node->text ? code : yaml_fail(node, err, "a tag's label cannot be empty");
}

static int read_tag(const struct yaml_node *node, void *target, struct error *err)
{
    static const struct yaml_key KEYS[] = {
        {"columns", read_names, offsetof(struct tag, columns), true},
        {"label", read_label, offsetof(struct tag, rule.label), true},
        {"mask", mask_read, offsetof(struct tag, rule.mask), false},
        {"hide_name", yaml_read_bool, offsetof(struct tag, rule.hide_name), false},
        {0}};
    struct tag *tag = target;
    tag->rule = (struct column_rule){.name = node->key, .mask.column = "value"};
    return yaml_read_keys(node, KEYS, tag, err);
}

int tags_read(const struct yaml_node *node, void *target, struct error *err)
{
    struct table_patterns *tables = target;
    tables->tags = yaml_read_items(node, YAML_MAP, read_tag, sizeof *tables->tags, err);
    tables->tag_count = node->count;
    tables->tags_digest = yaml_digest(node);
    return tables->tags ? 0 : err->code;
}
