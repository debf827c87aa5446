#include "policy/views.h"

#include "policy/policy.h"
#include "policy/root.h"

static int read_process(const struct yaml_node *node, void *target, struct error *err)
{
    struct named_view *view = target;
    int code = yaml_read_text(node, &view->process, err);
    if (!code) /* a block of lines starts below its key */
        view->process_line = node->line + (strchr(view->process, '\n') != NULL);
    return code;
}

static int read_auths(const struct yaml_node *node, void *target, struct error *err)
{
    struct named_view *view = target;
    view->is_released = true;
    return policy_read_auths(node, &view->auths, err);
}

static const struct yaml_key VIEW_KEYS[] = {
    {"from", yaml_read_text, offsetof(struct named_view, from), false},
    {"process", read_process, 0, false},
    {"auths", read_auths, 0, false},
    {"deadline", yaml_read_duration, offsetof(struct named_view, deadline), false},
    {"min_group", yaml_read_count, offsetof(struct named_view, min_group), false},
    {"label", yaml_read_label, offsetof(struct named_view, label), false},
    {0},
};

static bool is_servable(const char *path)
{
    return *path && !strchr("./", *path) && !strpbrk(path, "?@") && !strstr(path, "/.") &&
           !strstr(path, "//") && !text_ends_with(text_of(path), "/");
}

static int read_view(const struct yaml_node *node, void *target, struct error *err)
{
    struct named_view *view = target;
    struct shown name = text_shown(text_of(node->key));
    view->path = node->key;
    view->line = node->line;
    view->digest = yaml_digest(node);
    if (!is_servable(view->path))
        return yaml_fail(
            node, err,
            "'%s' cannot name a view: it needs a plain relative path, with no ?, @ or dot name",
            name.string);
    int code = yaml_read_keys(node, VIEW_KEYS, view, err);
    if (!code && !view->from == !view->process)
        return yaml_fail(node, err, "view '%s' needs either 'from' or 'process'", name.string);
    if (!code && view->is_released && !view->label)
        return yaml_fail(node, err,
                         "view '%s' has 'auths', so it must state its 'label'; \"\" is for all",
                         name.string);
    return code;
}

int views_read(const struct yaml_node *node, void *target, struct error *err)
{
    struct named_views *views = target;
    views->items = yaml_read_items(node, YAML_MAP, read_view, sizeof *views->items, err);
    views->count = views->items ? node->count : 0;
    return views->items ? 0 : err->code;
}

const struct named_view *views_find(const struct named_views *views, struct text path)
{
    for (size_t i = 0; i < views->count; i++)
        if (text_equal(text_of(views->items[i].path), path))
            return &views->items[i];
    return NULL;
}

bool views_make_folder(const struct named_views *views, const char *folder)
{
    for (size_t i = 0; *folder && i < views->count; i++) {
        const char *rest = path_within(folder, views->items[i].path);
        if (rest && *rest)
            return true;
    }
    return false;
}
