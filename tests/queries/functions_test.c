/* What the cases in cases/functions.txt cannot say: limits, rules, and many rows. */
#include "tests/support/fixture.h"

TestSuite(functions, .init = fixture_setup, .fini = fixture_teardown);

enum { ANN = 4001 };

Test(functions, limits_hold_even_under_bad_null)
{
    fixture_put("t.csv", fixture_text("n,s\n2,%05000d!\n", 0));
    expect_error(ANN, "t.csv?let=x=pow(n,200)&bad=null", E2BIG, "38 digits");
    expect_error(ANN, "t.csv?let=x=regex_replace(s,'.',s)&bad=null", E2BIG, "16 MiB");
    expect_error(ANN, "t.csv?let=x=extract(s,'^(0+)+$')&bad=null", E2BIG, "match limit");
}

Test(functions, a_rule_ignores_case_in_patterns_and_guesses_no_century)
{
    fixture_put("t.csv", "id,code\n1,hiv-1\n2,HIV-2\n3,flu-3\n");
    fixture_put("u.csv", "id,born\n1,010130\n");
    fixture_policy(
        "tables:\n"
        "  t.csv: {rules: [{where: \"extract(code,'^hiv') is not null\", label: a}]}\n"
        "  u.csv: {rules: [{where: \"parse_time(born,'%d%m%y') < 2000-01-01\", label: a}]}");
    expect_view(ANN, "t.csv?cols=id", "id\n3\n");
    expect_view(ANN, "u.csv?cols=id", "id\n");
}

/* coalesce() has no vector, so it takes the quotient row by row. */
Test(functions, a_vector_of_quotients_agrees_with_the_rows)
{
    fixture_put("t.csv", "a,b\n");
    for (int i = 0; i < 300; i++)
        fixture_append("t.csv",
                       i % 17 ? fixture_text("%d.%d,%d\n", i - 99, i, i % 9 - 4) : "NA,1\n");
    for (int round = 0; round < 2; round++) {
        expect_view(ANN, "t.csv?let=x=div(a,b)",
                    fixture_read(ANN, "t.csv?let=x=coalesce(div(a,b))").bytes);
        expect_view(ANN, "t.csv?where=div(a,b)>7",
                    fixture_read(ANN, "t.csv?where=coalesce(div(a,b))>7").bytes);
        fixture_append("t.csv", "1,70000000\n"); /* which has too many places for a vector */
    }
}
