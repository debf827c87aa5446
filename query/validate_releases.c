/* What a view releases must not change when its source gains a column, and the people behind a
 * total must be countable. */
#include "base/cursor.h"
#include "base/util.h"
#include "expr/program.h"
#include "policy/catalog.h"
#include "query/validate.h"

struct release_search {
    const struct policy *policy;
    struct arena *arena;
    const struct named_view **releases;
};

int named_view_inputs(const struct named_view *view, struct arena *arena,
                      struct query_values *names, struct error *err)
{
    struct program *program = NULL;
    int rc = view->process ? program_parse(arena, view->process, &program, err) : 0;
    if (rc)
        return rc;
    names->count = program ? program->input_count : 1;
    if (!(names->items = ARENA_NEW(arena, const char *, names->count)))
        return fail_memory(err);
    for (size_t i = 0; i < names->count; i++)
        names->items[i] = program ? program->inputs[i] : view->from;
    return 0;
}

/* A name whose keys do not parse is that of a table with an `@` in it. */
static int split_name(struct arena *arena, const char *name, struct text *stem, struct query *query,
                      struct error *err)
{
    *stem = query_stem(name);
    int rc = query_parse(arena, name + stem->len, query, err);
    if (rc != EINVAL)
        return rc;
    *stem = text_of(name);
    return query_parse(arena, "", query, err);
}

static int reach_view(struct release_search *search, const struct named_view *view,
                      const struct named_view *release, struct error *err);

/* A join may find its view beside the table or at the top, so both count. */
static int reach_name(struct release_search *search, const char *name,
                      const struct named_view *release, struct error *err)
{
    struct text stem;
    struct query query;
    int rc = split_name(search->arena, name, &stem, &query, err);
    const char *slash = memrchr(stem.data, '/', stem.len);
    for (size_t i = 0; !rc && i < query.join.count; i++) {
        struct query_join join;
        if ((rc = query_join_at(search->arena, &query, i, &join, err)) ||
            (rc = reach_name(search, join.name, release, err)) || !slash)
            continue;
        const char *beside =
            arena_printf(search->arena, "%.*s%s", (int)(slash + 1 - name), name, join.name);
        rc = beside ? reach_name(search, beside, release, err) : fail_memory(err);
    }
    return rc ? rc : reach_view(search, views_find(&search->policy->views, stem), release, err);
}

static int reach_view(struct release_search *search, const struct named_view *view,
                      const struct named_view *release, struct error *err)
{
    if (!view || search->releases[view - search->policy->views.items])
        return 0;
    release = view->is_released ? view : release;
    search->releases[view - search->policy->views.items] = release;
    struct query_values names;
    int rc = named_view_inputs(view, search->arena, &names, err);
    for (size_t i = 0; !rc && i < names.count; i++)
        rc = reach_name(search, names.items[i], release, err);
    return rc;
}

int releases_find(const struct policy *policy, struct arena *arena,
                  const struct named_view ***releases, struct error *err)
{
    struct release_search search = {
        policy, arena, ARENA_NEW(arena, const struct named_view *, policy->views.count)};
    int rc = (*releases = search.releases) ? 0 : fail_memory(err);
    for (size_t i = 0; !rc && i < policy->views.count; i++)
        if (policy->views.items[i].is_released)
            rc = reach_view(&search, &policy->views.items[i], NULL, err);
    return rc;
}

bool item_is_position(struct text item, const char *signs)
{
    item = text_trim(item);
    cursor_skip(&item, item.len && strchr(signs, *item.data));
    item = text_trim(item);
    if (cursor_digits(&item).len == 0)
        return false;
    if (strchr(signs, '!') && cursor_take(&item, "-"))
        cursor_digits(&item);
    return item.len == 0;
}

static int refuse_position(struct text item, const char *signs, struct error *err)
{
    if (!item_is_position(item, signs))
        return 0;
    return fail(
        err, EINVAL,
        "'%s' is a position, so a view with 'auths' would release whichever column comes to "
        "stand there; name the column, in double quotes if its name is a number, or run "
        "`cridfs upgrade DATA`",
        text_shown(item).string);
}

static int refuse_in_list(const char *list, const char *signs, struct error *err)
{
    int rc = 0;
    for (struct text rest = text_of(list ? list : ""), item;
         !rc && query_next_item(&rest, ',', &item);)
        rc = refuse_position(item, signs, err);
    return rc;
}

