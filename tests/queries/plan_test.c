/* A query has one reading, and one plan. */
#include "base/util.h"
#include "query/plan.h"
#include "tests/support/fixture.h"

enum { ANN = 4001 };
#define OPEN "tables: {'*': {}}\n"
#define IRIS "k,Sepal.Length\na,5.1\nb,4.9\nb,6.2\n"

TestSuite(plan, .init = fixture_setup, .fini = fixture_teardown);

Test(plan, a_name_is_the_same_word_in_every_key)
{
    fixture_put("t.csv", IRIS);
    expect_view(ANN, "t.csv?group=Sepal.Length=round(Sepal.Length)", "Sepal.Length\n5\n6\n");
    expect_view(ANN, "t.csv?let=Sepal.Length = round(Sepal.Length)&limit=1",
                "k,Sepal.Length\na,5\n");
    expect_view(ANN, "t.csv?agg=max.len=max(Sepal.Length)&having=max.len>6&sort=-max.len",
                "max.len\n6.2\n");
    expect_view(ANN, "t.csv?agg=∑k=count(),2024=count(),\"a\"\"=b\"=count()",
                "∑k,2024,\"a\"\"=b\"\n3,3,3\n");
}

Test(plan, only_a_lone_equals_sign_gives_a_name)
{
    fixture_put("t.csv", IRIS);
    expect_view(ANN, "t.csv?group=k=='a'&header=0", "true\nfalse\n");
    expect_view(ANN, "t.csv?group=k!='a'&header=0", "false\ntrue\n");
    expect_view(ANN, "t.csv?group=\"k\"='a'", "k\na\n");
    expect_view(ANN, "t.csv?group=is=k='a'", "is\ntrue\nfalse\n");
}

Test(plan, a_bare_heading_may_hold_anything)
{
    fixture_put("t (1).csv", "id,age 65+,2024-13-45,it's,size (cm)\n1,2,3,4,5\n");
    fixture_put("u.csv", "n\n5\n");
    expect_view(ANN, "t (1).csv?group=2024-13-45,it%27s&agg=sum(age 65+),max(size (cm))",
                "2024-13-45,it's,sum(age 65+),max(size (cm))\n3,4,2,5\n");
    expect_view(ANN, "u.csv?join=t (1).csv(n=size (cm))&cols=age 65+", "age 65+\n2\n");
}

Test(plan, having_speaks_of_aggregates_as_they_are_written)
{
    fixture_put("t.csv", IRIS);
    expect_view(ANN, "t.csv?group=k&having=COUNT ( )>1 and max(\"Sepal.Length\")>count(*)",
                "k\nb\n");
    const char *steps = fixture_read(ANN, "t.csv?group=k&having=count()>0&explain").bytes;
    cr_expect(strstr(steps, "group by k, and compute count() for each group\n"
                            "keep the rows where count()>0\n"),
              "%s", steps);
    const char *const faults[][2] = {{"max(k)>1", "in column 'max(k)'"},
                                     {"count() count()", "having: found 'count'"},
                                     {"sum(kk)>1", "having: no column 'kk'"},
                                     {"sum(k>1", "having: 'sum(k>1' is not one aggregate"},
                                     {"sum()>1", "having: sum takes one"},
                                     {"count()>0 and \"count() #1\">0", "no column"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        expect_error(ANN, fixture_text("t.csv?group=k&having=%s", faults[i][0]), EINVAL,
                     faults[i][1]);
}

static int load(const char *section)
{
    fixture_put("cridfs.yaml", fixture_text(OPEN "%s\n", section));
    struct engine *engine;
    struct error err;
    int rc = engine_open(&fixture.options, &engine, &err);
    if (!rc)
        engine_close(engine);
    return rc;
}

Test(plan, a_policy_with_a_wrong_expression_does_not_load)
{
    const char *const wrong[] = {"group=k&having=n>>>1",
                                 "group=k&having=count()+1",
                                 "group=k&having=summ(x)>1",
                                 "group=k&having=sum(x,y)>1",
                                 "group=g=round(",
                                 "agg=summ(x)",
                                 "agg=x",
                                 "agg=sum()",
                                 "let=x+1",
                                 "let=y=x+",
                                 "where=x<"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        const char *keys = wrong[i];
        cr_expect_eq(load(fixture_text("views: {v.csv: {from: 't.csv?%s'}}", keys)), EINVAL, "%s",
                     keys);
        cr_expect_eq(
            load(fixture_text("views: {v.csv: {process: 'on \"t.csv?%s\" { emit k }'}}", keys)),
            EINVAL, "%s", keys);
    }
    cr_expect_eq(load("views: {v.csv: {process: 'on \"t.csv?group=k\" { emit k }'}}"), 0);
    cr_expect_eq(load("views: {v.csv: {from: 't.csv?group=a b&having=sum(age 65+)>1'}}"), 0);
}

Test(plan, an_empty_file_is_an_empty_view_whatever_is_asked)
{
    fixture_put("t.csv", "");
    expect_view(ANN, "t.csv?let=x&agg=summ(x)", "");
}

Test(plan, names_views_and_processes_bind_to_one_tree)
{
    fixture_put("t.csv", IRIS);
    fixture_policy(OPEN "views:\n"
                        "  r.csv: {from: 't.csv?where=k>1', auths: [], label: ''}\n"
                        "  p.csv: {process: 'on \"r.csv?limit=1\" { emit k }'}\n");
    struct reader *reader;
    struct view *view;
    struct error err;
    cr_assert_eq(site_reader(fixture_engine()->site, ANN, &reader, &err), 0);
    cr_assert_eq(view_find(fixture_engine(), reader, "", "t.csv?join=p.csv(k)", &view, &err), 0);
    const enum plan_kind path[] = {PLAN_WRITE,   PLAN_JOIN, PLAN_PROCESS, PLAN_SLICE,
                                   PLAN_BARRIER, PLAN_VIEW, PLAN_WHERE,   PLAN_SCAN};
    const struct plan_node *node = view_request(view)->plan;
    for (size_t i = 0; i < COUNT_OF(path); i++) {
        cr_assert_eq(node->kind, path[i], "node %zu", i);
        node = node->branch_count ? node->branches[0] : node->input;
    }
    cr_expect_null(node);
    view_release(view);
    reader_release(reader);
}

static const char *compute(struct view *view)
{
    struct job job;
    struct result *result;
    struct error err;
    engine_job(fixture_engine(), ANN, &job);
    job_enter(&job);
    int rc = view_compute(view, &job, &result, &err);
    job_leave(&job);
    cr_assert_eq(rc, 0, "%s", err.message);
    const char *bytes = fixture_read_range(result, 0, result_size(result)).bytes;
    result_release(result);
    return bytes;
}

Test(plan, a_name_is_resolved_again_only_once_a_source_has_changed)
{
    fixture_put("d/a.csv", "n\n1\n");
    struct reader *reader;
    struct view *view;
    struct error err;
    cr_assert_eq(site_reader(fixture_engine()->site, ANN, &reader, &err), 0);
    cr_assert_eq(view_find(fixture_engine(), reader, "", "d?cols=n", &view, &err), 0);
    fixture_put("d/b.csv", "n\n2\n");
    expect_bytes(compute(view), "n\n1\n", "as it was found");
    fixture_append("d/a.csv", "3\n");
    expect_bytes(compute(view), "n\n1\n3\n2\n", "after a change");
    cr_assert_eq(remove("d/a.csv"), 0);
    expect_bytes(compute(view), "n\n2\n", "after a removal");
    view_release(view);
    reader_release(reader);
}
