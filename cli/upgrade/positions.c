/* Replaces each position in what a released view reads with the name of the column that stands
 * there now. The engine says which that is: the view is planned up to the key in question. */
#include "base/cursor.h"
#include "cli/upgrade/upgrade.h"
#include "expr/token.h"
#include "filters/stages.h"
#include "query/validate.h"

struct renaming {
    struct engine *engine;
    struct reader *owner;
    struct job job;
    struct document *document;
    const struct named_view *release;
};

/* No quote, bracket or separator stays bare, so the value is safe in any name and in a process. */
static void add_encoded(struct text value, const char *bare, struct buf *out)
{
    for (size_t at = 0; at < value.len; at++) {
        char byte = value.data[at];
        if (ascii_letter(byte) || ascii_digit(byte) || strchr(bare, byte))
            buf_add_char(out, byte);
        else
            buf_printf(out, "%%%02X", (uint8_t)byte);
    }
}

static void add_pair(const char *key, const char *value, char separator, struct buf *name)
{
    if (!value)
        return;
    buf_printf(name, "%c%s=", separator, key);
    add_encoded(text_of(value), "_-+.,!=()*", name);
}

/* A name doubles its quotes, and an authorisation has a backslash before them. */
static void add_quoted(const char *text, char escape, struct buf *out)
{
    buf_add_char(out, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == escape)
            buf_add_char(out, escape);
        buf_add_char(out, *text);
    }
    buf_add_char(out, '"');
}

static void add_column(const char *name, struct buf *out)
{
    bool is_word = ascii_letter(*name);
    for (const char *at = name; *at; at++)
        is_word &= ascii_letter(*at) || ascii_digit(*at) || *at == '_';
    if (is_word)
        buf_add_string(out, name);
    else
        add_quoted(name, '"', out);
}

/* A view within another may leave its purpose to that one. Headings are the same for any. */
static int plan_name(struct renaming *renaming, const char *name, struct plan **plan,
                     struct error *err)
{
    const struct purposes *purposes = &renaming->owner->policy->purposes;
    const struct auths *auths = &renaming->release->auths;
    int rc = EACCES;
    for (size_t tried = 0; rc == EACCES && tried <= purposes->count; tried++) {
        struct buf list = {0}, whole = {0};
        for (size_t i = 0; i < auths->count; i++) {
            buf_add_string(&list, i ? "," : "");
            add_quoted(auths->tokens[i].data, '\\', &list);
        }
        buf_add_string(&whole, name);
        add_pair("auths", document_keep(renaming->document, &list), '&', &whole);
        add_pair("purpose", tried ? purposes->items[tried - 1].name : NULL, '&', &whole);
        rc = plan_open(renaming->engine, renaming->owner, "",
                       document_keep(renaming->document, &whole), NULL, &renaming->job, plan, err);
    }
    return rc;
}

static int add_names(struct renaming *renaming, const char *source, struct text positions,
                     const char *sign, struct buf *out, struct error *err)
{
    struct plan *plan;
    int rc = plan_name(renaming, source, &plan, err);
    if (rc)
        return rc;
    struct query_list list = {arena_copy(&plan->arena, positions.data, positions.len), &positions,
                              1};
    rc = list.text ? cols_choose(plan->pipeline, &list, err) : fail_memory(err);
    for (uint32_t i = 0; !rc && i < plan->pipeline->schema.count; i++) {
        buf_printf(out, "%s%s", i ? "," : "", sign);
        add_column(plan->pipeline->schema.fields[i].name, out);
    }
    plan_close(plan);
    return rc;
}

/* `source` is a name, with a `?`, for the rows whose columns the list speaks of. */
static int rename_list(struct renaming *renaming, const char *source, struct text list,
                       const char *signs, struct buf *out, struct error *err)
{
    int rc = 0;
    for (struct text item; !rc && query_next_item(&list, ',', &item);) {
        if (item_is_position(item, signs)) {
            item = text_trim(item);
            char sign[] = {(char)(ascii_digit(*item.data) ? 0 : *cursor_skip(&item, 1).data), 0};
            rc = add_names(renaming, source, item, sign, out, err);
        } else {
            buf_add(out, item.data, item.len);
        }
        buf_add_string(out, list.data ? "," : "");
    }
    return rc;
}

static int rename_value(struct renaming *renaming, struct buf *source, const char **value,
                        const char *signs, struct error *err)
{
    if (!*value)
        return 0;
    struct buf out = {0};
    int rc = rename_list(renaming, buf_string(source), text_of(*value), signs, &out, err);
    *value = document_keep(renaming->document, &out);
    return rc;
}

static int rename_join(struct renaming *renaming, struct buf *source, struct text table,
                       const char **value, struct error *err)
{
    struct query_join join;
    int rc = query_split_join(renaming->document->arena, JOIN_ONE, *value, &join, err);
    if (rc || join.key_count > 1)
        return rc ? rc : fail(err, EINVAL, "write the names of the join's keys");
    const struct join_key key = *join.keys;
    struct buf out = {0};
    buf_add(&out, *value, (size_t)(key.ours.data - *value));
    rc = rename_list(renaming, buf_string(source), key.ours, "", &out, err);
    const char *slash = memrchr(table.data, '/', table.len);
    int folder = slash ? (int)(slash + 1 - table.data) : 0;
    if (key.theirs.data != key.ours.data || item_is_position(key.ours, ""))
        buf_add_char(&out, '=');
    for (bool is_due = !rc && text_ends_with(text_of(buf_string(&out)), "="); is_due; folder = 0) {
        struct buf theirs = {0};
        buf_printf(&theirs, "%.*s%s%s", folder, table.data, join.name,
                   strchr(join.name, '?') ? "" : "?");
        rc = rename_list(renaming, document_keep(renaming->document, &theirs), key.theirs, "", &out,
                         err);
        is_due = rc == ENOENT && folder; /* it is not beside the table, so at the top */
    }
    buf_add_char(&out, ')');
    *value = document_keep(renaming->document, &out);
    return rc;
}

