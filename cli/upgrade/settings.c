/* The settings of several patterns, written out as those of one. */
#include "base/cursor.h"
#include "base/wildcard.h"
#include "cli/upgrade/upgrade.h"
#include "expr/token.h"
#include "policy/catalog.h"

static void add_scope(const char *scope, struct buf *out)
{
    buf_add_string(out, ", '");
    for (; *scope; scope++)
        buf_add(out, *scope == '\'' ? "''" : scope, *scope == '\'' ? 2 : 1);
    buf_add_char(out, '\'');
}

/* Copies `*rest` up to the bracket that closes what it is in. True if that had no comma. */
static bool copy_scoped(struct text *rest, const char *scope, struct buf *out)
{
    bool is_single = true, is_pseudonym = false;
    for (struct text after = *rest; rest->len; after = *rest) {
        struct token token = token_scan(&after);
        bool ends = token.kind == TOKEN_END || token_is(&token, ")");
        struct text copied =
            cursor_skip(rest, (size_t)(token.text.data - rest->data) + (ends ? 0 : token.text.len));
        buf_add(out, copied.data, copied.len);
        if (ends)
            break;
        is_single &= !token_is(&token, ",");
        if (token_is(&token, "(")) {
            if (copy_scoped(rest, scope, out) && is_pseudonym)
                add_scope(scope, out);
            buf_add_string(out, cursor_take(rest, ")") ? ")" : "");
        }
        is_pseudonym = token_is(&token, "pseudonym");
    }
    return is_single;
}

static void scope_mask(struct document *document, struct yaml_node *mask, const char *scope,
                       struct buf *report)
{
    if (!mask)
        return;
    struct buf scoped = {0};
    copy_scoped(&(struct text){mask->text, strlen(mask->text)}, scope, &scoped);
    const char *text = document_keep(document, &scoped);
    if (strcmp(text, mask->text) != 0)
        buf_printf(report, "line %u: the mask is now %s\n", mask->line,
                   text_shown(text_of(text)).string);
    mask->text = text;
}

void upgrade_scopes(struct document *document, struct yaml_node *pattern, struct buf *report)
{
    const struct yaml_node *columns = yaml_find(pattern, "columns");
    const struct yaml_node *purposes = yaml_find(pattern, "purposes");
    for (size_t i = 0; columns && i < columns->count; i++)
        scope_mask(document, yaml_find(&columns->items[i], "mask"), pattern->key, report);
    for (size_t i = 0; purposes && i < purposes->count; i++) {
        const struct yaml_node *masks = yaml_find(&purposes->items[i], "mask");
        for (size_t m = 0; masks && m < masks->count; m++)
            scope_mask(document, &masks->items[m], pattern->key, report);
    }
}

static bool is_key(const struct yaml_node *node, const char *key)
{
    return strcmp(node->key, key) == 0;
}

/* These say nothing of a table, or are written afresh. */
static bool is_left_out(const struct yaml_node *setting)
{
    return is_key(setting, "raw") || is_key(setting, "public") ||
           is_key(setting, "label_columns") || (is_key(setting, "label") && !*setting->text);
}

static bool can_merge(const struct yaml_node *ours, const struct yaml_node *theirs)
{
    if (!ours || is_left_out(theirs) || is_key(ours, "label"))
        return true;
    if (ours->kind == YAML_TEXT)
        return strcmp(ours->text, theirs->text) == 0;
    for (size_t i = 0; is_key(ours, "columns") && i < theirs->count; i++)
        if (yaml_find(ours, theirs->items[i].key))
            return false;
    return !is_key(ours, "purposes");
}

static void add_operand(const char *label, struct buf *both)
{
    buf_printf(both, strchr(label, '|') ? "%s(%s)" : "%s%s", both->len ? "&" : "", label);
}

static void merge(struct document *document, struct yaml_node *ours, const struct yaml_node *theirs)
{
    if (is_key(ours, "label") && strcmp(ours->text, theirs->text) != 0) {
        struct buf both = {0};
        add_operand(ours->text, &both);
        add_operand(theirs->text, &both);
        ours->text = document_keep(document, &both);
    }
    for (size_t i = 0; i < theirs->count; i++) {
        const struct yaml_node *item = &theirs->items[i];
        struct yaml_node *earlier = item->key ? yaml_find(ours, item->key) : NULL;
        if (earlier)
            *earlier = *item; /* of `read` settings, the last wins */
        else
            yaml_add(document, ours, *item);
    }
}

void upgrade_merge(struct document *document, struct yaml_node *list,
                   const struct yaml_node *pattern)
{
    bool fits = list->count > 0;
    for (size_t i = 0; fits && i < pattern->count; i++)
        fits = can_merge(yaml_find(&list->items[list->count - 1], pattern->items[i].key),
                         &pattern->items[i]);
    if (!fits)
        yaml_add(document, list, (struct yaml_node){.kind = YAML_MAP});
    if (document->failed)
        return;
    struct yaml_node *map = &list->items[list->count - 1];
    if (pattern->key && catalog_is_table_name(text_of(pattern->key)) &&
        !wildcard_is_open(text_of(pattern->key)))
        map->line = pattern->line; /* so that the pattern's comments come along */
    for (size_t i = 0; i < pattern->count; i++) {
        const struct yaml_node *setting = &pattern->items[i];
        struct yaml_node *ours = yaml_find(map, setting->key);
        if (is_left_out(setting))
            continue;
        if (ours)
            merge(document, ours, setting);
        else
            yaml_add(document, map, yaml_copy(document, setting));
    }
}
