/* A pattern that the index misses would be a leak, so the plain loop is its oracle. */
#include "policy/glob_index.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/util.h"

static struct arena arena;
static struct error err;
static unsigned seed = 1;

static void release(void)
{
    arena_free(&arena);
}

TestSuite(glob_index, .fini = release, .timeout = 120);

static size_t roll(size_t sides)
{
    return (size_t)rand_r(&seed) % sides;
}

/* The Kelvin sign and the long s fold to ASCII, and a no-break space is trimmed. */
static const char *const PIECES[] = {
    "a", "b", "A",     "k",    "s",    ".csv", "/",   "/",      "/",      "*",      "*",
    "?", "[", "]",     "\\",   "!",    "^",    "-",   " ",      "\u212A", "\u017F", "\u00A0",
    "é", "É", "[a-b]", "[!a]", "[]a]", "\\[",  "\\*", "[\\]b]", "/**/",   "\xC3",   "\xA9"};

static const char *random_text(size_t kinds, size_t most)
{
    const char *text = "";
    for (size_t count = 1 + roll(most); count--;)
        text = arena_printf(&arena, "%s%s", text, PIECES[roll(kinds)]);
    return text;
}

/* Random paths seldom match, so most are made from a pattern. */
static const char *path_like(const char *pattern)
{
    const char *path = roll(4) ? "" : roll(2) ? "b/" : " ";
    for (pattern += *pattern == '/'; *pattern; pattern++) {
        const size_t set = *pattern == '[' ? strcspn(pattern, "]") : 0;
        if ((strchr("*?", *pattern) || (set && pattern[set])) && roll(4)) {
            path = arena_printf(&arena, "%s%s", path, random_text(6, *pattern == '*' ? 2 : 1));
            pattern += set;
        } else if (*pattern != '\\' || roll(2)) {
            path = arena_printf(&arena, "%s%c", path, *pattern == 'k' && roll(2) ? 'K' : *pattern);
        }
    }
    return arena_printf(&arena, "%s%s", path, roll(4) ? "" : roll(2) ? "/a" : " ");
}

static struct glob *index_all(const char **patterns, size_t count, struct glob_index *index)
{
    struct glob *globs = ARENA_NEW(&arena, struct glob, count);
    *index = (struct glob_index){0};
    for (size_t i = 0; i < count; i++) {
        cr_assert_eq(glob_parse(&arena, patterns[i], &globs[i], &err), 0);
        cr_assert_eq(glob_index_add(index, &arena, &globs[i], i, &err), 0);
    }
    glob_index_sort(index);
    return globs;
}

/* Gives how many patterns hold. */
static size_t compare(const char **patterns, const struct glob *globs, size_t count,
                      struct candidates *found, bool (*holds)(const struct glob *, const char *),
                      const char *path)
{
    size_t held = 0, next;
    bool has_next = candidates_next(found, &next);
    for (size_t i = 0; i < count; i++) {
        const bool is_found = has_next && next == i, does = holds(&globs[i], path);
        if (does && !is_found)
            cr_assert_fail("'%s' was missed for '%s'", patterns[i], path);
        held += does;
        has_next = is_found ? candidates_next(found, &next) : has_next;
    }
    if (has_next)
        cr_assert_fail("%zu came twice or out of order for '%s'", next, path);
    return held;
}

static void expect_path_found(const struct glob *glob, const struct glob_index *paths,
                              const char *path, size_t number)
{
    size_t count, at = 0;
    const struct glob_key *keys = glob_index_paths(paths, glob, &count);
    while (at < count && keys[at].number != number)
        at++;
    if (at == count && glob_matches(glob, path))
        cr_assert_fail("the path '%s' was missed", path);
}

Test(glob_index, random_patterns_are_found_as_by_the_plain_loop)
{
    size_t matches = 0;
    for (unsigned round = 0; round < 600; round++, arena_reset(&arena)) {
        const size_t count = round % 50 ? 1 + roll(40) : 900,
                     kinds = round % 3 ? COUNT_OF(PIECES) : 12;
        const char **patterns = ARENA_NEW(&arena, const char *, count), *paths[40];
        for (size_t i = 0; i < count; i++)
            patterns[i] = random_text(kinds, 7);
        struct glob_index index, of_paths = {0};
        const struct glob *globs = index_all(patterns, count, &index);
        for (size_t i = 0; i < COUNT_OF(paths); i++) {
            const char *path = paths[i] =
                roll(5) ? path_like(patterns[i % count]) : random_text(kinds, 7);
            struct candidates found = {0}, beneath = {0};
            if (roll(2)) /* as for a table with two names */
                glob_index_find(&index, paths[roll(i + 1)], &found);
            glob_index_find(&index, path, &found);
            matches += compare(patterns, globs, count, &found, glob_matches, path);
            glob_index_find_beneath(&index, path, &beneath);
            compare(patterns, globs, count, &beneath, glob_may_match_beneath, path);
            cr_assert_eq(glob_index_add_path(&of_paths, &arena, path, i, &err), 0);
        }
        glob_index_sort(&of_paths);
        for (size_t i = 0; i < COUNT_OF(paths); i++)
            expect_path_found(&globs[i % count], &of_paths, paths[i], i);
    }
    cr_expect_gt(matches, 20000);
}

Test(glob_index, a_path_meets_few_of_many_patterns)
{
    static const char *const SHAPES[][3] = {{"d/f", ".csv", "d/f777.csv"},
                                            {"d", "/*.csv", "D777/a.csv"},
                                            {"t", "-*.csv", "x/t777-a.csv"},
                                            {"f", ".csv", "a/b/f777.csv"},
                                            {"*-", ".csv", "a-777.csv"},
                                            {"*-", "-*", "a-777-b.csv"},
                                            {"**/d", "/**/*.csv", "a/d777/b/c.csv"},
                                            {"[a-z]_", ".csv", "q_777.csv"},
                                            {"/r\\[", "].csv", "r[777].csv"},
                                            {"d", "", "d777/a.csv"}};
    enum { COUNT = 1000 };
    for (size_t s = 0; s < COUNT_OF(SHAPES); s++) {
        const char *patterns[COUNT];
        for (size_t i = 0; i < COUNT; i++)
            patterns[i] = arena_printf(&arena, "%s%zu%s", SHAPES[s][0], i, SHAPES[s][1]);
        struct glob_index index;
        struct candidates found = {0};
        const struct glob *globs = index_all(patterns, COUNT, &index);
        glob_index_find(&index, SHAPES[s][2], &found);
        cr_expect(!found.all_below && found.count <= 3, "%s", patterns[777]);
        cr_expect_eq(compare(patterns, globs, COUNT, &found, glob_matches, SHAPES[s][2]), 1);
    }
}

Test(glob_index, texts_too_long_for_an_outline_still_match)
{
    const char *name = arena_printf(&arena, "%05000d", 7);
    const char *patterns[] = {name, arena_printf(&arena, "/%s/a", name), "*7", "a"};
    const char *path = arena_printf(&arena, "%s/a", name);
    struct glob_index index;
    struct candidates found = {0};
    const struct glob *globs = index_all(patterns, COUNT_OF(patterns), &index);
    glob_index_find(&index, path, &found);
    cr_expect_eq(compare(patterns, globs, COUNT_OF(patterns), &found, glob_matches, path), 4);
}