/* In the order in which the keys apply. */
static int rename_keys(struct renaming *renaming, struct text stem, struct query *query,
                       struct error *err)
{
    bool is_plain = !query->then && !query->distinct && !query->window;
    for (size_t i = 0; i < query->join.count; i++)
        is_plain &= query->join.kinds[i] == JOIN_ONE;
    if (!is_plain)
        return fail(err, EINVAL, "write their names in place of the positions");
    struct buf source = {0};
    buf_printf(&source, "%.*s?", (int)stem.len, stem.data);
    int rc = 0;
    for (size_t i = 0; !rc && i < query->join.count; i++) {
        rc = rename_join(renaming, &source, stem, &query->join.items[i], err);
        add_pair("join", query->join.items[i], '&', &source);
    }
    for (size_t i = 0; i < query->let.count; i++)
        add_pair("let", query->let.items[i], '&', &source);
    if (!rc)
        rc = rename_value(renaming, &source, &query->group, "", err);
    add_pair("group", query->group, '&', &source);
    add_pair("agg", query->agg, '&', &source);
    if (!rc && !(rc = rename_value(renaming, &source, &query->sort, "+-", err)))
        rc = rename_value(renaming, &source, &query->cols, "!", err);
    renaming->document->failed |= source.failed;
    buf_free(&source);
    return rc;
}

/* The keys stay in their places, and those that name no column keep their spelling. */
static const char *respell(struct document *document, const char *name, const struct query *query)
{
    struct text stem = query_stem(name), rest = text_of(name + stem.len + 1), pair;
    char start = name[stem.len], separator = start == '@' ? '@' : '&';
    const char *ending = start == '@' ? strrchr(name, '.') : "";
    struct buf out = {0};
    buf_add(&out, stem.data, stem.len);
    rest.len -= strlen(ending);
    for (size_t joins = 0;
         rest.len && !query_next_pair(&rest, separator, &pair, &(struct error){0});
         start = separator) {
        if (cursor_take(&pair, "join="))
            add_pair("join", query->join.items[joins++], start, &out);
        else if (cursor_take(&pair, "group="))
            add_pair("group", query->group, start, &out);
        else if (cursor_take(&pair, "sort="))
            add_pair("sort", query->sort, start, &out);
        else if (cursor_take(&pair, "cols="))
            add_pair("cols", query->cols, start, &out);
        else
            buf_printf(&out, "%c%.*s", start, (int)pair.len, pair.data);
    }
    buf_add_string(&out, ending);
    return document_keep(document, &out);
}

/* In a process, the name stands in quotes, and any such quote within it is doubled. */
static void substitute(struct document *document, struct yaml_node *node, const char *old,
                       const char *new)
{
    if (strcmp(node->key, "from") == 0) {
        node->text = new;
        return;
    }
    for (const char *at = node->text; (at = strpbrk(at, "\"'")); at++) {
        struct text rest = text_of(at);
        struct token quoted = token_scan(&rest);
        const char *contents = token_contents(document->arena, &quoted).data;
        if (contents && strcmp(contents, old) == 0) {
            struct buf out = {0};
            buf_add(&out, node->text, (size_t)(at - node->text));
            add_quoted(new, '"', &out);
            buf_add_string(&out, at + quoted.text.len);
            node->text = document_keep(document, &out);
            return;
        }
    }
}

static int rename_view(struct renaming *renaming, const struct named_view *view,
                       struct yaml_node *node, struct buf *report, struct error *err)
{
    struct document *document = renaming->document;
    struct query_values names;
    int rc = named_view_inputs(view, document->arena, &names, err);
    for (size_t i = 0; !rc && i < names.count; i++) {
        const char *name = names.items[i];
        struct text stem = query_stem(name);
        struct query query;
        if (refuse_positions(document->arena, name, err) == 0 ||
            (rc = query_parse(document->arena, name + stem.len, &query, err)) ||
            (rc = rename_keys(renaming, stem, &query, err)))
            continue;
        const char *renamed = respell(document, name, &query);
        substitute(document, yaml_find(node, view->from ? "from" : "process"), name, renamed);
        buf_printf(report, "%s: now reads %s\n", view->path, renamed);
    }
    return rc ? fail_within(err, "view '%s': cannot name its columns", view->path) : 0;
}

int upgrade_positions(struct engine *engine, struct reader *owner, struct document *document,
                      struct buf *out, struct buf *report, struct error *err)
{
    const struct named_views *views = &owner->policy->views;
    struct renaming renaming = {.engine = engine, .owner = owner, .document = document};
    struct yaml_node *section = yaml_find(&document->root, "views");
    const struct named_view **releases;
    size_t reported = report->len;
    int rc = releases_find(owner->policy, document->arena, &releases, err);
    engine_job(engine, owner->uid, &renaming.job);
    job_enter(&renaming.job);
    size_t next = 0; /* the outputs of a process have one entry */
    for (const struct named_view *view = views->items; !rc && view < views->items + views->count;
         view++) {
        if (view->number < next || !(renaming.release = releases[view - views->items]))
            continue;
        rc = rename_view(&renaming, view, &section->items[view->number], report, err);
        next = view->number + 1;
    }
    job_leave(&renaming.job);
    if (!rc && report->len > reported)
        return document_replace(document, section, "", out, err);
    buf_add(out, document->source.data, document->source.len);
    return rc ? rc : buf_check(out, err);
}
