/* Views with `auths`, and `min_group`. */
#include <unistd.h>

#include "base/util.h"
#include "tests/support/privacy_fixture.h"

TestSuite(release, .init = privacy_setup, .fini = fixture_teardown);

static void release(const char *from, const char *more)
{
    fixture_policy(fixture_text(PRIVACY_POLICY
                                "  s*.csv: {label: planner, subject: id}\n"
                                "  u*.csv: {public: '*', subject: '@row'}\n"
                                "views:\n"
                                "  v.csv: {from: \"%s\", auths: [planner], label: ''%s}\n"
                                "  sorted.csv: {from: 's.csv?sort=-x&cols=g,x'}\n"
                                "  paid.csv: {from: s.csv, auths: [planner], label: billing}\n",
                                from, more));
}

static const char *groups_of(const char *from)
{
    release(from, ", min_group: 2");
    struct answer answer = fixture_read(NOBODY, "v.csv?cols=1&header=0");
    cr_assert_eq(answer.code, 0, "%s: %s", from, answer.message);
    return answer.bytes;
}

Test(release, runs_with_its_own_authorisations_and_carries_its_label)
{
    fixture_put("s.csv", "id,x,@label\na,1,\nb,2,pii\n");
    release("m.csv?purpose=forecast&cols=zip,kwh", "");
    expect_view(NOBODY, "v.csv", "zip,kwh\n101,1\n200,4\n");
    expect_view(NOBODY, "v.csv?part=2of2&format=jsonl", "{\"zip\":\"200\",\"kwh\":\"4\"}\n");
    expect_view(ADVISOR, "v.csv?purpose=savings&where=kwh>1", "zip,kwh\n200,4\n");
    expect_error(PLANNER, "paid.csv", ENOENT, "");
    expect_view(CLERK, "paid.csv", "id,x\na,1\n");
    const char *labelled = fixture_read(CLERK, "paid.csv?labels").bytes;
    cr_assert(strstr(labelled, "billing") && !strstr(labelled, "planner"), "%s", labelled);
}

Test(release, nothing_escapes_from_inside)
{
    fixture_put("s.csv", "title\n\nid,x\na,1\nb,secret\n");
    release("s.csv?agg=n=count()", "");
    cr_assert_str_empty(expect_view(NOBODY, "v.csv", "n\n2\n").notes);
    cr_assert_null(strstr(fixture_read(NOBODY, "v.csv?explain").bytes, "s.csv"));
    const char *sources[] = {"s.csv?agg=sum(x)", "s.csv?cols=y", "gone.csv", "m.csv"};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        release(sources[i], "");
        expect_bytes(expect_error(NOBODY, "v.csv?bad=null", EIO, "").message,
                     "the view cannot be served; its owner's log says why", sources[i]);
    }
}

Test(release, gives_what_the_plain_view_gives)
{
    fixture_put("empty.csv", "");
    fixture_put("lines.log", "one, \"two\"\n\nthree\n");
    fixture_put("odd.csv", "x;y\n1,5;\"a\nb\"\n2,5;\n");
    const char *sources[] = {"empty.csv", "lines.log?format=csv", "odd.csv?let=z=x*2&format=jsonl",
                             "odd.csv?cols=y,x,y", "odd.csv?limit=0"};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        release(sources[i], "");
        expect_view(NOBODY, "v.csv", fixture_read(PLANNER, sources[i]).bytes);
    }
    fixture_policy("tables: {'*': {}}\nviews: {v.log: {from: lines.log, auths: [], label: ''}}");
    expect_view(NOBODY, "v.log", fixture_read(NOBODY, "lines.log").bytes);
    release("odd.csv", "");
    expect_view(NOBODY, "v.csv?agg=n=sum(x)", "n\n4.0\n");
}

Test(release, min_group_counts_subjects_and_not_their_matches)
{
    fixture_put("s.csv", "id,g,x\na,two,1\nb,two,2\nc,one,1\n");
    fixture_put("kinds.csv", "g,y\none,1\none,2\none,3\ntwo,4\n");
    const char *kept[] = {"inner=kinds.csv(g)", "left=kinds.csv(g)", "semi=kinds.csv(g)",
                          "inner=kinds.csv(g)&then", "distinct=id"};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        expect_bytes(groups_of(fixture_text("s.csv?%s&group=g&agg=sum(x)", kept[i])), "two\n",
                     kept[i]);
    fixture_put("s2.csv", "id,g,pay\nboss,two,9\nd,one,1\ne,one,2\n");
    expect_bytes(groups_of("s.csv?inner=s2.csv(g)&group=g&agg=sum(pay)"), "", "one on a side");
    expect_bytes(groups_of("s.csv?left=s2.csv(g)&let=p=pay&then&group=g&agg=max(p)"), "", "later");
    const char *refused[] = {"window=x=sum(x)&then", "union=s.csv"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        release(fixture_text("s.csv?%s&group=g&agg=sum(x)", refused[i]), ", min_group: 2");
        expect_error(NOBODY, "v.csv", EIO, "cannot be served");
    }
}

