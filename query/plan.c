#include "query/plan.h"

#include <inttypes.h>

#include "base/util.h"
#include "expr/expr.h"

/* Stacks up the nodes of one target. */
struct binder {
    struct arena *arena;
    unsigned target;
    const struct plan_node *top;
};

static int push(struct binder *binder, struct plan_node node, struct error *err)
{
    node.target = binder->target;
    node.input = binder->top;
    binder->top = (const void *)arena_copy(binder->arena, &node, sizeof node);
    return binder->top ? 0 : fail_memory(err);
}

static int bind_let(struct binder *binder, const char *definition, struct error *err)
{
    struct plan_node node = {.kind = PLAN_LET};
    int rc = query_split_term(binder->arena, text_of(definition), &node.let, err);
    if (!rc && !node.let.name)
        rc = fail(err, EINVAL, "'%s' is not NAME=EXPRESSION, as in let=cost=qty*price",
                  text_shown(text_of(definition)).string);
    return rc ? fail_within(err, "let") : push(binder, node, err);
}

static int bind_group(struct binder *binder, const struct query *query, struct error *err)
{
    struct arena *arena = binder->arena;
    struct query_list keys, calls;
    if (query_split_list(arena, query->group, &keys, err) ||
        query_split_list(arena, query->agg, &calls, err))
        return error_code(err->code);
    struct plan_group group = {ARENA_NEW(arena, struct query_term, keys.count), keys.count,
                               .step = query};
    if (!group.keys)
        return fail_memory(err);
    for (size_t i = 0; i < keys.count; i++)
        if (query_split_term(arena, keys.items[i], &group.keys[i], err))
            return fail_within(err, "group");
    for (size_t i = 0; i < calls.count; i++)
        if (query_add_aggregate(arena, calls.items[i], &group.aggregates, err))
            return fail_within(err, "agg");
    if (query->having && query_add_called(arena, query->having, &group.aggregates, err))
        return fail_within(err, "having");
    int rc = push(binder, (struct plan_node){PLAN_GROUP, .group = group}, err);
    if (!rc && query->having)
        rc = push(binder, (struct plan_node){PLAN_HAVING, .condition = query->having}, err);
    return rc;
}

static int bind_window(struct binder *binder, const struct query *query, struct error *err)
{
    struct plan_node node = {PLAN_WINDOW, .window = {query->window, .items.is_window = true}};
    struct query_list items;
    if (query_split_list(binder->arena, query->window, &items, err) ||
        query_split_list(binder->arena, query->by, &node.window.by, err) ||
        query_split_list(binder->arena, query->order, &node.window.order, err))
        return error_code(err->code);
    for (size_t i = 0; i < items.count; i++)
        if (query_add_aggregate(binder->arena, items.items[i], &node.window.items, err))
            return fail_within(err, "window");
    return push(binder, node, err);
}

static int bind_columns(struct binder *binder, enum plan_kind kind, const char *list,
                        struct error *err)
{
    struct plan_node node = {.kind = kind};
    int rc = query_split_list(binder->arena, *list ? list : NULL, &node.cols, err);
    return rc ? rc : push(binder, node, err);
}

/* The keys of one step after its joins, in the order in which they apply. */
static int bind_keys(struct binder *binder, const struct query *query, struct error *err)
{
    struct plan_node sort = {PLAN_SORT, .sort.most = query->offset +
                                                     MIN(query->limit, UINT64_MAX - query->offset)};

    int rc = 0;
    for (size_t i = 0; !rc && i < query->let.count; i++)
        rc = bind_let(binder, query->let.items[i], err);
    for (size_t i = 0; !rc && i < query->where.count; i++)
        rc = push(binder, (struct plan_node){PLAN_WHERE, .condition = query->where.items[i]}, err);
    if (!rc && query->distinct)
        rc = bind_columns(binder, PLAN_DISTINCT, query->distinct, err);
    if (!rc && query->sample >= 0)
        rc = push(binder, (struct plan_node){PLAN_SAMPLE, .sample = {query->sample, query->seed}},
                  err);
    if (!rc && query->every)
        rc = push(binder, (struct plan_node){PLAN_EVERY, .every = query->every}, err);
    if (!rc && (query->group || query->agg))
        rc = bind_group(binder, query, err);
    if (!rc && query->window)
        rc = bind_window(binder, query, err);
    if (!rc && query->sort &&
        !(rc = query_split_list(binder->arena, query->sort, &sort.sort.keys, err)))
        rc = push(binder, sort, err);
    if (!rc && (query->offset || query->limit != UINT64_MAX))
        rc = push(binder, (struct plan_node){PLAN_SLICE, .slice = {query->offset, query->limit}},
                  err);
    if (!rc && query->cols)
        rc = bind_columns(binder, PLAN_COLS, query->cols, err);
    return !rc && query->describe ? push(binder, (struct plan_node){.kind = PLAN_DESCRIBE}, err)
                                  : rc;
}

