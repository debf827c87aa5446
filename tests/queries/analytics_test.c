/* Joins, computed columns, samples, formats, labels and named views, by example. */
#include "tests/support/fixture.h"

enum { ANN = 4001, BEN = 4002 };
#define USERS "users: {4001: [a, b], 4002: [a]}\n"
#define OPEN USERS "tables: {'*': {}}\n"

TestSuite(analytics, .init = fixture_setup, .fini = fixture_teardown);

static void put_numbers(const char *path, int count, const char *filler)
{
    struct buf text = {0};
    buf_add_string(&text, "n,text\n");
    for (int n = 0; n < count; n++)
        buf_printf(&text, "%d,%s%d\n", n, filler, n);
    fixture_put(path, buf_string(&text));
    buf_free(&text);
}

static void expect_refused_policy(const char *views, const char *mention)
{
    fixture_put("cridfs.yaml", fixture_text("tables: {'*': {}}\nviews:\n%s", views));
    struct engine *engine;
    struct error err;
    cr_assert_eq(engine_open(&fixture.options, &engine, &err), EINVAL, "%s", views);
    cr_assert(strstr(err.message, mention), "%s", err.message);
}

Test(analytics, what_a_seed_chooses_never_changes)
{
    put_numbers("t.csv", 100, "");
    expect_view(ANN, "t.csv?cols=n&sample=0.1", "n\n5\n7\n14\n33\n34\n53\n55\n89\n93\n");
    expect_view(ANN, "t.csv?cols=n&sample=0.1&seed=7", "n\n39\n41\n45\n50\n56\n70\n89\n96\n");
    expect_view(ANN, "t.csv?cols=n&sample=.05&seed=18446744073709551615", "n\n3\n4\n71\n78\n");
    expect_view(ANN, "t.csv?cols=n&sample=0.1&every=4", "n\n33\n89\n");
    expect_view(ANN, "t.csv?cols=n&sample=0", "n\n");
    expect_view(ANN, "t.csv?cols=n&sample=1&offset=99", "n\n99\n");
    expect_error(ANN, "t.csv?sample=10", EINVAL, "from 0 to 1");
    expect_error(ANN, "t.csv?sample=nan", EINVAL, "sample");
    expect_error(ANN, "t.csv?every=0", EINVAL, "every");
    expect_error(ANN, "t.csv?seed=1", EINVAL, "needs sample");
}

Test(analytics, what_jsonl_gives_never_changes)
{
    fixture_put("t.csv", "id,\"a \"\"b\"\"\"\n007,\"\\\t\n\x01\xC3\xA9/\"\n2,\n");
    expect_view(ANN, "t.csv@let=n=id*0.50.jsonl",
                "{\"id\":\"007\",\"a \\\"b\\\"\":\"\\\\\\t\\n\\u0001\xC3\xA9/\",\"n\":3.50}\n"
                "{\"id\":\"2\",\"a \\\"b\\\"\":null,\"n\":1.00}\n");
    expect_view(ANN, "t.csv?format=jsonl&cols=id,id&limit=1",
                "{\"id\":\"007\",\"id_2\":\"007\"}\n");
}

Test(analytics, excel_runs_no_formula)
{
    fixture_put("t.csv", "=h\n=1+1\n-2.5\n-2+3\n\" @x,y\"\n+1e3\n\"\"\n\xEF\xBC\x9D"
                         "A1\n");
    expect_view(ANN, "t.csv?format=excel",
                "\xEF\xBB\xBF'=h\r\n'=1+1\r\n-2.5\r\n'-2+3\r\n\"' @x,y\"\r\n+1e3\r\n\"\"\r\n"
                "'\xEF\xBC\x9D"
                "A1\r\n");
    expect_view(ANN, "t.csv?format=excel&let=\"+x\"='=y'&cols=2&limit=1",
                "\xEF\xBB\xBF'+x\r\n'=y\r\n");
}

Test(analytics, let_adds_or_replaces_and_fails_only_where_it_shows)
{
    fixture_put("t.csv", "id,n\n1,2\n2,many\n");
    expect_view(ANN, "t.csv?let=N=n*2&let=m=n+1&where=id=1", "id,n,m\n1,4,5\n");
    expect_view(ANN, "t.csv?let=m=n+1&cols=id", "id\n1\n2\n");
    expect_view(ANN, "t.csv?let=m=n+1&bad=null", "id,n,m\n1,2,3\n2,many,\n");
    expect_error(ANN, "t.csv?let=m=n+1", EINVAL, "many");
    expect_error(ANN, "t.csv?let=n+1", EINVAL, "NAME=");
    expect_error(ANN, "t.csv?let=\"n@label\"='a'", EINVAL, "labels");
}