Test(release, min_group_counts_the_subjects_behind_each_aggregate)
{
    fixture_put("s.csv", "id,g,x\n"
                         "a,two,1\nb,two,2\n"
                         "a,one,1\n a ,one,2\n,one,3\n"
                         "a,null,1\nb,null,\n"
                         "a,missing,1\nb,missing,NA\n");
    const char *numeric[] = {"sum", "avg", "min", "max", "median", "stddev"};
    for (size_t i = 0; i < COUNT_OF(numeric); i++)
        expect_bytes(groups_of(fixture_text("s.csv?group=g&agg=count(),%s(x)", numeric[i])),
                     "two\n", numeric[i]);
    expect_bytes(groups_of("s.csv?group=g&agg=count(x)"), "two\n", "count");
    expect_bytes(groups_of("s.csv?group=g&agg=count_distinct(x)"), "two\nmissing\n", "distinct");
    expect_bytes(groups_of("s.csv?group=g&agg=count()"), "two\nnull\nmissing\n", "rows");
    expect_bytes(groups_of("s.csv?group=g"), "two\nnull\nmissing\n", "keys");
    expect_bytes(groups_of("s.csv?group=g&agg=n=sum(x)&having=n>2"), "two\n", "having");
    expect_bytes(groups_of("s.csv?let=id=x&group=g&agg=sum(x)&sort=g&limit=1"), "two\n", "let");
    expect_bytes(groups_of("sorted.csv?group=g&agg=sum(x)"), "two\n", "through a sort");
    expect_bytes(groups_of("s.csv?where=g='one'&agg=sum(x)"), "", "a total");
    expect_view(NOBODY, "v.csv", "sum(x)\n");
}

Test(release, min_group_counts_rows_where_each_is_a_subject)
{
    fixture_put("u.csv", "g,x\np,1\np,1\nq,1\nq,bad\n");
    expect_bytes(groups_of("u.csv?group=g&agg=sum(x)&bad=null"), "p\n", "rows");
    fixture_put("d/u1.csv", "g\np\nq\n");
    fixture_put("d/u2.csv", "g\np\n");
    fixture_put("d/s.csv", "id,g\na,r\na,r\n");
    cr_assert_eq(symlink("u1.csv", "d/u3.csv"), 0);
    expect_bytes(groups_of("d?group=g"), "p\n", "a link adds nobody");
}

Test(release, min_group_counts_subjects_that_are_hidden_or_in_several_files)
{
    fixture_append("m.csv", "a,,20011,8\na,,10119,8\n");
    expect_bytes(groups_of("m.csv?purpose=forecast&group=zip&agg=sum(kwh)"), "200\n", "hidden");
    fixture_put("d/s1.csv", "id,g\na,p\na,q\n");
    fixture_put("d/s2.csv", "g,id\np,a\nq,b\n");
    expect_bytes(groups_of("d?group=g"), "q\n", "a folder");
}

Test(release, min_group_refuses_subjects_that_it_cannot_count)
{
    fixture_put("s.csv", "id,k,g\na,1,p\na,2,p\n");
    fixture_put("u.csv", "k\n1\n2\n");
    fixture_put("d/t.csv", "k\n1\n2\n");
    release("d?join=s.csv(k)&group=g", ", min_group: 2");
    expect_error(NOBODY, "v.csv", EIO, "cannot be served");
}

Test(release, min_group_counts_a_joined_row_once)
{
    fixture_put("u.csv", "k,g,fee\n1,p,1\n1,p,1\n1,q,1\n2,q,1\n");
    fixture_put("u2.csv", "k,pay\n1,500\n2,700\n");
    expect_bytes(groups_of("u.csv?join=u2.csv(k)&group=g&agg=avg(pay)"), "q\n", "joined");
    expect_bytes(groups_of("u.csv?join=u2.csv(k)&let=x=pay*2&group=g&agg=avg(x)"), "q\n", "let");
    expect_bytes(groups_of("u.csv?join=u2.csv(k)&group=g&agg=sum(fee*2)"), "p\nq\n", "its own");
}

Test(release, min_group_holds_on_line)
{
    fixture_put("s.csv", "id,t\na,2025-01-01\na,2025-01-01\na,2025-01-02\nb,2025-01-02\n");
    release("s.csv?group=day=bucket(t,'1d')&agg=n=count()", ", min_group: 2");
    struct following *following = fixture_follow(NOBODY, "v.csv?follow&late=9d");
    expect_more(following, "day,n\n");
    fixture_append("s.csv", "a,2025-01-03\nb,2025-01-01\n");
    cr_assert_str_empty(expect_more(following, "2025-01-02,2\n").notes);
}

Test(release, a_withdrawal_holds_within_it)
{
    fixture_put("u.csv", "zip\n200\n");
    release("m.csv?purpose=forecast&cols=zip,kwh", "");
    struct following *direct = fixture_follow(NOBODY, "v.csv?follow");
    struct following *joined = fixture_follow(NOBODY, "u.csv?join=v.csv(zip)&follow");
    expect_more(direct, "zip,kwh\n101,1\n200,4\n");
    expect_more(joined, "zip,kwh\n200,4\n");
    fixture_append("consents.csv", "c,forecast,,2000-01-01\n");
    fixture_append("m.csv", "c,,20095,5\na,,10115,6\n");
    fixture_append("u.csv", "200\n");
    expect_more(direct, "101,6\n");
    expect_last(joined, "", EIO, "cannot be served");
}
