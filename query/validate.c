#include "query/validate.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/limits.h"
#include "expr/program.h"
#include "labels/label.h"
#include "query/plan.h"

enum view_state { UNSEEN, OPEN, DONE };

struct validation {
    const struct policy *policy;
    struct arena arena;
    uint8_t *progress; /* by view */
    const struct named_view *open[MAX_NESTING];
    size_t depth;
    bool is_located; /* the error has its line */
};

static int validate_view(struct validation *validation, const struct named_view *view,
                         struct error *err);
static int validate_name(struct validation *validation, const char *name, bool is_exact,
                         struct error *err);

/* A join looks beside its table first, and only DATA can say whether that finds a table. */
static int validate_join(struct validation *validation, struct text table,
                         const struct query *query, size_t number, struct error *err)
{
    struct query_join join;
    int rc = query_join_at(&validation->arena, query, number, &join, err);
    if (rc)
        return rc;
    const char *slash = memrchr(table.data, '/', table.len);
    int folder = slash ? (int)(slash + 1 - table.data) : 0;
    const char *beside = arena_printf(&validation->arena, "%.*s%s", folder, table.data, join.name);
    return beside ? validate_name(validation, beside, !folder, err) : fail_memory(err);
}

/* Unless DATA has a folder of its name too, a process's folder holds only its outputs. */
static int validate_output(struct validation *validation, struct text path, struct error *err)
{
    const struct policy *policy = validation->policy;
    const char *slash = memrchr(path.data, '/', path.len);
    const struct named_view *first = views_find_process(&policy->views, path);
    const bool is_folder = first != NULL;
    if (!first && slash)
        first = views_find_process(&policy->views,
                                   (struct text){path.data, (size_t)(slash - path.data)});
    if (!first)
        return 0;
    const char *folder = arena_printf(&validation->arena, "%s/%s", policy->data, first->folder);
    if (!folder)
        return fail_memory(err);
    if (access(folder, F_OK) == 0)
        return 0;
    if (is_folder)
        return fail(err, EINVAL, "%s is a process; read one of its outputs, such as %s",
                    first->folder, first->path);
    views_fail_output(&policy->views, first, path, err);
    return error_code(err->code = EINVAL);
}

/* `is_exact` unless the name may turn out to mean a table elsewhere. */
static int validate_name(struct validation *validation, const char *name, bool is_exact,
                         struct error *err)
{
    struct text stem = query_stem(name);
    struct query query;
    int rc = query_parse(&validation->arena, name + stem.len, &query, err);
    if (rc) /* a table's own name may have an @ */
        return name[stem.len] == '@' && rc == EINVAL ? 0 : rc;
    if (query.explain || query.version)
        return fail(err, EINVAL, "explain and version are for a view's readers to give");
    rc = plan_check(&validation->arena, &query, err);
    for (size_t i = 0; !rc && i < query.join.count; i++)
        rc = validate_join(validation, stem, &query, i, err);
    for (size_t i = 0; !rc && i < query.filter.count; i++)
        rc = call_parse(&validation->arena, query.filter.items[i], &validation->policy->filters,
                        &(struct filter_call){0}, err);
    const struct named_view *view = views_find(&validation->policy->views, stem);
    if (rc || view)
        return rc ? rc : validate_view(validation, view, err);
    return is_exact ? validate_output(validation, stem, err) : 0;
}

static int validate_process(struct validation *validation, const struct named_view *view,
                            unsigned *line, struct error *err)
{
    struct program *program;
    int rc = program_parse(&validation->arena, view->process, &program, err);
    if (rc && strncmp(err->message, "line ", 5) == 0)
        *line = view->process_line + (unsigned)strtoul(err->message + 5, NULL, 10) - 1;
    for (size_t i = 0; !rc && i < program->label_count; i++)
        rc = label_check(text_of(program->labels[i]), err);
    for (size_t i = 0; !rc && i < program->input_count; i++)
        rc = validate_name(validation, program->inputs[i], true, err);
    return rc;
}

