/* Lists, aggregates and processes that are long enough to be searched by an index. */
#include "tests/support/fixture.h"

TestSuite(long_queries, .init = fixture_setup, .fini = fixture_teardown, .timeout = 120);

enum { ANN = 4001, MANY = 300 };

/* The form takes its number, from 1, up to three times. */
static const char *repeated(const char *form)
{
    const char *text = "";
    for (int i = 1; i <= MANY; i++)
        text = fixture_text("%s%s", text, fixture_text(form, i, i, i));
    return text;
}

Test(long_queries, a_long_list_filters_and_hides)
{
    fixture_put("t.csv", "n,s\n7,w7\n301,W300\n007.0,w301\nNA,x\n");
    fixture_policy(
        fixture_text("tables: {t.csv: {}}\nviews: {v.csv: {from: \"t.csv?where=n in (%s0)\"}}",
                     repeated("%d,")));
    expect_view(ANN, "v.csv?cols=s", "s\nw7\nw301\n");
    fixture_policy(fixture_text("tables: {t.csv: {rules: [{where: \"s in (%s'y')\", label: a}]}}",
                                repeated("'w%d',")));
    expect_view(ANN, "t.csv?cols=s", "s\nw301\nx\n");
}

Test(long_queries, each_formula_finds_its_own_aggregate)
{
    fixture_put("t.csv", "n\n1\n2\n");
    fixture_policy(
        fixture_text("tables: {t.csv: {}}\n"
                     "views: {v.csv: {from: \"t.csv?agg=%sa=length(max(concat('a)',n)))\"}}",
                     repeated("s%d=1+sum((n)*%d),")));
    expect_view(ANN, "v.csv?cols=s1,s30,s300,a", "s1,s30,s300,a\n4,91,901,3\n");
}

Test(long_queries, many_variables_keep_apart)
{
    fixture_put("t.csv", "n\n1\n2\n");
    fixture_policy(fixture_text("tables: {t.csv: {}}\nviews:\n  v.csv:\n    process: |\n      %s\n"
                                "      on \"t.csv\" { %s for v7 in split('x', ',') { inner = V7 }; "
                                "emit inner, V7, s = S300, m = m9[n+9] }\n",
                                repeated("state s%d = %d; state m%d = {}; "),
                                repeated("v%d = n; m%d[n+%d] = n; ")));
    expect_view(ANN, "v.csv", "inner,V7,s,m\nx,1,300,1\nx,2,300,2\n");
}
