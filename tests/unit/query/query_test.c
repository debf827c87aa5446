/* View names: both spellings, their errors, and encoding. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/limits.h"
#include "base/util.h"
#include "query/query.h"

static struct arena arena;
static struct buf name;
static struct error err;

static void free_all(void)
{
    arena_free(&arena);
    buf_free(&name);
}

TestSuite(query, .fini = free_all);

static struct query parsed(const char *keys)
{
    struct query query;
    cr_assert_eq(query_parse(&arena, keys, &query, &err), 0, "%s: %s", keys, err.message);
    return query;
}

static const char *encoded(const char *table, const char *const *pairs, size_t count)
{
    name.len = 0;
    cr_assert_eq(query_encode(table, pairs, count, &name, &err), 0, "%s", err.message);
    return buf_string(&name);
}

Test(query, no_keys_give_the_defaults)
{
    struct query query = parsed("");
    cr_expect(query.limit == UINT64_MAX && query.offset == 0 && query.parts == 0);
    cr_expect(!query.cols && !query.auths && !query.no_header && !query.stream);
    cr_expect_eq(query.format, FORMAT_DEFAULT);
}

Test(query, both_spellings_mean_the_same)
{
    const char *spellings[] = {
        "?cols=1,3&where=age<40&where=b=2&auths=a,b&version=v&part=2of8&offset=3&limit=0&header=0"
        "&stream&bad=null&explain=1&format=tsv",
        "@cols=1,3@where=age<40@where=b=2@auths=a,b@version=v@part=2of8@offset=3@limit=0@header=0"
        "@stream@bad=null@explain=1.tsv",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct query query = parsed(spellings[i]);
        cr_expect_str_eq(query.cols, "1,3");
        cr_expect_str_eq(query.auths, "a,b");
        cr_expect_str_eq(query.version, "v");
        cr_assert_eq(query.where.count, 2);
        cr_expect_str_eq(query.where.items[0], "age<40");
        cr_expect_str_eq(query.where.items[1], "b=2");
        cr_expect(query.part == 2 && query.parts == 8 && query.offset == 3 && query.limit == 0);
        cr_expect(query.no_header && query.stream && query.bad_is_null && query.explain);
        cr_expect_eq(query.format, FORMAT_TSV);
    }
}

Test(query, flags_can_be_turned_off_and_auths_emptied)
{
    struct query query = parsed("?stream=0&header&auths=&");
    cr_expect(!query.stream && !query.no_header);
    cr_expect_str_eq(query.auths, "");
}

Test(query, splitting_comes_before_decoding)
{
    const char *cases[][2] = {
        {"?where=a='x&y'&limit=1", "a='x&y'"}, {"@where=\"a@b\"='it''s@'.csv", "\"a@b\"='it''s@'"},
        {"?where=a=\"it's\"", "a=\"it's\""},   {"?where=a%26b%2f%27&limit=1", "a&b/'"},
        {"?where=5%+%4g%2541%", "5%+%4g%41%"}, {"?where=a@b", "a@b"},
        {"@where=a&b?.CSV", "a&b?"},           {"?where=f=a.csv", "f=a.csv"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(parsed(cases[i][0]).where.items[0], cases[i][1]);
}

Test(query, errors_name_their_cause)
{
    const char *cases[][2] = {
        {"?wehre=1", "'wehre'; did you mean 'where'?"},
        {"?=1", "unknown key ''"},
        {"?limit=1&limit=1", "limit is given twice"},
        {"?limit=-1", "'-1'"},
        {"?offset=99999999999999999999", "offset"},
        {"?cols", "cols lacks"},
        {"?where=", "where lacks"},
        {"?auths", "auths lacks"},
        {"?stream=yes", "'yes'"},
        {"?bad=skip", "'skip'"},
        {"?part=0of2", "0of2"},
        {"?part=3of2", "3of2"},
        {"?part=of", "KofN"},
        {"?format=xml", "'xml'"},
        {"?where=a%00b", "%00"},
        {"?where=name=O'Brien&limit=1", "unclosed quote (') in where=name=O'Brien"},
        {"@limit=1", "must end in"},
        {"@format=tsv.csv", "does not fit"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct query query;
        cr_assert_eq(query_parse(&arena, cases[i][0], &query, &err), EINVAL, "%s", cases[i][0]);
        cr_expect(strstr(err.message, cases[i][1]), "%s: %s", cases[i][0], err.message);
    }
}

Test(query, lists_split_outside_quotes_and_brackets)
{
    const char *cases[][2] = {
        {"", "[]"},
        {"a,,b,", "[a][][b][]"},
        {"f(a,g(b,')')),\"c,d\"", "[f(a,g(b,')'))][\"c,d\"]"},
        {"it's,a),b", "[it's][a)][b]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        name.len = 0;
        for (struct text list = text_of(cases[i][0]), item; query_next_item(&list, ',', &item);)
            buf_printf(&name, "[%.*s]", (int)item.len, item.data);
        cr_expect_str_eq(buf_string(&name), cases[i][1]);
    }
}

Test(query, encoding_keeps_folders_and_picks_the_ending)
{
    cr_expect_str_eq(encoded("a b/t.csv", (const char *[]){"cols=1,3", "where=a<4"}, 2),
                     "a b/t.csv@cols=1%2C3@where=a%3C4.csv");
    cr_expect_str_eq(encoded("t.TSV", (const char *[]){"stream"}, 1), "t.TSV@stream.tsv");
    cr_expect_str_eq(encoded("t.tsv", (const char *[]){"format=csv"}, 1), "t.tsv@format=csv.csv");
    cr_expect_str_eq(encoded("t.csv", NULL, 0), "t.csv");
    cr_expect(query_is_probe("t.csv@cols=a.stats.csv"));
    cr_expect_not(query_is_probe(encoded("t.csv", (const char *[]){"cols=a.stats"}, 1)));
}

Test(query, encoding_refuses_what_would_be_no_name)
{
    cr_expect_eq(query_encode("t.csv", (const char *[]){"limit=x"}, 1, &name, &err), EINVAL);
    cr_expect_eq(query_encode("", (const char *[]){"limit=1"}, 1, &name, &err), EINVAL);
    int room = MAX_VIEW_NAME - (int)strlen("t.csv@cols=.csv");
    const char *fits = arena_printf(&arena, "cols=%0*d", room, 1);
    const char *too_long = arena_printf(&arena, "cols=%0*d", room + 1, 1);
    cr_expect_eq(strlen(encoded("folder/t.csv", &fits, 1)), strlen("folder/") + MAX_VIEW_NAME);
    cr_expect_eq(query_encode("t.csv", &too_long, 1, &name, &err), E2BIG);
}

static const char *random_where(unsigned *seed)
{
    static const char awkward[] = "%%2500aF@&?'\"=./";
    char value[41] = {0};
    for (int i = rand_r(seed) % 40; i >= 0; i--)
        value[i] = (char)(rand_r(seed) % 2 ? awkward[rand_r(seed) % (sizeof awkward - 1)]
                                           : 1 + rand_r(seed) % 255);
    return arena_printf(&arena, "where=%s", value);
}

Test(query, any_value_survives_encoding)
{
    unsigned seed = 1;
    for (int round = 0; round < 1000; round++) {
        const char *pairs[] = {random_where(&seed), random_where(&seed)};
        const char *text = encoded("t.csv", pairs, 2);
        cr_assert_null(strpbrk(text, "?*[]{}:\\/,# \t\n'\"<>|&;$`!()~+^"), "%s", text);
        struct query query = parsed(text + strlen("t.csv"));
        cr_assert_eq(query.where.count, 2);
        for (size_t i = 0; i < 2; i++)
            cr_assert_str_eq(query.where.items[i], pairs[i] + strlen("where="));
    }
}
