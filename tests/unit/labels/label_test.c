/* Labels: their syntax, their meaning, and that the pool keeps that meaning. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/util.h"
#include "labels/label.h"
#include "labels/pool.h"

static struct arena arena;
static struct label_pool *pool;
static struct buf text;
static struct error err;

static void set_up(void)
{
    cr_assert_eq(label_pool_open(4 << 20, &pool, &err), 0);
}

static void tear_down(void)
{
    label_pool_close(pool);
    arena_free(&arena);
    buf_free(&text);
}

TestSuite(label, .init = set_up, .fini = tear_down);

static enum label_verdict judge(const char *label, const char *list)
{
    struct auths auths = {0};
    cr_assert_eq(auths_parse(&auths, &arena, list, &err), 0, "%s", err.message);
    return label_judge(text_of(label), &auths);
}

static label_id intern(const char *label)
{
    return label_intern(pool, text_of(label));
}

Test(label, authorisations_stay_sorted_and_distinct)
{
    struct auths auths = {0};
    cr_assert_eq(auths_parse(&auths, &arena, "m,c,x,c", &err), 0);
    cr_assert_eq(auths_parse(&auths, &arena, "z, \"a,\\\"\" ,m,d,e,y,d", &err), 0);
    cr_assert_eq(auths_parse(&auths, &arena, "n", &err), 0);
    for (size_t i = 0; i < auths.count; i++)
        buf_printf(&text, "%s ", auths.tokens[i].data);
    cr_expect_str_eq(buf_string(&text), "a,\" c d e m n x y z ");
}

Test(label, verdicts)
{
    cr_expect_eq(judge("", ""), LABEL_SHOWS);
    cr_expect_eq(judge("sales&(eu|audit)", "audit, sales"), LABEL_SHOWS);
    cr_expect_eq(judge("sales&(eu|audit)", "eu,audit"), LABEL_HIDES);
    cr_expect_eq(judge("sales", "Sales,sale,sales2"), LABEL_HIDES);
    cr_expect_eq(judge("a_b-c.d:e/9", "a_b-c.d:e/9"), LABEL_SHOWS);
    cr_expect_eq(judge("\"x,\\\"y\\\\\"&\"é\"&\"z\"", "\"x,\\\"y\\\\\",é,z"), LABEL_SHOWS);
}

Test(label, malformed)
{
    static const char *const bad[] = {"a|",    "|a", "a|b&c",  "a b",      " a",   "!a",  "()",
                                      "(a",    "a)", "(a)(b)", "a\"b\"",   "\"\"", "\"a", "\"\\n\"",
                                      "\"a\\", "é",  "\"\t\"", "\"\xff\"", "a,b"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_expect_eq(judge(bad[i], "a,b,c"), LABEL_IS_MALFORMED, "%s", bad[i]);
        cr_expect_eq(label_check(text_of(bad[i]), &err), EINVAL);
        cr_expect_eq(intern(bad[i]), LABEL_MALFORMED);
    }
    cr_expect_eq(label_check((struct text){"a\0", 2}, &err), EINVAL);
}

Test(label, malformed_lists)
{
    static const char *const bad[] = {",", "a,", ",a", "a,,b", "\"a", "\"a\"b", "a\"b\"", " "};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_eq(auths_parse(&(struct auths){0}, &arena, bad[i], &err), EINVAL, "%s", bad[i]);
}

/* Nothing in it can be simplified. */
static const char *nested(int depth)
{
    text.len = 0;
    for (int i = 0; i < depth; i++)
        buf_printf(&text, "t%d%c(", i, "|&"[i % 2]);
    buf_add_string(&text, "x|y");
    for (int i = 0; i < depth; i++)
        buf_add_char(&text, ')');
    return buf_string(&text);
}

Test(label, nesting)
{
    cr_expect_eq(judge(nested(64), "t0"), LABEL_SHOWS);
    cr_expect_eq(judge(nested(65), "t0"), LABEL_IS_MALFORMED);
    cr_expect_eq(intern(nested(100000)), LABEL_MALFORMED);
    cr_expect_geq(label_both(pool, intern(nested(63)), intern("z")), LABEL_FIRST);
    cr_expect_eq(label_both(pool, intern(nested(64)), intern("z")), LABEL_OVERFLOW);
}