static int fail_cycle(const struct validation *validation, const struct named_view *view,
                      struct error *err)
{
    struct buf chain = {0};
    for (size_t i = 0; i < validation->depth; i++)
        if (chain.len || validation->open[i] == view)
            buf_printf(&chain, "%s -> ", validation->open[i]->path);
    int rc = fail(err, EINVAL, "a cycle of views: %s%s", buf_string(&chain), view->path);
    buf_free(&chain);
    return rc;
}

/* Whether its own keys make it a stream, or else those of a view that it reads. */
static bool is_stream(struct validation *validation, const struct named_view *view)
{
    struct query outer, inner;
    struct error ignored;
    query_parse(&validation->arena, "", &outer, &ignored);
    for (struct text stem; view && view->from;
         view = views_find(&validation->policy->views, stem)) {
        stem = query_stem(view->from);
        if (query_parse(&validation->arena, view->from + stem.len, &inner, &ignored))
            break;
        query_inherit(&outer, &inner);
        outer.given |= inner.given;
    }
    return outer.stream || outer.follow;
}

static bool may_have_groups(struct validation *validation, const struct named_view *view)
{
    if (!view || !view->from)
        return false;
    struct text stem = query_stem(view->from);
    struct query query;
    struct error ignored;
    if (query_parse(&validation->arena, view->from + stem.len, &query, &ignored))
        return false;
    return query_has_groups(&query) ||
           may_have_groups(validation, views_find(&validation->policy->views, stem));
}

static int validate_view(struct validation *validation, const struct named_view *view,
                         struct error *err)
{
    uint8_t *progress = &validation->progress[view - validation->policy->views.items];
    if (*progress != UNSEEN)
        return *progress == OPEN ? fail_cycle(validation, view, err) : 0;
    if (validation->depth == MAX_NESTING)
        return fail(err, E2BIG, "views read each other more than %d deep", MAX_NESTING);
    *progress = OPEN;
    validation->open[validation->depth++] = view;
    unsigned line = view->line;
    int rc = view->from ? validate_name(validation, view->from, true, err)
                        : validate_process(validation, view, &line, err);
    if (!rc && view->min_group && !may_have_groups(validation, view))
        rc = fail(err, EINVAL, "min_group needs a 'from' with group or agg");
    if (!rc && view->period && is_stream(validation, view))
        rc = fail(err, EINVAL,
                  "a view with stream or follow is never kept, so it takes no 'period'");
    validation->depth--;
    *progress = DONE;
    if (!rc || validation->is_located)
        return rc;
    validation->is_located = true;
    return fail_within(err, "%s:%u: view '%s'", validation->policy->path, line,
                       text_shown(text_of(named_view_key(view))).string);
}

static int validate_upload_rule(struct validation *validation, const struct upload_rule *rule,
                                struct error *err)
{
    struct query query;
    int rc = upload_parse_query(&validation->arena, rule->query, &query, err);
    if (!rc)
        rc = plan_check(&validation->arena, &query, err);
    for (size_t i = 0; !rc && i < query.filter.count; i++)
        rc = call_parse(&validation->arena, query.filter.items[i], &validation->policy->filters,
                        &(struct filter_call){0}, err);
    return rc ? fail_within(err, "%s:%u: upload '%s'", validation->policy->path, rule->line,
                            text_shown(text_of(rule->pattern)).string)
              : 0;
}

int validate_syntax(const struct policy *policy, struct error *err)
{
    struct validation validation = {.policy = policy};
    validation.progress = ARENA_NEW(&validation.arena, uint8_t, policy->views.count);
    int rc = validation.progress ? 0 : fail_memory(err);
    for (size_t i = 0; !rc && i < policy->views.count; i++)
        rc = validate_view(&validation, &policy->views.items[i], err);
    for (size_t i = 0; !rc && i < policy->uploads.count; i++)
        if (policy->uploads.items[i].query)
            rc = validate_upload_rule(&validation, &policy->uploads.items[i], err);
    arena_free(&validation.arena);
    return rc;
}

int validate_policy(const struct policy *policy, struct error *err)
{
    struct arena arena = {0};
    int rc = validate_syntax(policy, err);
    if (!rc && !(rc = tables_require_closed(&policy->tables, policy->path, err)))
        rc = validate_releases(policy, &arena, err);
    arena_free(&arena);
    return rc;
}
