/* `set=NAME=VALUE`. It holds for every process that its name reads, however indirectly, up to any
 * view with `auths`. Where several give one setting, the outermost holds. */
#include "base/suggest.h"
#include "expr/program.h"
#include "query/request.h"

static int split(const char *text, struct override *override, struct error *err)
{
    const char *sign = strchr(text, '=');
    if (sign)
        *override = (struct override){.name = text_trim((struct text){text, (size_t)(sign - text)}),
                                      .value = text_of(sign + 1)};
    if (sign && override->name.len)
        return 0;
    return fail(err, EINVAL, "set must be NAME=VALUE, as in set=limit=50, not '%s'",
                text_shown(text_of(text)).string);
}

/* Appends a query's own at `*end`, and moves that. */
static int append(struct arena *arena, const struct query *query, const struct override ***end,
                  struct error *err)
{
    struct override *own = ARENA_NEW(arena, struct override, query->set.count);
    if (!own)
        return fail_memory(err);
    for (size_t i = 0; i < query->set.count; i++) {
        int rc = split(query->set.items[i], &own[i], err);
        for (size_t earlier = 0; !rc && earlier < i; earlier++)
            if (text_same_name(own[earlier].name, own[i].name))
                rc = fail(err, EINVAL, "set: '%s' is given twice", text_shown(own[i].name).string);
        if (rc)
            return rc;
        **end = &own[i];
        *end = &own[i].next;
    }
    return 0;
}

static int gather(struct arena *arena, const struct target *target, const struct override ***end,
                  struct error *err)
{
    const struct target *outer = target->outer;
    const bool is_shielded = outer && outer->kind == TARGET_RELEASE && target == outer->inputs;
    int rc = outer && !is_shielded ? gather(arena, outer, end, err) : 0;
    return rc || !target->query.set.count ? rc : append(arena, &target->query, end, err);
}

int overrides_gather(struct arena *arena, const struct target *target,
                     const struct override **overrides, struct error *err)
{
    *overrides = NULL;
    return gather(arena, target, &overrides, err);
}

struct setting_search {
    struct suggestion suggestion;
    bool is_found, meets_release;
};

static void search_target(const struct target *target, struct setting_search *search)
{
    for (const struct setting *setting = target->program ? target->program->settings : NULL;
         setting; setting = setting->next) {
        search->is_found |= text_same_name(text_of(setting->name), search->suggestion.typed);
        suggestion_offer(&search->suggestion, setting->name);
    }
    const bool is_release = target->kind == TARGET_RELEASE;
    search->meets_release |= is_release;
    for (size_t i = is_release ? target->input_count : 0; target_part(target, i); i++)
        search_target(target_part(target, i), search);
}

int overrides_check(const struct target *target, struct error *err)
{
    for (size_t i = 0; i < target->query.set.count; i++) {
        struct override override;
        if (split(target->query.set.items[i], &override, err))
            return EINVAL;
        struct setting_search search = {.suggestion = suggestion_for(override.name)};
        search_target(target, &search);
        if (!search.is_found)
            return fail(err, EINVAL, "set: no setting '%s'%s", text_shown(override.name).string,
                        *search.suggestion.hint ? search.suggestion.hint
                        : search.meets_release  ? "; set cannot reach inside a view with auths"
                                                : "; a process declares one with `config`");
    }
    return 0;
}
