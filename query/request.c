#include "query/request.h"

#include "base/limits.h"
#include "base/util.h"
#include "expr/program.h"
#include "gate/context.h"
#include "labels/label.h"
#include "policy/policy.h"
#include "query/plan.h"

/* Each keeps a file open, and views that read each other twice multiply. */
enum { MOST_TARGETS = 128 };

static int resolve(struct request *request, const struct target *outer, bool in_policy,
                   const char *folder, const char *name, struct target *target, struct error *err);

static bool is_hidden_view(struct request *request, const struct target *target);

static char *path_in(struct arena *arena, const char *folder, struct text name)
{
    return arena_printf(arena, "%s%s%.*s", folder, *folder ? "/" : "", (int)name.len, name.data);
}

static enum target_kind plain_kind(const struct named_view *view)
{
    return view->from ? TARGET_VIEW : TARGET_PROCESS;
}

static int try_view(struct target *target, struct error *err)
{
    const char *label = target->view->label;
    if (label && label_judge(text_of(label), &target->auths) != LABEL_SHOWS)
        return fail(err, ENOENT, "no such table");
    target->kind = target->view->is_released ? TARGET_RELEASE : plain_kind(target->view);
    return 0;
}

static int try_table(struct request *request, struct target *target, struct error *err)
{
    if (!(target->tables = ARENA_NEW(request->arena, struct table_entry, 1)))
        return fail_memory(err);
    target->table_count = 1;
    int rc = catalog_table(request->reader, &target->auths, target->path, request->arena,
                           target->tables, err);
    target->kind = target->tables->is_raw ? TARGET_RAW : TARGET_TABLE;
    return rc;
}

/* If so, a folder might lack members in silence. */
static bool grants_open_tables(const struct policy *policy)
{
    for (size_t i = 0; i < policy->tables.count; i++)
        if (policy->tables.items[i].label &&
            grants_bear_on(&policy->grants, policy->tables.items[i].label))
            return true;
    return false;
}

/* The first output of the process that has this folder, if the reader may know of it. */
static const struct named_view *find_process(struct request *request, struct text folder,
                                             const struct auths *auths)
{
    const struct named_view *first = views_find_process(&request->reader->policy->views, folder);
    return first && !is_hidden_view(
                        request,
                        &(struct target){.path = first->path, .view = first, .auths = *auths})
               ? first
               : NULL;
}

static bool is_hidden_process(struct request *request, const char *path, const struct auths *auths)
{
    const struct reader *reader = request->reader;
    return catalog_is_only_for_process(reader, path) &&
           !find_process(request, text_of(path), auths);
}

/* `view` at the top is the top itself, unless DATA has a folder of that name. */
static int try_folder(struct request *request, struct target *target, struct error *err)
{
    struct stamp stamp;
    int rc = catalog_folder(request->reader, &target->auths, target->path, &stamp, err);
    if (rc == ENOENT && strcmp(target->path, "view") == 0)
        target->path = "";
    else if (rc)
        return rc;
    if (is_hidden_process(request, target->path, &target->auths))
        return fail(err, ENOENT, "no such folder");
    if (target->auths.lacks_grants && grants_open_tables(request->reader->policy))
        return fail_lacking_grants(err);
    target->kind = TARGET_FOLDER;
    target->table_count = 0;
    rc = catalog_walk(request->reader, &target->auths, target->path, request->arena,
                      &target->tables, &target->table_count, err);
    const struct named_view *output =
        rc || target->table_count || target != &request->target
            ? NULL
            : find_process(request, text_of(target->path), &target->auths);
    return output ? fail(err, EINVAL, "%s is a process; read one of its outputs, such as %s",
                         output->folder, output->path)
                  : rc;
}

