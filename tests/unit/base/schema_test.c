/* A wide schema is searched by hash, and must answer as a search of its fields would. */
#include "base/schema.h"

#include <criterion/criterion.h>
#include <stdio.h>

TestSuite(schema, .timeout = 120);

enum { NAMES = 100, SPELLINGS = 4 };

static const char *spelled(struct arena *arena, unsigned name, unsigned spelling)
{
    static const char *const STARTS[SPELLINGS] = {"é", "É", " é", "\tÉ"};
    return arena_printf(arena, "%s%u", STARTS[spelling], name);
}

static void add(struct schema *schema, struct arena *arena, const char *name)
{
    struct error err;
    cr_assert_eq(schema_add(schema, arena, name, schema->count, &err), 0);
}

Test(schema, each_earlier_copy_finds_what_a_plain_search_would)
{
    enum { FIELDS = 140 };
    struct arena arena = {0};
    struct schema schema = {0}, copies[FIELDS];
    for (unsigned i = 0, seed = 1; i < FIELDS; i++) {
        seed = seed * 1103515245 + 12345;
        add(&schema, &arena, spelled(&arena, (seed >> 16) % NAMES, (seed >> 8) % (SPELLINGS - 1)));
        copies[i] = schema;
    }
    unsigned wrong = 0;
    for (unsigned k = 0; k < NAMES * SPELLINGS; k++) {
        const struct text name = text_of(spelled(&arena, k / SPELLINGS, k % SPELLINGS));
        for (const struct schema *copy = copies; copy < copies + FIELDS; copy++)
            wrong += schema_find(copy, name) !=
                     schema_find(&(struct schema){copy->fields, .count = copy->count}, name);
    }
    cr_assert_eq(wrong, 0);
    arena_free(&arena);
}

Test(schema, it_can_grow_after_a_copy_of_it_has)
{
    struct arena arena = {0};
    struct schema schema = {0};
    for (unsigned i = 0; i < NAMES; i++)
        add(&schema, &arena, spelled(&arena, i, 0));
    struct schema copy = schema;
    add(&copy, &arena, "theirs");
    add(&schema, &arena, "ours");
    cr_assert_null(schema_find(&schema, text_of("theirs")));
    cr_assert_eq(schema_find(&schema, text_of("OURS")), &schema.fields[NAMES]);
    arena_free(&arena);
}

Test(schema, names_that_were_made_unique_are_found)
{
    struct arena arena = {0};
    struct schema schema = {0};
    struct error err;
    for (unsigned i = 0; i < NAMES; i++)
        add(&schema, &arena, i % 2 ? "" : "a");
    cr_assert_eq(schema_make_unique(&schema, &arena, &err), 0);
    cr_assert_eq(schema_find(&schema, text_of("a_50"))->slot, 98);
    cr_assert_eq(schema_find(&schema, text_of("column100"))->slot, 99);
    arena_free(&arena);
}
