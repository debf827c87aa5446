/* Which files of other formats are tables, and what folders named `key=value` add to them. */
#include "base/util.h"
#include "tests/support/fixture.h"
#include "tests/support/workbook.h"

TestSuite(sources, .init = fixture_setup, .fini = fixture_teardown);

enum { ANN = 4001, HR = 4002 };
#define ALL "{public: '*'}"

static void put_each_format(void)
{
    fixture_put("t.csv", "a\n1\n");
    fixture_save(ANN, "t.csv.parquet", "p.parquet");
    fixture_put("l.jsonl", "{\"a\":1}\n");
    fixture_put("d.json", "[{\"a\":1}]");
    fixture_put("x.xml", "<r><e a='1'/></r>");
    fixture_put_bytes(
        "b.xlsx",
        workbook_make(
            &fixture.arena,
            (struct workbook_parts){
                .sheet = "<row><c t='str'><v>a</v></c></row><row><c><v>1</v></c></row>"}));
}

Test(sources, a_policy_serves_only_the_endings_that_it_names)
{
    static const char *const tables[] = {"p.parquet", "l.jsonl", "b.xlsx/S.csv", "d.json.csv",
                                         "x.xml.csv"};
    static const char *const cases[][2] = {
        {NULL, "plb"},
        {"'*': " ALL, ""},
        {"'*.csv': " ALL, ""},
        {"'*.parquet': " ALL ", '*.xml': " ALL, "px"},
        {"l.jsonl: {}, '*.json': " ALL ", '*.xlsx': " ALL, "lbd"},
        {"'b.xlsx/S.csv': {}", "b"},
        {"'b.xlsx/T.csv': {}", ""},
        {"'*.parquet': " ALL ", '*.jsonl': " ALL ", 'p*': {raw: true}", "l"},
        {"'*.parquet': " ALL ", '*.xlsx': " ALL ", '*.json': " ALL ", '*': {label: hr}", ""},
        {"'*.xlsx': {label: hr}, '*.json': {label: hr}, '*.csv': " ALL, ""},
        {"'*.xlsx': " ALL ", '*.json': " ALL ", '*.csv': {label: hr}", ""}};
    put_each_format();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (cases[i][0])
            fixture_policy(fixture_text("tables: {%s}", cases[i][0]));
        for (size_t k = 0; k < COUNT_OF(tables); k++) {
            struct answer answer = fixture_read(ANN, fixture_text("%s?cols=a", tables[k]));
            cr_expect_str_eq(answer.bytes, strchr(cases[i][1], *tables[k]) ? "a\n1\n" : "",
                             "%s under %s: %s", tables[k], cases[i][0], answer.message);
        }
    }
}

Test(sources, a_file_that_is_not_read_is_explained_to_those_who_could_see_it)
{
    put_each_format();
    fixture_put("d/old.xls", "x");
    fixture_put("d/t.csv", "a\n1\n");
    expect_error(ANN, "d/old.xls", ENOENT, "kind that is not read");
    cr_expect(strstr(expect_view(ANN, "d?cols=a", "a\n1\n").notes, "old.xls: left out"));
    fixture_policy("tables: {'*': {public: '*'}, d.json: {}, '*.xls': {label: hr}}");
    expect_error(ANN, "p.parquet", ENOENT, "pattern of the policy");
    expect_error(ANN, "d.json", ENOENT, ".csv after its name");
    cr_expect_null(strstr(expect_error(ANN, "d/old.xls", ENOENT, "").message, "kind"));
    cr_expect_str_empty(expect_view(ANN, "d?cols=a", "a\n1\n").notes);
}

Test(sources, the_bytes_of_a_table_are_never_raw)
{
    put_each_format();
    fixture_put("l.jsonl.bak", "{\"a\":1}\n");
    fixture_policy("tables: {'*': {raw: true}, '*.jsonl': {raw: false, public: '*', columns: {a: "
                   "{label: hr}}}}");
    cr_expect_null(strchr(fixture_read(ANN, "l.jsonl").bytes, '1'));
    expect_error(ANN, "l.jsonl.bak", ENOENT, "");
}

Test(sources, a_file_wins_over_the_name_for_parquet)
{
    put_each_format();
    fixture_put("u.csv", "a\n2\n");
    fixture_save(ANN, "u.csv.parquet", "t.csv.parquet");
    expect_view(ANN, "t.csv.parquet?cols=a", "a\n2\n");
}

