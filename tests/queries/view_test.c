/* Views by example: each key, each fault, and the ways in which labels fail closed. */
#include "base/limits.h"
#include "tests/support/fixture.h"

enum { NOBODY = 4000, SALES = 4001, HR = 4002 };

#define USERS "users: {4001: [sales], 4002: [sales, hr]}\n"
#define PEOPLE "id,name,age\n1,Ada,36\n2,\"Bo, Jr\",41\n3,Cy,\n4,Di,29\n"

static void setup(void)
{
    fixture_setup();
    fixture_put("p.csv", PEOPLE);
}

TestSuite(view, .init = setup, .fini = fixture_teardown);

static void put_guarded(const char *settings, const char *content)
{
    fixture_policy(fixture_text(USERS "tables: {t.csv: {%s}}\n", settings));
    fixture_put("t.csv", content);
}

static const char *repeated(const char *text, size_t times)
{
    size_t len = strlen(text);
    char *all = arena_zeroed(&fixture.arena, len * times + 1);
    for (size_t at = 0; at < len * times; at++)
        all[at] = text[at % len];
    return all;
}

Test(view, cells_are_quoted_only_where_they_must_be)
{
    expect_view(NOBODY, "p.csv", PEOPLE);
    fixture_put("in/t.csv", "a,b\r\n\"x\",5\" nail\r\n\"l\nm\",z");
    expect_view(NOBODY, "in/t.csv", "a,b\nx,\"5\"\" nail\"\n\"l\nm\",z\n");
}

Test(view, an_empty_file_is_an_empty_view)
{
    fixture_put("t.csv", "");
    expect_view(NOBODY, "t.csv", "");
    fixture_put("t.csv", "a,b");
    expect_view(NOBODY, "t.csv?where=a>1", "a,b\n");
}

Test(view, cols)
{
    expect_view(NOBODY, "p.csv?cols=3,1&limit=1", "age,id\n36,1\n");
    expect_view(NOBODY, "p.csv?cols=AGE,1-2&limit=1", "age,id,name\n36,1,Ada\n");
    expect_view(NOBODY, "p.csv?cols=!name&limit=1", "id,age\n1,36\n");
    expect_view(NOBODY, "p.csv?cols=1-3,!2&limit=1", "id,age\n1,36\n");
    expect_view(NOBODY, "p.csv?cols=age", "age\n36\n41\n\"\"\n29\n");
    expect_view(NOBODY, "p.csv?cols=name&where=age<40", "name\nAda\nDi\n");
    expect_error(NOBODY, "p.csv?cols=0", EINVAL, "0");
    expect_error(NOBODY, "p.csv?cols=4", EINVAL, "4");
    expect_error(NOBODY, "p.csv?cols=3-2", EINVAL, "3-2");
    expect_error(NOBODY, "p.csv?cols=nmae", EINVAL, "did you mean");
    expect_error(NOBODY, "p.csv?cols=!1-3", EINVAL, "no column");
}

Test(view, both_spellings)
{
    expect_view(NOBODY, "p.csv@cols=1%2C3@where=age<30.csv", "id,age\n4,29\n");
    expect_view(NOBODY, "p.csv@where=id=2@header=0.tsv", "2\tBo, Jr\t41\n");
    fixture_put("p.csv@limit=1.csv", "mine\n");
    expect_view(NOBODY, "p.csv@limit=1.csv", "mine\n");
    expect_error(NOBODY, "p.csv?limit=1.crc", ENOENT, "");
    expect_error(NOBODY, "p.csv?limt=1", EINVAL, "limit");
}

Test(view, slices)
{
    expect_view(NOBODY, "p.csv?cols=1&limit=2&offset=1", "id\n2\n3\n");
    expect_view(NOBODY, "p.csv?cols=1&offset=1&where=age<40", "id\n4\n");
    expect_view(NOBODY, "p.csv?cols=1&limit=0", "id\n");
    expect_view(NOBODY, "p.csv?cols=1&offset=9", "id\n");
    expect_view(NOBODY, "p.csv?cols=1&offset=3&limit=18446744073709551614", "id\n4\n");
}

Test(view, parts_are_runs_of_visible_rows)
{
    put_guarded("", "n,@label\n1,hr\n2,hr\n3,hr\n4,\n5,\n6,\n7,hr\n8,\n");
    expect_view(SALES, "t.csv?part=1of2", "n\n4\n5\n");
    expect_view(SALES, "t.csv?part=2of2", "n\n6\n8\n");
    expect_view(HR, "t.csv?part=1of2&where=n>2", "n\n3\n4\n");
    const char *all = "";
    for (int part = 1; part <= 7; part++) {
        const char *path = fixture_text("t.csv?header=0&part=%dof7", part);
        all = fixture_text("%s%s", all, fixture_read(SALES, path).bytes);
    }
    expect_bytes(all, "4\n5\n6\n8\n", "seven parts");
}

