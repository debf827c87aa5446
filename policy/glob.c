/* Only the last `**` is ever retried, so the cost is pattern times path at worst. */
#include "policy/glob.h"

#include "base/wildcard.h"

int glob_parse(struct arena *arena, const char *pattern, struct glob *glob, struct error *err)
{
    const char *rest = pattern;
    path_next(&rest);
    *glob = (struct glob){.at_any_depth = !*rest};
    for (rest = pattern; *rest;) {
        struct text name = path_next(&rest);
        if (text_equal(name, text_of("..")))
            return fail(err, EINVAL, "a pattern is relative to the data folder, and has no '..'");
        if (name.len == 0 || text_equal(name, text_of(".")))
            continue;
        glob->names = arena_extend(arena, glob->names, glob->count, sizeof name);
        if (!glob->names)
            return fail_memory(err);
        glob->names[glob->count++] = name;
    }
    return 0;
}

bool glob_matches(const struct glob *glob, const char *path)
{
    const char *retry = glob->at_any_depth ? path : NULL;
    for (size_t at = 0, after_stars = 0; at < glob->count;) {
        if (text_equal(glob->names[at], text_of("**"))) {
            after_stars = ++at;
            retry = path;
        } else if (*path && wildcard_matches(glob->names[at], path_next(&path))) {
            at++;
        } else if (retry && *retry) {
            path_next(&retry);
            path = retry;
            at = after_stars;
        } else {
            return false;
        }
    }
    return true;
}

bool glob_may_match_beneath(const struct glob *glob, const char *folder)
{
    for (size_t at = 0; !glob->at_any_depth && at < glob->count && *folder; at++) {
        if (text_equal(glob->names[at], text_of("**")))
            return true;
        if (!wildcard_matches(glob->names[at], path_next(&folder)))
            return false;
    }
    return true;
}
