#include "labels/template.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/util.h"
#include "labels/label.h"

static const char *const LABELS[] = {"p:{a}",           "{a}|{b}|x",         "x&(p:{a}|{b}:{a})",
                                     "({a}&x)|(y&{b})", "\"p {a}\\\"{{\"&x", "(({a}))&(y|{b})"};
static const char *const VALUES[] = {"",   "1",      " 1 ",  "x", "1|x", "\"",
                                     "\\", "\t1\t2", "\xFF", "é", ")"};

static struct cell cell_of(struct arena *arena, const char *text)
{
    return (struct cell){arena_string(arena, text), (uint32_t)strlen(text), 0};
}

/* Some of the tokens that any of the labels could have, half of them granted. */
static struct auths random_auths(struct arena *arena, unsigned *seed)
{
    static const char *const FORMS[] = {"%s", "p:%s", "1:%s", "p %s\"{", "x", "y"};
    struct auths auths = {0};
    struct text granted[24];
    struct error err;
    for (size_t i = 0; i < COUNT_OF(granted); i++) {
        char token[32];
        snprintf(token, sizeof token, FORMS[rand_r(seed) % 6], VALUES[1 + rand_r(seed) % 10]);
        granted[i] = text_of(arena_string(arena, token));
    }
    for (size_t i = 0; i < 4; i++)
        cr_assert_eq(auths_add_many(&auths, arena, &granted[i], 1, &err), 0);
    auths.granted = token_set_make(arena, granted + 4, (size_t)rand_r(seed) % 20);
    return auths;
}

Test(template, a_judge_agrees_with_the_label_that_is_written)
{
    unsigned shown = 0;
    for (unsigned round = 0, seed = 1; round < 20000; round++) {
        struct arena arena = {0};
        struct label_template *template;
        struct template_judge judge;
        struct error err;
        struct buf label = {0};
        cr_assert_eq(
            label_template_parse(&arena, LABELS[round % COUNT_OF(LABELS)], &template, &err), 0,
            "%s", err.message);
        const struct cell a = cell_of(&arena, VALUES[rand_r(&seed) % COUNT_OF(VALUES)]),
                          b = cell_of(&arena, VALUES[rand_r(&seed) % COUNT_OF(VALUES)]);
        const struct cell *const cells[] = {&a, &b};
        const struct auths auths = random_auths(&arena, &seed);
        uint8_t shows = 0;
        template_judge_begin(&judge, template, &auths);
        template_judge_rows(&judge, cells, &(uint32_t){0}, 1, &shows);
        label_template_write(template, cells, 0, &label);
        const enum label_verdict verdict = label_judge(text_of(buf_string(&label)), &auths);
        cr_assert_eq(shows, verdict == LABEL_SHOWS, "%s", label.data);
        cr_assert(verdict != LABEL_IS_MALFORMED || strcmp(label.data, "!") == 0, "%s", label.data);
        shown += shows;
        buf_free(&label);
        arena_free(&arena);
    }
    cr_expect(shown > 2000 && shown < 18000);
}

Test(template, a_set_is_the_same_in_any_order)
{
    struct arena arena = {0};
    struct text tokens[3][300];
    for (unsigned i = 0; i < 300; i++) {
        tokens[0][i] = text_of(arena_printf(&arena, "t%03u", i * 2 / 3));
        tokens[1][i] = text_of(arena_printf(&arena, "t%03u", i % 200));
        tokens[2][i] = text_of(arena_printf(&arena, "t%03u", i * 77 % 200));
    }
    const struct token_set *first = token_set_make(&arena, tokens[0], 300);
    for (size_t i = 1; i < 3; i++) {
        const struct token_set *other = token_set_make(&arena, tokens[i], 300);
        cr_expect(other->count == 200 && digest_equal(&first->digest, &other->digest));
        cr_expect(token_set_has(other, text_of("t199")) && !token_set_has(other, text_of("t200")));
    }
    arena_free(&arena);
}