Test(analytics, having_may_call_aggregates)
{
    fixture_put("t.csv", "k,n\na,1\nb,5\na,2\n");
    expect_view(ANN, "t.csv?group=k&having=count()>1", "k\na\n");
    expect_view(ANN, "t.csv?group=k&agg=sum(n)&having=sum(n)>4 and k!='max(n)'", "k,sum(n)\nb,5\n");
    expect_error(ANN, "t.csv?having=n>1", EINVAL, "needs group");
}

Test(analytics, a_join_looks_beside_its_table_first)
{
    fixture_put("sub/t.csv", "k,name\n1,x\n,y\n3,z\n");
    fixture_put("sub/u.csv", "id,name\n1,near\n,none\n,none\n");
    fixture_put("u.csv", "id,name\n1,far\n");
    fixture_put("top.csv", "k,v\n3,top\n");
    fixture_put("twice.csv", "k,v\n9,a\n9,b\n");
    expect_view(ANN, "sub/t.csv?join=u.csv(k=id)&join=top.csv(k)",
                "k,name,name_2,v\n1,x,near,\n,y,,\n3,z,,top\n");
    expect_error(ANN, "sub/t.csv?join=twice.csv(k)&limit=1", EINVAL, "'9' comes twice");
    expect_error(ANN, "sub/t.csv?join=u.csv(k)", EINVAL, "no column 'k'");
    expect_error(ANN, "sub/t.csv?join=u.csv", EINVAL, "NAME(key)");
    expect_error(ANN, "sub/t.csv?join=none.csv(k)", ENOENT, "none.csv");
}

Test(analytics, a_join_spills_what_outgrows_memory)
{
    fixture.options.memory = 16 << 20;
    put_numbers("big.csv", 40000, "");
    put_numbers("wide.csv", 40000,
                "................................................................");
    expect_view(ANN, "big.csv?join=wide.csv(n)&let=end=right(text_2,6)&cols=n,end&every=20000",
                "n,end\n19999,.19999\n39999,.39999\n");
}

Test(analytics, labels_cover_tables_columns_rules_and_views)
{
    fixture_put("t.csv", "id,pay,ssn\n1,5,x\n2,50,y\n");
    fixture_policy(USERS "tables: {t.csv: {label: a, public: '*', columns: {ssn: {label: b}},"
                         " rules: [{where: 'pay > 9', label: a|b, columns: [pay]}]}}\n"
                         "views: {v.csv: {from: 't.csv?cols=id', label: b}}\n");
    expect_view(ANN, "t.csv?cols=pay,ssn&labels",
                "@label,pay,pay@label,ssn,ssn@label\na,5,,x,b\na,50,a|b,y,b\n");
    expect_view(BEN, "t.csv?cols=ssn&labels", "@label,ssn,ssn@label\na,,\na,,\n");
    expect_view(ANN, "v.csv?labels&limit=1", "@label,id,id@label\na&b,1,\n");
    expect_view(BEN, "t.csv?where=id>5&agg=n=count()&labels", "@label,n,n@label\na,0,\n");
}

Test(analytics, a_view_of_a_hidden_table_is_like_none)
{
    fixture_put("secret.csv", "id\n1\n");
    fixture_policy(USERS "tables: {secret.csv: {label: b}}\nviews: {v.csv: {from: secret.csv}}\n");
    expect_view(ANN, "v.csv", "id\n1\n");
    const char *queries[] = {"", "?nonsense", "?auths=b", "?limit=x", "?join=x"};
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
        struct answer hidden = fixture_read(BEN, fixture_text("v.csv%s", queries[i]));
        cr_assert_eq(hidden.code, ENOENT, "%s", queries[i]);
        cr_assert_str_eq(hidden.message,
                         fixture_read(BEN, fixture_text("w.csv%s", queries[i])).message);
    }
    expect_error(ANN, "v.csv?auths=a", ENOENT, "no such table");
}