static int bind_target(struct request *request, struct target *target, const struct plan_node **top,
                       struct error *err);

static int push_with_branches(struct request *request, struct binder *binder, struct plan_node node,
                              struct target *targets, size_t count, struct error *err)
{
    node.branches = ARENA_NEW(binder->arena, const struct plan_node *, node.branch_count = count);
    int rc = node.branches ? 0 : fail_memory(err);
    for (size_t i = 0; !rc && i < count; i++)
        rc = bind_target(request, &targets[i], &node.branches[i], err);
    return rc ? rc : push(binder, node, err);
}

static int bind_step(struct request *request, struct binder *binder, const struct query *step,
                     struct join *joins, struct error *err)
{
    static const enum plan_kind ORDER[] = {PLAN_UNION, PLAN_JOIN};
    int rc = 0;
    for (size_t turn = 0; turn < COUNT_OF(ORDER); turn++)
        for (size_t i = 0; !rc && i < step->own_joins; i++)
            if ((joins[i].keys.kind == JOIN_UNION) == (ORDER[turn] == PLAN_UNION))
                rc = push_with_branches(request, binder,
                                        (struct plan_node){ORDER[turn], .join = joins[i].keys},
                                        &joins[i].target, 1, err);
    if (rc || (rc = bind_keys(binder, step, err)) != EINVAL)
        return rc;
    const struct error *fault = (const void *)arena_copy(binder->arena, err, sizeof *err);
    return fault ? push(binder, (struct plan_node){PLAN_FAULT, .fault = fault}, err)
                 : fail_memory(err);
}

static int bind_target(struct request *request, struct target *target, const struct plan_node **top,
                       struct error *err)
{
    static const enum plan_kind SOURCES[] = {
        [TARGET_TABLE] = PLAN_SCAN,      [TARGET_RAW] = PLAN_SCAN,
        [TARGET_FOLDER] = PLAN_SCAN,     [TARGET_VIEW] = PLAN_VIEW,
        [TARGET_PROCESS] = PLAN_PROCESS, [TARGET_RELEASE] = PLAN_BARRIER};
    struct binder binder = {request->arena, request->bound_count, NULL};
    request->bound =
        arena_extend(binder.arena, request->bound, binder.target, sizeof(struct target *));
    if (!request->bound)
        return fail_memory(err);
    request->bound[request->bound_count++] = target;
    int rc = push_with_branches(request, &binder, (struct plan_node){.kind = SOURCES[target->kind]},
                                target->inputs, target->input_count, err);
    target->source = binder.top;
    if (!rc && target->query.parts)
        rc = push(&binder, (struct plan_node){.kind = PLAN_PART}, err);
    size_t joins = 0;
    for (const struct query *step = &target->query; !rc && step;
         joins += step->own_joins, step = step->then)
        rc = bind_step(request, &binder, step, step->own_joins ? &target->joins[joins] : NULL, err);
    *top = binder.top;
    return rc;
}

int plan_bind(struct request *request, struct error *err)
{
    struct binder binder = {.arena = request->arena};
    int rc = bind_target(request, &request->target, &binder.top, err);
    if (!rc && request->target.query.labels)
        rc = push(&binder, (struct plan_node){.kind = PLAN_LABELS}, err);
    if (!rc)
        rc = push(&binder, (struct plan_node){.kind = PLAN_WRITE}, err);
    request->plan = binder.top;
    return rc;
}

/* A key of a group that has no name, and the argument of an aggregate, may be a bare heading such
 * as `age 65+`. Only a table can tell that from a mistake. */
static int check_node(struct arena *arena, const struct plan_node *node, struct error *err)
{
    struct expr_scope scope = {.in_policy = true};
    struct expr *expr;
    int rc = schema_add(&scope.calls, arena, FILE_CALL, 0, err);
    if (!rc && node->kind == PLAN_LET)
        return expr_parse(arena, node->let.expression, &scope, &expr, err);
    for (size_t i = 0; !rc && node->kind == PLAN_GROUP && i < node->group.key_count; i++)
        if (node->group.keys[i].name &&
            expr_parse(arena, node->group.keys[i].expression, &scope, &expr, err))
            rc = fail_within(err, "group");
    const struct query_aggregates *calls = node->kind == PLAN_HAVING
                                               ? &node->input->group.aggregates
                                           : node->kind == PLAN_GROUP  ? &node->group.aggregates
                                           : node->kind == PLAN_WINDOW ? &node->window.items
                                                                       : NULL;
    for (size_t i = 0; !rc && calls && i < calls->count; i++)
        rc = calls->items[i].function == AGG_FORMULA
                 ? expr_parse(arena, calls->items[i].call, &scope, &expr, err)
                 : schema_add(&scope.calls, arena, calls->items[i].call, 0, err);
    if (node->kind != PLAN_WHERE && node->kind != PLAN_HAVING)
        return rc;
    return rc ? rc : expr_parse_condition(arena, node->condition, &scope, &expr, err);
}

