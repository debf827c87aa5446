/* A list of many patterns is searched by their anchors, and must answer as trying them all would.
 */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/util.h"
#include "base/wildcard.h"
#include "formats/spec.h"

TestSuite(column_set, .timeout = 120);

static const char *random_text(struct arena *arena, unsigned *seed, size_t kinds, unsigned most)
{
    static const char *const PIECES[] = {"a", "B", "é", "É", "s", "ſ",  " ",
                                         "]", "[", "*", "*", "?", "\\", "[ab]"};
    const char *text = "";
    for (unsigned left = most - (unsigned)rand_r(seed) % 3; left--;)
        text = arena_printf(arena, "%s%s", text,
                            PIECES[(size_t)rand_r(seed) % MIN(kinds, COUNT_OF(PIECES))]);
    return text;
}

Test(column_set, many_patterns_cover_what_each_of_them_does)
{
    enum { PATTERNS = 24, PLAIN_PIECES = 10 };
    unsigned seed = 1, wrong = 0, covered = 0;
    for (int round = 0; round < 200; round++) {
        struct arena arena = {0};
        struct error err;
        const char *items[PATTERNS];
        for (size_t i = 0; i < PATTERNS; i++)
            items[i] = random_text(&arena, &seed, SIZE_MAX, 4);
        struct tag tag = {.columns = {items, .count = PATTERNS}};
        cr_assert_eq(column_set_prepare(&tag.columns, &arena, &err), 0);
        for (unsigned k = 0; k < 200; k++) {
            const struct text name = text_of(random_text(&arena, &seed, PLAIN_PIECES, 2 + k % 4));
            bool wanted = false;
            for (size_t i = 0; i < PATTERNS; i++)
                wanted |= text_same_name(text_of(items[i]), name) ||
                          (strpbrk(items[i], "*?[\\") &&
                           wildcard_matches(text_of(items[i]), text_trim(name)));
            covered += wanted;
            wrong += tag_covers(&tag, name, false) != wanted;
        }
        arena_free(&arena);
    }
    cr_assert_eq(wrong, 0);
    cr_assert(covered > 1000 && covered < 39000);
}