Test(analytics, named_views_compose_and_pass_filters_down)
{
    put_numbers("logs/t.csv", 200000, "");
    fixture_policy(
        OPEN "views:\n  out/few.jsonl: {from: 'all.csv?where=n/2<1'}\n"
             "  all.csv: {from: 'logs?cols=n'}\n  odd.csv: {from: 'all.csv?every=2&header=0'}\n");
    expect_view(ANN, "out/few.jsonl", "{\"n\":\"0\"}\n{\"n\":\"1\"}\n");
    cr_assert_eq(expect_view(ANN, "all.csv?where=n=199999", "n\n199999\n").blocks_read, 1);
    expect_view(ANN, "odd.csv?part=2of4&limit=1", "50001\n");
    expect_view(ANN, "odd.csv?header=1&limit=1", "n\n1\n");
}

Test(analytics, views_are_checked_when_the_policy_loads)
{
    expect_refused_policy("  x.csv: {from: y.csv}\n  y.csv: {from: 't.csv?join=x.csv(k)'}\n",
                          "x.csv -> y.csv -> x.csv");
    expect_refused_policy("  x.csv: {from: 't.csv?were=1'}\n", ":3: view 'x.csv': unknown key");
    expect_refused_policy("  x.csv: {from: 't.csv?where=a<'}\n", "where");
    expect_refused_policy("  x.csv: {label: a}\n", "'from' or 'process'");
    expect_refused_policy("  ../x.csv: {from: t.csv}\n", "cannot name a view");
    expect_refused_policy(
        "  x.csv:\n    process: |\n      on \"t.csv\" {\n        emit a = 1 +* 2\n      }\n",
        ":6: view 'x.csv': line 2");
}

Test(analytics, a_row_of_only_labelled_cells_counts_under_their_labels)
{
    fixture_put("t.csv", "x,x@label,y,y@label\n1,a,2,b\n3,a,4,\n,,5,b\n");
    fixture_policy(OPEN);
    expect_view(ANN, "t.csv?let=one=1&cols=one&labels",
                "@label,one,one@label\na|b,1,\n,1,\nb,1,\n");
}

Test(analytics, a_table_joined_twice_gets_new_names)
{
    fixture_put("t.csv", "k\n1\n");
    fixture_put("u.csv", "k,v\n1,2\n");
    expect_view(ANN, "t.csv?join=u.csv(k)&join=u.csv(k)", "k,v,v_2\n1,2,2\n");
}

Test(analytics, an_empty_log_is_like_one_of_hidden_lines)
{
    fixture_put("a.log", "");
    fixture_put("b.log", "secret\n");
    fixture_policy(USERS
                   "tables: {'*': {public: '*', rules: [{where: \"line ~ 's'\", label: b}]}}\n");
    expect_view(BEN, "a.log", "");
    expect_view(BEN, "a.log?agg=count()",
                expect_view(BEN, "b.log?agg=count()", "count()\n0\n").bytes);
}

Test(analytics, a_view_covers_a_table_of_its_name_in_folders_too)
{
    fixture_put("d/t.csv", "k\n1\n");
    fixture_put("d/u.csv", "k\n2\n");
    fixture_policy(
        OPEN
        "views: {d/u.csv: {from: d/t.csv, label: b}, c.csv: {from: 'd/t.csv?join=c.csv(k)'}}\n");
    expect_view(BEN, "d?cols=k", "k\n1\n");
    expect_view(ANN, "d/u.csv?join=u.csv(k)", "k\n1\n");
    expect_error(ANN, "c.csv", EINVAL, "cycle");
    expect_error(ANN, "d/t.csv?join=t.csv?version=1(k)", EINVAL, "whole view");
}

Test(analytics, the_parts_of_a_named_view_share_one_count)
{
    put_numbers("t.csv", 300000, "");
    fixture_policy(OPEN "views: {v.csv: {from: 't.csv?where=mod(n,3)=0&cols=n'}}\n");
    uint64_t scan = fixture_read(ANN, "v.csv").blocks_read, parts = 0;
    for (int part = 1; part <= 5; part++) {
        struct answer answer =
            fixture_read(ANN, fixture_text("v.csv?part=%dof5&agg=count(),min(n)&header=0", part));
        expect_bytes(answer.bytes, fixture_text("20000,%d\n", 60000 * (part - 1)), "a part");
        parts += answer.blocks_read;
    }
    cr_assert_lt(parts, 3 * scan);
    fixture_append("t.csv", "300000,x\n");
    expect_view(ANN, "v.csv?part=5of5&agg=count()&header=0", "20001\n");
}