/* Tries the first `len` bytes of the name. A bare folder has rows only as part of another view. */
static int try_stem(struct request *request, const char *folder, const char *name, size_t len,
                    struct target *target, struct error *err)
{
    struct text stem = {name, len};
    target->keys = name + len;
    if (!(target->path = path_in(request->arena, folder, stem)))
        return fail_memory(err);
    target->view = views_find(&request->reader->policy->views, text_of(target->path));
    if (target->view)
        return try_view(target, err);
    int rc = try_table(request, target, err);
    bool may_be_folder = *target->keys || (len && target != &request->target);
    return rc == ENOENT && may_be_folder ? try_folder(request, target, err) : rc;
}

/* `TABLE.parquet` is the whole of a table, a folder or a named view as Parquet. */
static int try_parquet_name(struct request *request, const char *folder, const char *name,
                            struct target *target, struct error *err)
{
    const size_t len = strlen(name) - MIN(strlen(name), strlen(".parquet"));
    if (!len || strcmp(name + len, ".parquet") != 0 || target != &request->target)
        return ENOENT;
    const char *meant = arena_printf(request->arena, "%.*s?format=parquet", (int)len, name);
    int rc = meant ? try_stem(request, folder, meant, len, target, err) : fail_memory(err);
    return !rc && target->kind == TARGET_RAW ? ENOENT : rc;
}

static int fail_absent(struct request *request, const char *folder, const char *name,
                       const struct target *target, const struct auths *auths, struct error *err)
{
    const char *path = path_in(request->arena, folder, query_stem(name));
    const char *slash = path && target == &request->target ? strrchr(path, '/') : NULL;
    const struct named_view *output =
        slash ? find_process(request, (struct text){path, (size_t)(slash - path)}, auths) : NULL;
    if (output)
        return views_fail_output(&request->reader->policy->views, output, text_of(path), err);
    const char *why = path ? catalog_why_unread(request->reader, auths, path) : NULL;
    return fail(err, ENOENT, "no such table%s%s", why ? ": the file is there, but " : "",
                why ? why : "");
}

/* A table's own name may hold `?` or `@`, so the longest reading that exists wins. */
static int find_target(struct request *request, const char *folder, const char *name,
                       struct target *target, struct error *err)
{
    const struct target blank = {.auths = target->auths};
    size_t len = strlen(name);
    int rc = ENOENT;
    const bool is_probe = query_is_probe(name);
    for (size_t at = len; rc == ENOENT && at && (at == len || !is_probe); at--) {
        if (at == len || name[at] == '?' || name[at] == '@') {
            *target = blank;
            rc = try_stem(request, folder, name, at, target, err);
        }
        if (rc == ENOENT && at == len) {
            *target = blank;
            rc = try_parquet_name(request, folder, name, target, err);
        }
    }
    if (rc == ENOENT)
        return fail_absent(request, folder, name, target, &blank.auths, err);
    return rc ? rc : query_parse(request->arena, target->keys, &target->query, err);
}

static int choose_auths(struct request *request, struct target *target, struct error *err)
{
    struct auths chosen = {0};
    if (auths_parse(&chosen, request->arena, target->query.auths, err))
        return fail_within(err, "auths");
    for (size_t i = 0; i < chosen.count; i++)
        if (!auths_has(&target->auths, chosen.tokens[i]))
            return target->auths.lacks_grants ? fail_lacking_grants(err)
                                              : fail(err, EACCES, "auths: you do not hold '%s'",
                                                     text_shown(chosen.tokens[i]).string);
    target->auths = chosen;
    return 0;
}