Test(view, a_version_covers_the_source_the_policy_and_the_reader)
{
    put_guarded("", "n\n1\n");
    struct digest_hex version = fixture_read(SALES, "t.csv?limit=0").identity.version;
    const char *pinned = fixture_text("t.csv?version=%s", version.string);
    fixture_stop();
    expect_view(SALES, pinned, "n\n1\n");
    expect_error(HR, pinned, ESTALE, "version");
    fixture_reload(USERS "tables: {t.csv: {label: sales}}\n");
    expect_error(SALES, pinned, ESTALE, "version");
    fixture_reload(USERS "tables: {t.csv: {}}\n");
    expect_view(SALES, pinned, "n\n1\n");
    fixture_append("t.csv", "2\n");
    expect_error(SALES, pinned, ESTALE, "version");
}

Test(view, readers_who_see_differently_share_no_key)
{
    put_guarded("", "n,@label\n1,hr\n");
    struct answer sales = fixture_read(SALES, "t.csv"), hr = fixture_read(HR, "t.csv");
    cr_assert_not(digest_equal(&sales.identity.key, &hr.identity.key));
}

Test(view, auths_only_narrow)
{
    put_guarded("label: sales", "n,@label\n1,hr\n2,\n");
    expect_view(HR, "t.csv", "n\n1\n2\n");
    expect_view(HR, "t.csv?auths=sales", "n\n2\n");
    expect_error(HR, "t.csv?auths=hr", ENOENT, "");
    expect_error(SALES, "t.csv?auths=sales,hr", EACCES, "hr");
}

Test(view, a_hidden_table_is_like_none)
{
    put_guarded("label: hr", "n\n\"unclosed\n");
    const char *message = expect_error(SALES, "none.csv", ENOENT, "").message;
    expect_error(SALES, "t.csv", ENOENT, message);
    expect_error(SALES, "t.csv?nonsense", ENOENT, message);
    expect_error(0, "t.csv", ENOENT, message);
    expect_error(HR, "p.csv", ENOENT, message);
}

Test(view, hiding_comes_first)
{
    put_guarded("public: '*', columns: {ssn: {label: hr, hide_name: true}, pay: {label: hr}}",
                "ssn,id,pay\n11,1,high\n22,2,5\n33,,6\n");
    expect_view(SALES, "t.csv", "id,pay\n1,\n2,\n");
    expect_view(SALES, "t.csv?cols=1&where=pay is null", "id\n1\n2\n");
    expect_view(SALES, "t.csv?where=pay>0", "id,pay\n");
    expect_error(SALES, "t.csv?where=ssn>0", EINVAL, "ssn");
    expect_error(HR, "t.csv?where=pay>0", EINVAL, "high");
}

Test(view, a_cell_that_cannot_be_read)
{
    fixture_put("t.csv", "id,n\n1,5\n2,five\n3,NA\n4,7\n");
    expect_error(NOBODY, "t.csv?where=n>1", EINVAL, "five");
    expect_view(NOBODY, "t.csv?where=n>1&bad=null", "id,n\n1,5\n4,7\n");
    expect_view(NOBODY, "t.csv?where=n>1&where=id!=2", "id,n\n1,5\n4,7\n");
    expect_view(NOBODY, "t.csv?where=n>1&limit=1", "id,n\n1,5\n");
    expect_bytes(fixture_stream(NOBODY, "t.csv?where=n>1").bytes, "id,n\n1,5\n",
                 "before the error");
}

Test(view, explain_gives_no_row)
{
    struct answer plan = fixture_read(NOBODY, "p.csv?where=age<40&explain");
    cr_assert(strstr(plan.bytes, "age<40") && !strstr(plan.bytes, "Ada"), "%s", plan.bytes);
}

Test(view, a_malformed_table_fails_even_under_a_limit)
{
    const char *rows = repeated("1,2\n", 200000);
    fixture_put("t.csv", fixture_text("a,b\n%s1,2,3\n", rows));
    expect_error(NOBODY, "t.csv?limit=1", EIO, "line 200002");
    fixture_put("t.csv", fixture_text("a,b\n%s1,\"2\n", rows));
    expect_error(NOBODY, "t.csv?limit=1", EIO, "quote");
}