static void put_partitions(void)
{
    fixture_put("s/year=2023/city=New%20York/a.csv", "n\n1\n");
    fixture_put("s/year=2024/city=__HIVE_DEFAULT_PARTITION__/b.jsonl", "{\"n\":2,\"m\":3}\n");
}

Test(sources, partitions_are_columns_after_the_others)
{
    put_partitions();
    const char *all = "n,m,year,city\n1,,2023,New York\n2,3,2024,\n";
    expect_view(ANN, "s?format=csv", all);
    expect_view(ANN, "s?let=f=file()&cols=f&where=n=1", "f\ns/year=2023/city=New%20York/a.csv\n");
    fixture_save(ANN, "s.parquet", "p.parquet");
    expect_view(ANN, "p.parquet?format=csv", all);
    fixture_put("s/year=2025/c.parquet", "damaged");
    expect_view(ANN, "s?where=year=2024&cols=m,year", "m,year\n3,2024\n");
    expect_error(ANN, "s?where=year>=2024", EIO, "Parquet");
}

Test(sources, a_rule_may_test_a_partition_but_no_label_can_hide_one)
{
    put_partitions();
    const char *policy =
        "users: {4002: [hr]}\ntables: {'*.jsonl': {public: '*'}, 's/**': {public: '*', %s}}";
    fixture_policy(fixture_text(policy, "rules: [{where: year = 2024, label: hr}]"));
    expect_view(ANN, "s?cols=n,year", "n,year\n1,2023\n");
    expect_view(HR, "s?cols=n,year", "n,year\n1,2023\n2,2024\n");
    expect_view(ANN, "s?where=year=2024&agg=n=count()", "n\n0\n");
    fixture_policy(fixture_text(policy, "columns: {year: {label: hr}}"));
    expect_error(HR, "s?cols=n", EIO, "folders' names");
    fixture_policy(fixture_text(policy, "rules: [{where: n = 1, label: hr, columns: [city]}]"));
    expect_error(HR, "s?cols=n", EIO, "folders' names");
}

Test(sources, raw_neither_opens_a_file_nor_gives_away_one_that_is_guarded)
{
    put_each_format();
    fixture_policy("tables: {'*': {raw: true}, '*.json': {raw: false}}");
    expect_error(ANN, "d.json.csv", ENOENT, "no such table");
    fixture_policy("tables: {'*': {raw: true}, b.xlsx/S.csv: {label: hr},"
                   " x.xml.csv: {label: hr}, l.jsonl: {public: [a]}}");
    static const char *const names[] = {"b.xlsx", "x.xml", "l.jsonl"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        expect_error(ANN, names[i], ENOENT, "no such table");
    cr_expect_eq(fixture_read(ANN, "p.parquet").code, 0);
}

Test(sources, a_hidden_workbook_is_like_a_missing_one)
{
    put_each_format();
    fixture_policy("{users: {4002: [hr]}, tables: {b.xlsx: {label: hr}}}");
    expect_error(ANN, "b.xlsx?limit=1", ENOENT, "no such table");
    expect_view(HR, "b.xlsx?limit=1", "a\n1\n");
}

Test(sources, a_label_on_a_nested_name_hides_an_array_that_may_hold_it)
{
    fixture_put("l.jsonl", "{\"id\":1,\"card\":[{\"last4\":\"22\"}]}\n");
    fixture_policy("{users: {4002: [hr]}, tables: {l.jsonl: {public: [id, card],"
                   " columns: {card.last4: {label: hr, mask: 'upper(\"card.last4\")'}}}}}");
    expect_view(ANN, "l.jsonl?cols=id,card", "id,card\n1,\n");
    expect_view(HR, "l.jsonl?cols=card", "card\n\"[{\"\"last4\"\":\"\"22\"\"}]\"\n");
}

Test(sources, a_column_and_a_folder_may_have_one_name)
{
    fixture_put("l/y=1/a.csv", "id,y\n1,7\n");
    fixture_put("l/y=2/a.csv", "id,y\n2,7\n3,1\n");
    fixture_put("j/y=2/a.jsonl", "{\"id\":1}\n{\"id\":2,\"y\":1}\n");
    expect_view(ANN, "l?where=y=7&cols=id", "id\n1\n2\n");
    fixture_policy("tables: {'*': {public: '*', rules: [{where: y = 1, label: hr}]},"
                   " '*.jsonl': " ALL "}");
    expect_view(ANN, "l?cols=id", "id\n2\n");
    expect_view(ANN, "j?cols=id", "id\n1\n2\n");
}
