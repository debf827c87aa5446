/* Rules where a cell gives no clear answer: an empty one, and a last line with no line end. */
#include <stdio.h>

#include "tests/support/fixture.h"

enum { NURSE = 4001, CLERK = 4002 };

TestSuite(rules, .init = fixture_setup, .fini = fixture_teardown);

static void put_ruled(const char *where, const char *more, const char *table)
{
    fixture_put("t.csv", table);
    fixture_policy(fixture_text("users: {4001: [medical]}\n"
                                "tables: {t.csv: {rules: [{where: \"%s\", label: medical}], %s}}",
                                where, more));
}

Test(rules, an_empty_or_missing_cell_hides_its_row)
{
    static const char TABLE[] = "id,age\n1,30\n2,9\n3,\n4,NA\n5,?\n";
    put_ruled("age < 18", "read: {missing: ['?']}", TABLE);
    expect_view(CLERK, "t.csv?cols=id", "id\n1\n");
    expect_view(NURSE, "t.csv?where=id=3&labels&cols=id", "@label,id,id@label\nmedical,3,\n");
    put_ruled("age is not null and age < 18", "read: {missing: ['?']}", TABLE);
    expect_view(CLERK, "t.csv?cols=id", "id\n1\n3\n5\n");
}

Test(rules, a_last_line_goes_to_those_who_satisfy_the_rule)
{
    put_ruled("age < 18", "", "id,age\n1,30\n2,45");
    cr_expect(strstr(expect_view(CLERK, "t.csv", "id,age\n1,30\n").notes, "line end"));
    cr_expect_str_empty(expect_view(NURSE, "t.csv", "id,age\n1,30\n2,45\n").notes);
    expect_view(NURSE, "t.csv?where=age>40&labels&cols=id", "@label,id,id@label\nmedical,2,\n");
    expect_view(NURSE, "t.csv?part=2of2", "id,age\n2,45\n");
    expect_view(CLERK, "t.csv?part=2of2", "id,age\n1,30\n");
    fixture_append("t.csv", "\n");
    cr_expect_str_empty(expect_view(CLERK, "t.csv", "id,age\n1,30\n2,45\n").notes);
}

Test(rules, only_the_last_field_of_a_last_line_is_unreadable)
{
    put_ruled("id = 1 and age is null", "", "id,age\n2,45");
    expect_view(CLERK, "t.csv", "id,age\n2,45\n");
    fixture_put("t.csv", "id,age\n1,45");
    expect_view(CLERK, "t.csv", "id,age\n");
    put_ruled("id = 1", "", "id,age\n2,45");
    cr_expect_str_empty(expect_view(CLERK, "t.csv", "id,age\n2,45\n").notes);
}

Test(rules, a_last_line_that_is_short_or_masked_is_for_nobody)
{
    put_ruled("age < 18", "", "id,age\n1,30\n2");
    cr_expect(strstr(expect_view(NURSE, "t.csv", "id,age\n1,30\n").notes, "withheld"));
    put_ruled("age < 18", "public: [id], columns: {age: {label: medical, mask: 'right(age, 1)'}}",
              "id,age\n1,30\n2,45");
    cr_expect(strstr(expect_view(NURSE, "t.csv", "id,age\n1,30\n").notes, "withheld"));
}

Test(rules, a_follower_waits_for_the_last_line_until_its_file_is_rotated)
{
    put_ruled("age < 18", "", "id,age\n1,30\n2,4");
    struct following *clerk = fixture_follow(CLERK, "t.csv?follow");
    struct following *nurse = fixture_follow(NURSE, "t.csv?follow");
    expect_more(clerk, "id,age\n1,30\n");
    expect_more(nurse, "id,age\n1,30\n");
    fixture_append("t.csv", "5\n3,50");
    expect_more(clerk, "2,45\n");
    expect_more(nurse, "2,45\n");
    cr_assert_eq(rename("t.csv", "t.old"), 0);
    fixture_put("t.csv", "id,age\n");
    cr_expect(strstr(expect_more(clerk, "").notes, "line end"));
    cr_expect_str_empty(expect_more(nurse, "3,50\n").notes);
}
