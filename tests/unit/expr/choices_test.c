/* A search of a long `in` list gives what a comparison with every item gives. */
#include "expr/evaluate.h"
#include "tests/support/cell_fixture.h"

enum { SEEDS = 400, CELLS = 40 };

static struct arena arena;
static uint64_t state;

static void release(void)
{
    arena_free(&arena);
}

TestSuite(choices, .fini = release, .timeout = 120);

static const char *filled(const char *form)
{
    return arena_printf(&arena, form, random_below(&state, 28) + 1);
}

static const char *random_condition(void)
{
    static const char *const TESTED[] = {"a", "a", "a", "a*2", "text(a)", "bucket(a,'1d')"};
    static const char *const ITEMS[] = {
        "%u",         "%u.0",  "-%u.5",      "202401%02u", "2024-01-%02u",         "'%u'",
        "'w%u'",      "'W%u'", "' \"w%u\"'", "'Straße%u'", "'2024-01-%02uT10:00'", "'%u:30'",
        "abs('$%u')", "true",  "''",         "a+%u"};
    const char *const forms[] = {RANDOM_ITEM(&state, ITEMS), RANDOM_ITEM(&state, ITEMS),
                                 RANDOM_ITEM(&state, ITEMS)};
    const char *text =
        arena_printf(&arena, "%s in (%s", RANDOM_ITEM(&state, TESTED), filled(forms[0]));
    for (uint32_t left = 16 + random_below(&state, 20), kinds = 1 + random_below(&state, 3); left;
         left--)
        text = arena_printf(&arena, "%s,%s", text, filled(forms[random_below(&state, kinds)]));
    return arena_printf(&arena, "%s)", text);
}

static struct cell random_cell(void)
{
    static const char *const FORMS[] = {"%u",
                                        "0%u",
                                        "-%u.50",
                                        "$%u",
                                        "%u €",
                                        "202401%02u",
                                        "2024-01-%02u",
                                        "%u/01/24",
                                        "w%u",
                                        "W%u",
                                        " w%u ",
                                        "STRASSE%u",
                                        "%u:30",
                                        "TRUE",
                                        "NA",
                                        "",
                                        "2024-01-%02u 10:00"};
    static const uint32_t FLAGS[] = {0, 0, 0, CELL_TEXT, CELL_DECIMAL_COMMA, CELL_CODES};
    const char *text = filled(RANDOM_ITEM(&state, FORMS));
    return padded_cell(&arena, text, RANDOM_ITEM(&state, FLAGS));
}

Test(choices, a_search_agrees_with_a_walk)
{
    struct schema schema = {&(struct field){"a", .slot = 0}, .count = 1};
    unsigned found = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        arena_reset(&arena);
        state = seed;
        const char *text = random_condition();
        struct expr *expr;
        struct error err;
        REQUIRE(!expr_parse(&arena, text, &(struct expr_scope){.schema = &schema}, &expr, &err),
                "%s: %s", text, err.message);
        struct node walked = *expr->root;
        REQUIRE(walked.choices, "%s is not sorted", text);
        walked.choices = NULL;
        for (int i = 0; i < CELLS; i++) {
            struct cell cell = random_cell();
            struct evaluator evaluator = {
                {.bad_is_null = i % 4 == 1, .in_rule = i % 4 > 1, .caseless = i % 4 == 3},
                .columns = &(struct column){.cells = &cell}};
            struct outcome got = evaluate_condition(&evaluator, expr->root),
                           wanted = evaluate_condition(&evaluator, &walked);
            REQUIRE(got.truths == wanted.truths && !got.fault == !wanted.fault,
                    "seed %ju, cell %d, '%.*s': %s", (uintmax_t)seed, i, (int)cell.len, cell.text,
                    text);
            found += got.truths == MAY_BE_TRUE;
            evaluator_free(&evaluator);
        }
    }
    cr_expect_gt(found, SEEDS);
}