/* What a named view reads. If the reader may not see one of them, the view is not there either. */
static int resolve_inputs(struct request *request, struct target *target, struct error *err)
{
    const struct named_view *view = target->view;
    struct program *program = NULL;
    const struct override *overrides;
    int rc = view->process ? overrides_gather(request->arena, target, &overrides, err) : 0;
    if (!rc && view->process)
        rc = program_parse_with(request->arena, view->process, overrides, &program, err);
    if (rc)
        return rc;
    target->program = program;
    target->input_count = program ? program->input_count : 1;
    if (!(target->inputs = ARENA_NEW(request->arena, struct target, target->input_count)))
        return fail_memory(err);

    for (size_t i = 0; !rc && i < target->input_count; i++)
        rc = resolve(request, target, true, "", program ? program->inputs[i] : view->from,
                     &target->inputs[i], err);
    if (rc)
        return rc == ENOENT ? fail(err, ENOENT, "no such table") : rc;
    if (target->query.format == FORMAT_DEFAULT &&
        query_format_of(text_of(view->path)) != FORMAT_CSV)
        target->query.format = query_format_of(text_of(view->path));
    if (!program)
        query_inherit(&target->query, &target->inputs->query);
    return 0;
}

/* A view with `auths` runs on terms of its own: nothing of the reader's query reaches it. */
static int resolve_release(struct request *request, struct target *target, struct error *err)
{
    const struct named_view *view = target->view;
    struct target *inner = target->inputs = ARENA_NEW(request->arena, struct target, 1);
    if (!inner)
        return fail_memory(err);
    *inner = (struct target){.outer = target,
                             .kind = plain_kind(view),
                             .path = target->path,
                             .keys = "",
                             .view = view,
                             .auths = view->auths};
    if (query_parse(request->arena, "", &inner->query, err) || resolve_inputs(request, inner, err))
        return admit_secret_fault(request, target, err);
    target->input_count = 1;
    query_inherit(&target->query, &inner->query);
    return 0;
}

static int resolve_view(struct request *request, struct target *target, struct error *err)
{
    return (target->kind == TARGET_RELEASE ? resolve_release : resolve_inputs)(request, target,
                                                                               err);
}

/* Not even a fault in its query may tell of a view whose source is hidden. */
static bool is_hidden_view(struct request *request, const struct target *target)
{
    struct target plain = {.path = target->path, .view = target->view, .auths = target->auths};
    struct error err;
    return plain.view && (try_view(&plain, &err) || resolve_view(request, &plain, &err) == ENOENT);
}

/* Whether a `set` may be why it fails. */
static bool is_set(const struct target *target)
{
    return target && (target->query.set.count || is_set(target->outer));
}

/* The policy's check cannot know that a join will find no table beside its own. */
static int check_nesting(const struct target *target, struct error *err)
{
    if (target->outer && (target->query.version || target->query.explain))
        return fail(err, EINVAL, "version and explain belong to the whole view");
    for (const struct target *inner = target; target->view && inner->outer; inner = inner->outer)
        if (inner->outer->view == target->view && inner->in_policy)
            return fail(err, EINVAL, "a cycle of views: %s reads itself", target->path);
    return 0;
}

static int resolve_join(struct request *request, const struct target *target, size_t number,
                        struct error *err)
{
    struct join *join = &target->joins[number];
    int rc = query_join_at(request->arena, &target->query, number, &join->keys, err);
    if (rc)
        return rc;
    const char *slash = strrchr(target->path, '/'), *name = join->keys.name;
    size_t len = slash ? (size_t)(slash - target->path) : 0;
    const char *beside = arena_copy(request->arena, target->path, len);
    if (!beside)
        return fail_memory(err);
    unsigned targets = request->targets;
    rc = resolve(request, target, target->in_policy, beside, name, &join->target, err);
    if (rc == ENOENT && *beside) {
        request->targets = targets;
        rc = resolve(request, target, target->in_policy, "", name, &join->target, err);
    }
    return rc ? fail_within(err, "%s: %s", join_kind_name(join->keys.kind),
                            text_shown(text_of(name)).string)
              : 0;
}