Test(view, short_rows_are_padded_only_without_labels)
{
    put_guarded("", "a,b\n1\n2,3\n");
    expect_view(HR, "t.csv", "a,b\n1,\n2,3\n");
    put_guarded("public: '*', columns: {b: {label: hr}}", "a,b\n1\n2,3\n");
    expect_error(HR, "t.csv", EIO, "fields");
    put_guarded("public: '*', columns: {b: {label: hr}}, read: {malformed: skip}",
                "a,b\n1\n2,3\n4,5,6\n");
    cr_assert_str_not_empty(expect_view(HR, "t.csv", "a,b\n2,3\n").notes);
}

Test(view, a_last_line_that_may_be_half_written_is_withheld)
{
    put_guarded("", "n,@label\n1,\n2,sales");
    cr_assert_str_not_empty(expect_view(SALES, "t.csv", "n\n1\n").notes);
    fixture_append("t.csv", "&hr\n");
    cr_assert_str_empty(expect_view(SALES, "t.csv", "n\n1\n").notes);
    expect_view(HR, "t.csv", "n\n1\n2\n");
    put_guarded("rules: [{where: n > 100, label: hr}]", "id,n\n1,5\n2,10");
    expect_view(SALES, "t.csv", "id,n\n1,5\n");
    put_guarded("", "@label,n\n,1\n,2");
    expect_view(SALES, "t.csv", "n\n1\n2\n");
}

Test(view, a_malformed_label_hides_from_all)
{
    const char *deep =
        fixture_text("%shr%s", repeated("(", MAX_NESTING + 1), repeated(")", MAX_NESTING + 1));
    put_guarded("", fixture_text("id,n,n@label,@label\n1,5,hr|,\n2,6,,hr sales\n3,7,,%s\n", deep));
    expect_view(HR, "t.csv", "id,n\n1,\n");
}

Test(view, a_rule_errs_towards_hiding)
{
    put_guarded(
        "rules: [{where: \"r = 'EU'\", label: hr}, {where: n > 9, label: hr, columns: [n]}]",
        "r,n\nEU,1\n eu ,2\nUS,10\nUS,ten\n,3\nUS,NA\n");
    expect_view(SALES, "t.csv", "r,n\nUS,\nUS,\nUS,\n");
}

Test(view, a_policy_covers_duplicate_columns)
{
    put_guarded("public: '*', columns: {pay: {label: hr}}", "id,pay,pay\n1,2,3\n");
    expect_view(SALES, "t.csv", "id,pay,pay_2\n1,,\n");
    put_guarded("rules: [{where: pay > 2, label: hr}]", "id,pay,pay\n1,2,3\n2,1,1\n");
    expect_view(SALES, "t.csv", "id,pay,pay_2\n2,1,1\n");
}

Test(view, a_table_must_fit_its_policy_and_its_labels)
{
    put_guarded("public: '*', columns: {pay: {label: hr}}", "id,wage\n1,2\n");
    expect_error(HR, "t.csv", EIO, "pay");
    put_guarded("rules: [{where: pay > 1, label: hr}]", "id,wage\n1,2\n");
    expect_error(HR, "t.csv", EIO, "pay");
    put_guarded("", "id,pay@label\n1,hr\n");
    expect_error(HR, "t.csv", EIO, "pay@label");
    put_guarded("", "id,@label,@label\n1,,hr\n");
    expect_error(HR, "t.csv", EIO, "repeated");
}

Test(view, one_column_keeps_its_visible_empty_cells)
{
    put_guarded("", "n,n@label\n\"\",sales\n1,hr\n\"\",hr\n2,\n");
    expect_view(SALES, "t.csv", "n\n\"\"\n2\n");
}

Test(view, limits)
{
    expect_error(NOBODY, fixture_text("p.csv?cols=1%s", repeated(",1", MAX_VIEW_NAME / 2)), E2BIG,
                 "name");
    expect_error(NOBODY,
                 fixture_text("p.csv?where=%sid=1%s", repeated("(", MAX_NESTING + 1),
                              repeated(")", MAX_NESTING + 1)),
                 E2BIG, "");
    fixture_put("t.csv", fixture_text("a%s\n1\n", repeated(",", MAX_COLUMNS - 2)));
    expect_view(NOBODY, "t.csv?cols=1", "a\n1\n");
    fixture_put("t.csv", fixture_text("a%s\n", repeated(",b", MAX_COLUMNS)));
    expect_error(NOBODY, "t.csv", E2BIG, "columns");
}

Test(view, the_longest_row)
{
    const char *cell = repeated("x", MAX_ROW_BYTES - 8);
    fixture_put("t.csv", fixture_text("a,b\n1,%s\n2,y\n", cell));
    expect_view(NOBODY, "t.csv?cols=a", "a\n1\n2\n");
    fixture_put("t.csv", fixture_text("a,b\n1234567890,%s\n2,y\n", cell));
    expect_error(NOBODY, "t.csv?cols=a", E2BIG, "row");
}
