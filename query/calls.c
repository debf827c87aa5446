/* `filter=`: which programs a view's bytes pass through, and with which arguments. */
#include <ctype.h>

#include "base/suggest.h"
#include "base/util.h"
#include "labels/label.h"
#include "policy/deployed.h"
#include "policy/policy.h"
#include "query/request.h"

#define ARGUMENT_PREFIX "CRIDFS_ARG_"

static bool may_call(const struct filter *filter, const struct auths *auths)
{
    return !auths || label_judge(text_of(filter->allow), auths) == LABEL_SHOWS;
}

/* Who asks for a filter, and which there are for them. */
struct caller {
    const struct filters *filters;
    const struct auths *auths;     /* NULL may call any */
    const struct reader *deployer; /* whose own programs count too; or NULL */
};

static int fail_unknown(struct arena *arena, const struct caller *caller, struct text name,
                        struct error *err)
{
    struct suggestion suggestion = suggestion_for(name);
    for (size_t i = 0; i < caller->filters->count; i++)
        if (may_call(&caller->filters->items[i], caller->auths))
            suggestion_offer(&suggestion, caller->filters->items[i].name);
    struct folder_entry *own;
    size_t count = 0;
    int rc = caller->deployer ? deployed_list(caller->deployer, arena, &own, &count, err) : 0;
    for (size_t i = 0; !rc && i < count; i++)
        suggestion_offer(&suggestion, own[i].name);
    return rc ? rc
              : fail(err, EINVAL, "no filter '%s'%s", text_shown(name).string, suggestion.hint);
}

static int find_filter(struct arena *arena, const struct caller *caller, struct text name,
                       const struct filter **filter, struct error *err)
{
    if ((*filter = filters_find(caller->filters, name)))
        return may_call(*filter, caller->auths)
                   ? 0
                   : fail(err, EACCES, "you may not use the filter '%s'", (*filter)->name);
    int rc = caller->deployer ? deployed_find(caller->deployer, name, arena, filter, err) : ENOENT;
    return rc == ENOENT ? fail_unknown(arena, caller, name, err) : rc;
}

static int add_argument(struct arena *arena, struct text item, const char **environment,
                        struct error *err)
{
    struct text rest = item, key;
    query_next_item(&rest, '=', &key);
    key = text_trim(key);
    const char *value = rest.data ? query_unquoted(arena, text_trim(rest)) : "";
    char *setting =
        value ? arena_printf(arena, ARGUMENT_PREFIX "%.*s=%s", (int)key.len, key.data, value)
              : NULL;
    if (!setting)
        return fail_memory(err);
    bool is_word = key.len && rest.data;
    for (char *at = setting + strlen(ARGUMENT_PREFIX), *end = at + key.len; at < end; at++) {
        is_word &= (uint8_t)*at < 0x80 && (isalnum((uint8_t)*at) || *at == '_');
        *at = (char)toupper((uint8_t)*at);
    }
    if (!is_word)
        return fail(err, EINVAL, "an argument is key=value, with a word for its key, not '%s'",
                    text_shown(item).string);
    for (; *environment; environment++)
        if (strncmp(*environment, setting, strlen(ARGUMENT_PREFIX) + key.len + 1) == 0)
            return fail(err, EINVAL, "the argument '%s' is given twice", text_shown(key).string);
    *environment = setting;
    return 0;
}

static int parse_call(struct arena *arena, const char *text, const struct caller *caller,
                      struct filter_call *call, struct error *err)
{
    struct text whole = text_trim(text_of(text)), rest = whole, name, item;
    query_next_item(&rest, '(', &name);
    if (name.len < whole.len && whole.data[whole.len - 1] != ')')
        return fail(err, EINVAL, "filter must be NAME or NAME(key=value,...), not '%s'",
                    text_shown(whole).string);
    int rc = find_filter(arena, caller, text_trim(name), &call->filter, err);
    if (rc || !(call->environment = ARENA_NEW(arena, const char *, whole.len - name.len + 1)))
        return rc ? rc : fail_memory(err);
    if (rest.len <= strlen(")"))
        return 0;
    rest.len--;
    while (!rc && query_next_item(&rest, ',', &item))
        rc = add_argument(arena, item, call->environment, err);
    return rc ? fail_within(err, "filter %s", call->filter->name) : 0;
}

int call_parse(struct arena *arena, const char *text, const struct filters *filters,
               struct filter_call *call, struct error *err)
{
    return parse_call(arena, text, &(struct caller){.filters = filters}, call, err);
}