static int resolve(struct request *request, const struct target *outer, bool in_policy,
                   const char *folder, const char *name, struct target *target, struct error *err)
{
    if (++request->targets > MOST_TARGETS)
        return fail(err, E2BIG, "a view may read %d tables and views at most", MOST_TARGETS);
    target->auths = outer->auths;
    int rc = find_target(request, folder, name, target, err);
    if (!rc && target->query.auths && !(rc = choose_auths(request, target, err)))
        rc = find_target(request, folder, name, target, err);
    if (rc)
        return rc != ENOENT && is_hidden_view(request, target) ? fail(err, ENOENT, "no such table")
                                                               : rc;
    target->outer = target == &request->target ? NULL : outer;
    target->in_policy = in_policy;
    target->late = MAX(outer->late, target->query.late);
    target->bad_is_null = outer->bad_is_null || target->query.bad_is_null;
    if ((rc = check_nesting(target, err)))
        return rc;
    if (target->view && (rc = resolve_view(request, target, err)))
        return rc == EINVAL && is_set(target) && is_hidden_view(request, target)
                   ? fail(err, ENOENT, "no such table")
                   : rc;
    const struct query_joins *joins = &target->query.join;
    if (!(target->joins = ARENA_NEW(request->arena, struct join, joins->count)))
        return fail_memory(err);
    for (size_t i = 0; !rc && i < joins->count; i++)
        rc = resolve_join(request, target, i, err);
    return rc ? rc : overrides_check(target, err);
}

int request_resolve(struct request *request, struct arena *arena, const struct reader *reader,
                    const char *folder, const char *name, struct error *err)
{
    if (strlen(name) > MAX_VIEW_NAME)
        return fail(err, E2BIG, "a view's name may have %d bytes at most", MAX_VIEW_NAME);
    *request =
        (struct request){arena, reader, path_in(arena, folder, text_of(name)), .target.keys = ""};
    if (!request->path)
        return fail_memory(err);
    name = request->path + strlen(request->path) - strlen(name);
    struct target *target = &request->target;
    int rc = resolve(request, &(struct target){.auths = reader->auths}, false, folder, name, target,
                     err);
    if (!rc && target->query.late && !target->query.follow)
        return fail(err, EINVAL, "late needs follow");
    if (!rc && target->kind == TARGET_TABLE && !*target->keys) {
        const enum source_format own = target->tables->spec.read.format;
        target->query.format = own == SOURCE_PARQUET ? FORMAT_PARQUET
                               : own == SOURCE_JSONL ? FORMAT_JSONL
                                                     : FORMAT_DEFAULT;
    }
    target->follows = target->query.follow;
    target->tracks_labels = target->query.labels;
    if (rc || (rc = calls_resolve(request, err)) || (rc = admit_target(request, target, err)))
        return rc;
    return plan_bind(request, err);
}

static void *copy_items(struct arena *arena, const void *items, size_t count, size_t size)
{
    return arena_copy(arena, count ? items : "", count * size);
}

/* `target` is a shallow copy so far. False if memory is out. */
static bool copy_parts(struct request *copy, struct target *target, const struct target *outer)
{
    struct arena *arena = copy->arena;
    size_t joins = target->query.join.count;
    copy->bound[target->source->target] = target;
    target->outer = outer;
    target->tables = copy_items(arena, target->tables, target->table_count, sizeof *target->tables);
    target->inputs = copy_items(arena, target->inputs, target->input_count, sizeof *target);
    target->joins = copy_items(arena, target->joins, joins, sizeof *target->joins);
    bool is_whole = target->tables && target->inputs && target->joins;
    for (size_t i = 0; is_whole && target_part(target, i); i++)
        is_whole = copy_parts(copy, target_part(target, i), target);
    return is_whole;
}

int request_copy(struct request *copy, struct arena *arena, const struct request *from,
                 struct error *err)
{
    *copy = *from;
    copy->arena = arena;
    copy->bound = ARENA_NEW(arena, struct target *, from->bound_count);
    return copy->bound && copy_parts(copy, &copy->target, NULL) ? 0 : fail_memory(err);
}
