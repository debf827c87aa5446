#include "policy/views.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/suggest.h"
#include "base/units.h"
#include "expr/program.h"
#include "policy/policy.h"
#include "policy/root.h"

#define LONGEST_PERIOD (SECOND * 3600 * 24 * 7 * 52)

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

static int read_period(const struct yaml_node *node, void *target, struct error *err)
{
    const bool is_time = duration_parse(node->text, target) && *(int64_t *)target >= MILLISECOND &&
                         *(int64_t *)target <= LONGEST_PERIOD;
    return yaml_require(node, is_time, "a time from 1ms to 52w, with its unit", err);
}

static const struct yaml_key VIEW_KEYS[] = {
    {"from", yaml_read_text, offsetof(struct named_view, from), false},
    {"process", read_process, 0, false},
    {"auths", read_auths, 0, false},
    {"deadline", yaml_read_duration, offsetof(struct named_view, deadline), false},
    {"period", read_period, offsetof(struct named_view, period), false},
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

static int add_view(struct named_views *views, struct arena *arena, const struct named_view *view,
                    struct error *err)
{
    if (!view->path ||
        !(views->items = arena_extend(arena, views->items, views->count, sizeof *view)))
        return fail_memory(err);
    views->items[views->count++] = *view;
    return 0;
}

/* A process that cannot be parsed stays one view, and the engine's check says what is wrong. */
static int add_outputs(struct named_views *views, struct arena *arena, struct named_view view,
                       struct error *err)
{
    struct arena scratch = {0};
    struct program *program;
    int code = view.process ? program_parse(&scratch, view.process, &program, err) : EINVAL;
    if (code ? code != ENOMEM : !program->outputs->name) {
        code = add_view(views, arena, &view, err);
    } else {
        for (view.folder = view.path; !code && view.output < program->output_count; view.output++) {
            view.path =
                arena_printf(arena, "%s/%s.csv", view.folder, program->outputs[view.output].name);
            code = add_view(views, arena, &view, err);
        }
    }
    arena_free(&scratch);
    return code;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(const struct named_view *const *)a)->path,
                  (*(const struct named_view *const *)b)->path);
}

static int index_paths(const struct yaml_node *node, struct named_views *views, struct error *err)
{
    const struct named_view **sorted = views->by_path =
        ARENA_NEW(node->file->arena, const struct named_view *, views->count);
    if (!sorted)
        return fail_memory(err);
    for (size_t i = 0; i < views->count; i++) {
        const struct named_view *view = sorted[i] = &views->items[i];
        if (view->folder &&
            !text_map_put(&views->processes, node->file->arena, text_of(view->folder), view))
            return fail_memory(err);
    }
    qsort(sorted, views->count, sizeof(void *), compare_paths);
    for (size_t i = 1; i < views->count; i++)
        if (compare_paths(&sorted[i - 1], &sorted[i]) == 0)
            return yaml_fail(&node->items[sorted[i]->number], err,
                             "'%s' names both a view and an output of a process",
                             text_shown(text_of(sorted[i]->path)).string);
    return 0;
}

int views_read(const struct yaml_node *node, void *target, struct error *err)
{
    int code = yaml_expect(node, YAML_MAP, err);
    for (size_t i = 0; !code && i < node->count; i++) {
        struct named_view view = {.number = i};
        if (!(code = read_view(&node->items[i], &view, err)))
            code = add_outputs(target, node->file->arena, view, err);
    }
    return code ? code : index_paths(node, target, err);
}

/* Compares a view's path with `start` and then the byte `next`. */
static int compare_start(const struct named_view *view, struct text start, char next)
{
    const int order = start.len ? strncmp(view->path, start.data, start.len) : 0;
    return order ? order : (uint8_t)view->path[start.len] - next;
}

/* The place in `by_path` of the first that starts so, or where it would be. */
static size_t first_from(const struct named_views *views, struct text start, char next)
{
    size_t low = 0;
    for (size_t high = views->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (compare_start(views->by_path[middle], start, next) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct named_view *views_find(const struct named_views *views, struct text path)
{
    const size_t at = first_from(views, path, '\0');
    return at < views->count && compare_start(views->by_path[at], path, '\0') == 0
               ? views->by_path[at]
               : NULL;
}

const struct named_view *const *views_beneath(const struct named_views *views, struct text folder,
                                              size_t *count)
{
    const size_t first = folder.len ? first_from(views, folder, '/') : 0;
    *count = (folder.len ? first_from(views, folder, '/' + 1) : views->count) - first;
    return *count ? views->by_path + first : NULL;
}

const struct named_view *views_find_process(const struct named_views *views, struct text folder)
{
    return text_map_get(&views->processes, folder);
}

bool views_have_only_process(const struct named_views *views, struct text folder)
{
    const struct named_view *first = views_find_process(views, folder);
    size_t count;
    if (!first || !views_beneath(views, folder, &count))
        return false;
    /* Its outputs lie side by side, so this asks whether it has that many. */
    return (size_t)(first - views->items) + count <= views->count &&
           first[count - 1].number == first->number;
}

int views_fail_output(const struct named_views *views, const struct named_view *first,
                      struct text path, struct error *err)
{
    const size_t skipped = strlen(first->folder) + 1;
    const struct text name = {path.data + skipped, path.len - skipped};
    struct suggestion suggestion = suggestion_for(name);
    for (const struct named_view *view = first;
         view < views->items + views->count && view->number == first->number; view++)
        suggestion_offer(&suggestion, view->path + skipped);
    return fail(err, ENOENT, "the process %s has no output '%s'%s",
                text_shown(text_of(first->folder)).string, text_shown(name).string,
                suggestion.hint);
}

bool views_make_folder(const struct named_views *views, const char *folder)
{
    return *folder && views_beneath(views, text_of(folder), &(size_t){0});
}