int plan_check(struct arena *arena, const struct query *query, struct error *err)
{
    struct binder binder = {.arena = arena};
    int rc = 0;
    for (const struct query *step = query; !rc && step; step = step->then)
        rc = bind_keys(&binder, step, err);
    for (const struct plan_node *node = binder.top; !rc && node; node = node->input)
        if ((rc = check_node(arena, node, err)) && plan_key(node))
            rc = fail_within(err, "%s", plan_key(node));
    return rc;
}

const char *plan_key(const struct plan_node *node)
{
    static const char *const KEYS[PLAN_WRITE + 1] = {
        [PLAN_DISTINCT] = "distinct", [PLAN_WINDOW] = "window", [PLAN_LET] = "let",
        [PLAN_WHERE] = "where",       [PLAN_HAVING] = "having", [PLAN_COLS] = "cols"};
    return node->kind == PLAN_JOIN || node->kind == PLAN_UNION ? join_kind_name(node->join.kind)
                                                               : KEYS[node->kind];
}

static void describe_group(const struct plan_group *group, const struct target *target,
                           struct buf *words)
{
    const struct query *query = group->step;
    if (query->group)
        buf_printf(words, "group by %s%s", query->group, group->aggregates.count ? ", and " : "");
    if (group->aggregates.count) {
        buf_printf(words, "compute %s", query->agg ? query->agg : "");
        size_t i = group->aggregates.count;
        while (i && !group->aggregates.items[i - 1].heading)
            i--;
        for (; i < group->aggregates.count; i++)
            buf_printf(words, "%s%s", i ? "," : "", group->aggregates.items[i].call);
        buf_add_string(words, query->group ? " for each group" : " over all rows");
    }
    if (target->follows)
        buf_add_string(words, "\nwrite the groups of each time bucket when it has closed");
    if (target->min_group)
        buf_printf(words, "\ndrop the groups with fewer than %" PRIu64 " contributors",
                   target->min_group);
}

void plan_describe(const struct plan_node *node, const struct target *target, struct buf *words)
{
    switch (node->kind) {
    case PLAN_PROCESS:
        buf_printf(words, "take the rows that process %s emits", target->view->path);
        break;
    case PLAN_BARRIER:
        buf_printf(words, "take the rows that %s releases", target->path);
        break;
    case PLAN_LET:
        buf_printf(words, "compute %s as %s", node->let.name, node->let.expression);
        break;
    case PLAN_WHERE:
    case PLAN_HAVING:
        buf_printf(words, "keep the rows where %s", node->condition);
        break;
    case PLAN_DISTINCT:
        buf_printf(words, "keep the first row for each %s",
                   node->cols.text ? node->cols.text : "set of cells");
        break;
    case PLAN_WINDOW:
        buf_printf(words, "compute %s for each row", node->window.text);
        if (node->window.by.text)
            buf_printf(words, ", among those with its %s", node->window.by.text);
        if (node->window.order.text)
            buf_printf(words, ", in the order of %s", node->window.order.text);
        break;
    case PLAN_DESCRIBE:
        buf_add_string(words, "describe each column");
        break;
    case PLAN_SAMPLE:
        buf_printf(words, "keep a random share of %g of the rows, with seed %" PRIu64,
                   node->sample.share, node->sample.seed);
        break;
    case PLAN_EVERY:
        buf_printf(words, "keep one row in every %" PRIu64, node->every);
        break;
    case PLAN_GROUP:
        describe_group(&node->group, target, words);
        break;
    case PLAN_SORT:
        buf_printf(words, "sort the rows by %s", node->sort.keys.text);
        if (node->sort.most != UINT64_MAX)
            buf_printf(words, ", keeping the first %" PRIu64, node->sort.most);
        break;
    case PLAN_SLICE:
        if (node->slice.offset)
            buf_printf(words, "skip the first %" PRIu64 " rows", node->slice.offset);
        if (node->slice.limit != UINT64_MAX)
            buf_printf(words, "%sstop after %" PRIu64 " rows", node->slice.offset ? "\n" : "",
                       node->slice.limit);
        break;
    case PLAN_LABELS:
        buf_add_string(words, "add the label of each row and cell");
        break;
    default:
        break;
    }
}