Test(label, simplified)
{
    static const char *const cases[][2] = {
        {"b&a&b", "a&b"},         {"((a))", "a"},
        {"c&(b&\"a\")", "a&b&c"}, {"a&(a|b)", "a"},
        {"a|(b&a)", "a"},         {"(c|a|b)&(b|a)", "a|b"},
        {"a&b&(c|(a&b))", "a&b"}, {"\"a b\"|c", "\"a b\"|c"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(label_text(pool, intern(cases[i][0])).data, cases[i][1]);
    cr_expect_eq(label_both(pool, intern("a|b"), intern("c")), intern("c&(b|a)"));
    cr_expect_eq(label_both(pool, intern("a"), LABEL_MALFORMED), LABEL_MALFORMED);
    cr_expect_eq(label_both(pool, LABEL_OVERFLOW, intern("a")), LABEL_OVERFLOW);
    cr_expect_eq(judge(label_text(pool, LABEL_OVERFLOW).data, "a"), LABEL_IS_MALFORMED);
}

/* Writes a label over five tokens, and gives its truth table: a bit for each set of them. */
static uint32_t random_label(unsigned *seed, int depth)
{
    static const char *const tokens[] = {"a", "\"a\"", "ab", "b", "\"(&\"", "c"};
    static const uint32_t truths[] = {0xAAAAAAAA, 0xAAAAAAAA, 0xCCCCCCCC,
                                      0xF0F0F0F0, 0xFF00FF00, 0xFFFF0000};
    bool is_and = rand_r(seed) % 2;
    uint32_t truth = is_and ? UINT32_MAX : 0;
    for (int left = 1 + rand_r(seed) % 4; left--;) {
        int pick = rand_r(seed) % (depth ? 11 : 6);
        buf_add_string(&text, pick < 6 ? tokens[pick] : "(");
        uint32_t part = pick < 6 ? truths[pick] : random_label(seed, depth - 1);
        buf_printf(&text, "%s%s", pick < 6 ? "" : ")", !left ? "" : is_and ? "&" : "|");
        truth = is_and ? truth & part : truth | part;
    }
    return truth;
}

static uint32_t truth_of(struct text label, const struct auths *sets)
{
    uint32_t truth = 0;
    for (unsigned set = 0; set < 32; set++)
        truth |= (uint32_t)(label_judge(label, &sets[set]) == LABEL_SHOWS) << set;
    return truth;
}

Test(label, simplifying_keeps_meaning)
{
    static const char *const raw[] = {"a", "ab", "b", "(&", "c"};
    struct auths sets[32] = {0};
    for (unsigned set = 0; set < 32; set++)
        for (unsigned bit = 0; bit < 5; bit++)
            if (set >> bit & 1)
                cr_assert_eq(
                    auths_add_many(&sets[set], &arena, (struct text[]){text_of(raw[bit])}, 1, &err),
                    0);
    struct label_memo memo = {.pool = pool};
    unsigned seed = 7;
    label_id last = LABEL_PUBLIC;
    uint32_t last_truth = UINT32_MAX;
    for (int round = 0; round < 3000; round++) {
        text.len = 0;
        uint32_t truth = random_label(&seed, 3);
        struct text label = text_of(arena_copy(&arena, text.data, text.len));
        label_id id = label_memo_intern(&memo, label), both = label_memo_both(&memo, id, last);
        cr_assert_eq(truth_of(label, sets), truth, "%s", label.data);
        cr_assert_eq(truth_of(label_text(pool, id), sets), truth, "%s", label.data);
        cr_assert_eq(truth_of(label_text(pool, both), sets), truth & last_truth, "%s", label.data);
        cr_assert_eq(label_both(pool, last, id), both);
        last = id;
        last_truth = truth;
    }
}

Test(label, a_growing_conjunction_overflows)
{
    struct label_pool *small;
    cr_assert_eq(label_pool_open(256 << 10, &small, &err), 0);
    label_id total = LABEL_PUBLIC;
    for (int i = 0; i < 20000; i++) {
        char token[16];
        snprintf(token, sizeof token, "t%d", i);
        total = label_both(small, total, label_intern(small, text_of(token)));
    }
    cr_expect_eq(total, LABEL_OVERFLOW);
    cr_expect_eq(label_intern(small, text_of("t0")), LABEL_FIRST);
    label_pool_close(small);
}