int refuse_positions(struct arena *arena, const char *name, struct error *err)
{
    struct text stem;
    struct query query;
    int rc = split_name(arena, name, &stem, &query, err);
    for (size_t i = 0; !rc && i < query.join.count; i++) {
        struct query_join join;
        rc = query_join_at(arena, &query, i, &join, err);
        for (size_t k = 0; !rc && k < join.key_count; k++)
            if (!(rc = refuse_position(join.keys[k].ours, "", err)))
                rc = refuse_position(join.keys[k].theirs, "", err);
        rc = rc ? rc : refuse_positions(arena, join.name, err);
    }
    for (const struct query *step = &query; !rc && step; step = step->then) {
        const char *const lists[][2] = {{step->distinct, ""}, {step->group, ""},
                                        {step->by, ""},       {step->order, "+-"},
                                        {step->sort, "+-"},   {step->cols, "!"}};
        for (size_t i = 0; !rc && i < COUNT_OF(lists); i++)
            rc = refuse_in_list(lists[i][0], lists[i][1], err);
    }
    return rc;
}

static int require_names(const struct named_view *view, struct arena *arena, struct error *err)
{
    struct query_values names;
    int rc = named_view_inputs(view, arena, &names, err);
    for (size_t i = 0; !rc && i < names.count; i++)
        rc = refuse_positions(arena, names.items[i], err);
    return rc;
}

int named_view_source(const struct policy *policy, const struct named_view *view,
                      struct arena *arena, const char **path, struct error *err)
{
    struct text stem = {0};
    *path = NULL;
    for (; view && view->from; view = views_find(&policy->views, stem)) {
        int rc = split_name(arena, view->from, &stem, &(struct query){0}, err);
        if (rc)
            return rc;
    }
    return view || (*path = arena_copy(arena, stem.data, stem.len)) ? 0 : fail_memory(err);
}

static bool any_has_subject(const struct table_patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (patterns->items[i].subject)
            return true;
    return false;
}

/* Only DATA can say which tables a folder has, so those are checked when they are read. */
static bool may_have_subject(const struct table_patterns *patterns, const char *source)
{
    /* `x.json.csv` has the settings of `x.json`. */
    if (strstr(source, ".json.csv") || strstr(source, ".xml.csv") || strcmp(source, "view") == 0)
        return !patterns->count || any_has_subject(patterns);
    struct candidates found = {0};
    glob_index_find(&patterns->index, source, &found);
    for (const struct table_pattern *pattern; (pattern = tables_next(patterns, &found));)
        if (pattern->subject && glob_matches(&pattern->glob, source))
            return true;
    bool is_table = catalog_names_data(source), is_matched = false;
    found = (struct candidates){0};
    glob_index_find_beneath(&patterns->index, source, &found);
    for (const struct table_pattern *pattern; (pattern = tables_next(patterns, &found));) {
        const struct glob *glob = &pattern->glob;
        bool matches = glob_matches(glob, source) ||
                       (!(is_table && glob->at_any_depth) && glob_may_match_beneath(glob, source));
        if (matches && pattern->subject)
            return true;
        is_matched |= matches;
    }
    return !is_matched;
}

static int require_subject(const struct policy *policy, const struct named_view *view,
                           struct arena *arena, struct error *err)
{
    const char *source;
    int rc = named_view_source(policy, view, arena, &source, err);
    if (rc || (source && may_have_subject(&policy->tables, source)))
        return rc;
    if (!source)
        return fail(err, EINVAL, "min_group cannot count the subjects of a process");
    return fail(
        err, EINVAL,
        "min_group counts people, and '%s' has no 'subject'; name the column that tells them "
        "apart, or say `subject: \"" ROW_SUBJECT "\"` if each row is another, as `cridfs "
        "upgrade DATA` does",
        text_shown(text_of(source)).string);
}

int validate_releases(const struct policy *policy, struct arena *arena, struct error *err)
{
    const struct named_view **releases;
    int rc = releases_find(policy, arena, &releases, err);
    for (size_t i = 0; !rc && i < policy->views.count; i++) {
        const struct named_view *view = &policy->views.items[i];
        if ((releases[i] && require_names(view, arena, err)) ||
            (view->min_group && require_subject(policy, view, arena, err)))
            rc = fail_within(err, "%s:%u: view '%s'", policy->path, view->line,
                             text_shown(text_of(view->path)).string);
    }
    return rc;
}
