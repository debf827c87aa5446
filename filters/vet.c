#include "filters/vet.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/limits.h"
#include "expr/program.h"
#include "filters/intake.h"
#include "filters/request.h"
#include "labels/label.h"

enum progress { UNSEEN, OPEN, DONE };

struct vet {
    const struct policy *policy;
    struct arena arena;
    uint8_t *progress; /* by view */
    const struct named_view *open[MAX_NESTING];
    size_t depth;
    bool is_located; /* the error has its line */
};

static int vet_view(struct vet *vet, const struct named_view *view, struct error *err);
static int vet_name(struct vet *vet, const char *name, struct error *err);

static int vet_expressions(struct vet *vet, const struct query *query, struct error *err)
{
    const struct expr_scope scope = {.in_policy = true};
    struct expr *expr;
    for (size_t i = 0; i < query->where.count; i++)
        if (expr_parse_condition(&vet->arena, query->where.items[i], &scope, &expr, err))
            return fail_within(err, "where");
    for (size_t i = 0; i < query->let.count; i++) {
        const char *name, *text;
        if (query_split_named(&vet->arena, text_of(query->let.items[i]), &name, &text, err) ||
            expr_parse(&vet->arena, text, &scope, &expr, err))
            return fail_within(err, "let");
    }
    return 0;
}

/* A join looks beside its table first, and only DATA can say whether that finds a table. */
static int vet_join(struct vet *vet, struct text table, const char *value, struct error *err)
{
    struct query_join join;
    int rc = query_split_join(&vet->arena, value, &join, err);
    if (rc)
        return rc;
    const char *slash = memrchr(table.data, '/', table.len);
    int folder = slash ? (int)(slash + 1 - table.data) : 0;
    const char *beside = arena_printf(&vet->arena, "%.*s%s", folder, table.data, join.name);
    return beside ? vet_name(vet, beside, err) : fail_memory(err);
}

static int vet_name(struct vet *vet, const char *name, struct error *err)
{
    struct text stem = query_stem(name);
    struct query query;
    int rc = query_parse(&vet->arena, name + stem.len, &query, err);
    if (rc) /* a table's own name may have an @ */
        return name[stem.len] == '@' && rc == EINVAL ? 0 : rc;
    if (query.explain || query.version)
        return fail(err, EINVAL, "explain and version are for a view's readers to give");
    rc = vet_expressions(vet, &query, err);
    for (size_t i = 0; !rc && i < query.join.count; i++)
        rc = vet_join(vet, stem, query.join.items[i], err);
    for (size_t i = 0; !rc && i < query.filter.count; i++)
        rc = call_parse(&vet->arena, query.filter.items[i], &vet->policy->filters, NULL,
                        &(struct filter_call){0}, err);
    const struct named_view *view = views_find(&vet->policy->views, stem);
    return rc || !view ? rc : vet_view(vet, view, err);
}

static int vet_process(struct vet *vet, const struct named_view *view, unsigned *line,
                       struct error *err)
{
    struct program *program;
    int rc = program_parse(&vet->arena, view->process, &program, err);
    if (rc && strncmp(err->message, "line ", 5) == 0)
        *line = view->process_line + (unsigned)strtoul(err->message + 5, NULL, 10) - 1;
    for (size_t i = 0; !rc && i < program_label_count(program); i++)
        rc = label_check(text_of(program_label(program, i)), err);
    for (size_t i = 0; !rc && i < program_input_count(program); i++)
        rc = vet_name(vet, program_input(program, i), err);
    return rc;
}

static int fail_cycle(const struct vet *vet, const struct named_view *view, struct error *err)
{
    struct buf chain = {0};
    for (size_t i = 0; i < vet->depth; i++)
        if (chain.len || vet->open[i] == view)
            buf_printf(&chain, "%s -> ", vet->open[i]->path);
    int rc = fail(err, EINVAL, "a cycle of views: %s%s", buf_string(&chain), view->path);
    buf_free(&chain);
    return rc;
}

static bool may_have_groups(struct vet *vet, const struct named_view *view)
{
    if (!view || !view->from)
        return false;
    struct text stem = query_stem(view->from);
    struct query query;
    struct error ignored;
    if (query_parse(&vet->arena, view->from + stem.len, &query, &ignored))
        return false;
    return query.group || query.agg || may_have_groups(vet, views_find(&vet->policy->views, stem));
}

static int vet_view(struct vet *vet, const struct named_view *view, struct error *err)
{
    uint8_t *progress = &vet->progress[view - vet->policy->views.items];
    if (*progress != UNSEEN)
        return *progress == OPEN ? fail_cycle(vet, view, err) : 0;
    if (vet->depth == MAX_NESTING)
        return fail(err, E2BIG, "views read each other more than %d deep", MAX_NESTING);
    *progress = OPEN;
    vet->open[vet->depth++] = view;
    unsigned line = view->line;
    int rc = view->from ? vet_name(vet, view->from, err) : vet_process(vet, view, &line, err);
    if (!rc && view->min_group && !may_have_groups(vet, view))
        rc = fail(err, EINVAL, "min_group needs a 'from' with group or agg");
    vet->depth--;
    *progress = DONE;
    if (!rc || vet->is_located)
        return rc;
    vet->is_located = true;
    return fail_within(err, "%s:%u: view '%s'", vet->policy->path, line,
                       text_shown(text_of(view->path)).string);
}

static int vet_upload(struct vet *vet, const struct upload_rule *rule, struct error *err)
{
    struct query query;
    int rc = intake_parse_query(&vet->arena, rule->query, &query, err);
    if (!rc)
        rc = vet_expressions(vet, &query, err);
    for (size_t i = 0; !rc && i < query.filter.count; i++)
        rc = call_parse(&vet->arena, query.filter.items[i], &vet->policy->filters, NULL,
                        &(struct filter_call){0}, err);
    return rc ? fail_within(err, "%s:%u: upload '%s'", vet->policy->path, rule->line,
                            text_shown(text_of(rule->pattern)).string)
              : 0;
}

int vet_syntax(const struct policy *policy, struct error *err)
{
    struct vet vet = {.policy = policy};
    vet.progress = ARENA_NEW(&vet.arena, uint8_t, policy->views.count);
    int rc = vet.progress ? 0 : fail_memory(err);
    for (size_t i = 0; !rc && i < policy->views.count; i++)
        rc = vet_view(&vet, &policy->views.items[i], err);
    for (size_t i = 0; !rc && i < policy->uploads.count; i++)
        if (policy->uploads.items[i].query)
            rc = vet_upload(&vet, &policy->uploads.items[i], err);
    arena_free(&vet.arena);
    return rc;
}

int vet_policy(const struct policy *policy, struct error *err)
{
    struct arena arena = {0};
    int rc = vet_syntax(policy, err);
    if (!rc && !(rc = tables_require_closed(&policy->tables, policy->path, err)))
        rc = vet_releases(policy, &arena, err);
    arena_free(&arena);
    return rc;
}
