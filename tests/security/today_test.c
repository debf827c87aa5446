/* Nothing that was worked out with today() outlasts midnight. */
#include "base/clock.h"
#include "base/moment.h"
#include "tests/fault/faults.h"
#include "tests/support/fixture.h"

enum { ANN = 4001 };

static const char *in_days(int days)
{
    char text[MOMENT_TEXT_SIZE];
    moment_format((struct moment){.seconds = (int64_t)(clock_today() + days) * DAY_SECONDS}, true,
                  text);
    return fixture_text("%s", text);
}

static void setup(void)
{
    fixture_setup();
    fixture_put("d/t.csv", fixture_text("id,ends\n1,%s\n2,%s\n", in_days(0), in_days(1)));
    fixture_put("k.csv", "id\n1\n2\n");
}

TestSuite(today, .init = setup, .fini = fixture_teardown);

static void expect_change(const char *view, const char *before, const char *after)
{
    struct view_identity old = expect_view(ANN, view, before).identity;
    faults_pass_midnight();
    struct view_identity new = expect_view(ANN, view, after).identity;
    cr_expect(!digest_equal(&old.key, &new.key));
    cr_expect_str_neq(old.version.string, new.version.string);
    cr_expect_gt(new.modified, old.modified);
}

#define RULE                                                                                       \
    "tables: {k.csv: {}, 'd/*': {public: '*', rules: [{where: 'ends < today()', label: old}]}}"

Test(today, in_a_name)
{
    expect_change("d/t.csv?where=ends>=TODAY%20%28)&cols=id", "id\n1\n2\n", "id\n2\n");
}

Test(today, in_a_joined_view)
{
    fixture_policy(
        "tables: {'*': {}}\nviews: {v.csv: {from: 'd/t.csv?let=n=date_diff(today(),ends,''d'')'}}");
    expect_change("k.csv?join=v.csv(id)&agg=sum(n)", "sum(n)\n1\n", "sum(n)\n-1\n");
}

Test(today, in_a_process)
{
    fixture_policy("tables: {'*': {}}\nviews: {p.csv: {process: 'on \"d/t.csv\" { if ends = "
                   "today() { emit id } }'}}");
    expect_change("p.csv", "id\n1\n", "id\n2\n");
}

Test(today, in_a_rule_whose_labels_are_indexed)
{
    fixture_policy(RULE);
    fixture_index("d/t.csv");
    expect_change("d/t.csv?cols=id", "id\n1\n2\n", "id\n2\n");
    fixture_stop();
    expect_change("d?agg=count()", "count()\n1\n", "count()\n0\n");
}

Test(today, in_a_mask)
{
    fixture_policy(
        "tables: {d/t.csv: {public: [id], columns: {ends: {label: hr, mask: 'ends > today()'}}}}");
    expect_change("d/t.csv", "id,ends\n1,false\n2,true\n", "id,ends\n1,false\n2,false\n");
}

Test(today, ends_a_follow_and_leaves_other_views_alone)
{
    fixture_policy(RULE);
    struct following *ruled = fixture_follow(ANN, "d?cols=id&follow");
    struct following *asked = fixture_follow(ANN, "k.csv?where=today()>2020-01-01&follow");
    struct following *plain = fixture_follow(ANN, "k.csv?follow");
    expect_more(ruled, "id\n1\n2\n");
    expect_more(asked, "id\n1\n2\n");
    expect_more(plain, "id\n1\n2\n");
    struct view_identity old = fixture_read(ANN, "k.csv").identity;
    faults_pass_midnight();
    cr_expect_str_eq(fixture_read(ANN, "k.csv").identity.version.string, old.version.string);
    fixture_append("d/t.csv", fixture_text("3,%s\n", in_days(-1)));
    fixture_append("k.csv", "3\n");
    expect_last(ruled, "", ESTALE, "midnight");
    expect_last(asked, "", ESTALE, "midnight");
    expect_more(plain, "3\n");
}
