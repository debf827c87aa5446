/* Glob matching. fnmatch() folds letter case by the process's locale, which must not decide who
 * sees a table. Only the last star is ever retried, so the cost is pattern times path at worst. */
#include "policy/glob.h"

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

static uint32_t folded(uint32_t point)
{
    return unicode_lower(unicode_upper(point));
}

static bool take(struct text *text, char letter)
{
    if (text->len == 0 || text->data[0] != letter)
        return false;
    text->data++;
    text->len--;
    return true;
}

static uint32_t next_literal(struct text *pattern)
{
    if (pattern->len > 1)
        take(pattern, '\\');
    return utf8_next(pattern);
}

static bool is_within(uint32_t point, uint32_t low, uint32_t high)
{
    uint32_t lower = folded(point), upper = unicode_upper(point);
    return (low <= point && point <= high) || (low <= lower && lower <= high) ||
           (low <= upper && upper <= high);
}

/* Takes a whole `[set]` off the pattern, if one starts there. */
static bool take_set(struct text *pattern, uint32_t point, bool *matches)
{
    struct text rest = *pattern;
    if (!take(&rest, '['))
        return false;
    bool is_negated = take(&rest, '!') || take(&rest, '^'), is_found = false;
    while (rest.len) {
        uint32_t low = next_literal(&rest), high = low;
        if (rest.len > 1 && rest.data[1] != ']' && take(&rest, '-'))
            high = next_literal(&rest);
        is_found |= is_within(point, low, high);
        if (take(&rest, ']')) {
            *pattern = rest;
            *matches = is_found != is_negated;
            return true;
        }
    }
    return false;
}

static bool take_match(struct text *pattern, uint32_t point)
{
    bool matches = true;
    if (take(pattern, '?') || take_set(pattern, point, &matches))
        return matches;
    return pattern->len && folded(next_literal(pattern)) == folded(point);
}

static bool name_matches(struct text pattern, struct text name)
{
    /* Whoever writes `report[1].csv` is likely to mean the file of that very name. */
    if (memchr(pattern.data, '[', pattern.len) && text_same_name(pattern, name))
        return true;
    struct text after_star = {0}, retry = {0};
    while (name.len) {
        if (take(&pattern, '*')) {
            after_star = pattern;
            retry = name;
        } else if (!take_match(&pattern, utf8_next(&name))) {
            if (!retry.len)
                return false;
            utf8_next(&retry);
            pattern = after_star;
            name = retry;
        }
    }
    while (take(&pattern, '*'))
        continue;
    return pattern.len == 0;
}

bool glob_matches(const struct glob *glob, const char *path)
{
    const char *retry = glob->at_any_depth ? path : NULL;
    for (size_t at = 0, after_stars = 0; at < glob->count;) {
        if (text_equal(glob->names[at], text_of("**"))) {
            after_stars = ++at;
            retry = path;
        } else if (*path && name_matches(glob->names[at], path_next(&path))) {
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