/* The policy's own views and uploads name only its own filters, or it would not have loaded. */
static int add_calls(struct request *request, const struct target *target, bool is_secret,
                     struct error *err)
{
    struct filter_call **end = &request->filters;
    while (*end)
        end = &(*end)->next;
    int rc = 0;
    for (size_t i = 0; !rc && i < target->query.filter.count; i++, end = &(*end)->next) {
        if (!(*end = ARENA_NEW(request->arena, struct filter_call, 1)))
            return fail_memory(err);
        (*end)->is_secret = is_secret;
        const struct caller caller = {&request->reader->policy->filters, &target->auths,
                                      request->reader};
        if (!(rc = parse_call(request->arena, target->query.filter.items[i], &caller, *end, err)))
            stamp_at((*end)->filter->run[0], &(*end)->stamp);
    }
    return rc;
}

enum yield { YIELDS_ROWS, YIELDS_FILTERED, YIELDS_RAW };

static int check_keys(const struct target *target, enum yield input, struct error *err)
{
    static const char *const RAW_KEYS[] = {"filter", NULL};
    static const char *const BYTES_KEYS[] = {"filter",   "auths",   "purpose", "version",
                                             "stream",   "follow",  "late",    "bad",
                                             "deadline", "explain", "set",     NULL};
    const char *key =
        input == YIELDS_ROWS
            ? NULL
            : query_key_beyond(&target->query, input == YIELDS_RAW ? RAW_KEYS : BYTES_KEYS);
    if (key)
        return fail(err, EINVAL, "%s is %s, so it does not take '%s'",
                    text_shown(text_of(target->path)).string,
                    input == YIELDS_RAW ? "served as bytes" : "what a filter makes", key);
    const struct table_spec *spec = target->kind == TARGET_RAW ? &target->tables->spec : NULL;
    if (spec && spec_guards_cells(spec))
        return fail(err, EIO, "the policy gives a raw object columns, rules or purposes");
    return 0;
}

static int walk(struct request *request, struct target *target, bool is_secret, enum yield *yield,
                struct error *err);

static int require_rows(struct request *request, struct target *target, struct error *err)
{
    enum yield yield;
    int rc = walk(request, target, false, &yield, err);
    if (!rc && yield != YIELDS_ROWS)
        return fail(err, EINVAL,
                    "%s gives bytes and not rows, so it cannot be joined or read by a process",
                    text_shown(text_of(target->path)).string);
    return rc;
}

static int walk_release(struct request *request, struct target *target, enum yield *yield,
                        struct error *err)
{
    int rc = walk(request, target->inputs, true, yield, err);
    if (!rc && *yield == YIELDS_RAW)
        rc = fail(err, EINVAL, "a view with auths cannot read a raw object");
    if (!rc)
        return 0;
    request->filters = NULL;
    request->written_as = NULL;
    *yield = YIELDS_ROWS;
    return admit_secret_fault(request, target, err);
}

/* The ending of an `@` name, or of a view around this one, may have set another. */
static int fix_format(struct request *request, const struct target *view, struct error *err)
{
    struct target *copy = (void *)arena_copy(request->arena, view, sizeof *view);
    if (!copy)
        return fail_memory(err);
    enum query_format named = query_format_of(text_of(view->path));
    copy->query.format =
        named == FORMAT_DEFAULT || named == FORMAT_CSV ? view->inputs->query.format : named;
    request->written_as = copy;
    return 0;
}

static int walk(struct request *request, struct target *target, bool is_secret, enum yield *yield,
                struct error *err)
{
    int rc = 0;
    *yield = target->kind == TARGET_RAW ? YIELDS_RAW : YIELDS_ROWS;
    if (target->kind == TARGET_VIEW)
        rc = walk(request, target->inputs, is_secret, yield, err);
    if (!rc && *yield == YIELDS_FILTERED && !request->written_as)
        rc = fix_format(request, target, err);
    if (target->kind == TARGET_RELEASE && target->input_count)
        rc = walk_release(request, target, yield, err);
    for (size_t i = 0; !rc && target->kind == TARGET_PROCESS && i < target->input_count; i++)
        rc = require_rows(request, &target->inputs[i], err);
    if (rc || (rc = check_keys(target, *yield, err)))
        return rc;
    for (size_t i = 0; !rc && i < target->query.join.count; i++)
        rc = require_rows(request, &target->joins[i].target, err);
    if (target->query.filter.count && *yield == YIELDS_ROWS)
        *yield = YIELDS_FILTERED;
    return rc ? rc : add_calls(request, target, is_secret, err);
}

int calls_resolve(struct request *request, struct error *err)
{
    enum yield yield;
    return walk(request, &request->target, false, &yield, err);
}
