/* JSON Lines as a source. */
#include "base/util.h"
#include "tests/support/fixture.h"

TestSuite(json_lines, .init = fixture_setup, .fini = fixture_teardown);

enum { ANN = 4001 };
#define CSV "t.jsonl?format=csv"

Test(json_lines, values_become_cells)
{
    static const char *const cases[][2] = {
        {"{\"a\":1,\"b\":\"x\"}\n{\"b\":\"y\",\"c\":true}\n", "a,b,c\n1,x,\n,y,true\n"},
        {"{\"a\":{\"b\":{\"c\":1},\"d\":2},\"e\":null}\n", "a.b.c,a.d,e\n1,2,\n"},
        {"{\"a\":[ 1, {\"b\" : \"x y\"}, [] ]}\n", "a\n\"[1,{\"\"b\"\":\"\"x y\"\"},[]]\"\n"},
        {"{\"a\":1.50,\"b\":-0,\"c\":1E+400,\"d\":12345678901234567890123}\n",
         "a,b,c,d\n1.50,-0,1E+400,12345678901234567890123\n"},
        {"{\"a\":NaN,\"b\":-Infinity}\n", "a,b\nNaN,-Infinity\n"},
        {"{\"\\u00e9\":\"\\ud83d\\ude00\\/\\\\\",\"b\":\"\\ud83dx\\u0000\"}\n",
         "é,b\n😀/\\,\xEF\xBF\xBDx\\x00\n"},
        {"{\"a\":\"x,\\\"y\\\"\\nz\"}\n", "a\n\"x,\"\"y\"\"\nz\"\n"},
        {"\xEF\xBB\xBF{\"a\":1}\r\n\r\n  \n{}\n\t{ \"a\" : 2 } ", "a\n1\n2\n"},
        {"{\"a\":\"a\"}\n{\"a\":\"# b\"}\n{\"a\":\"Total\"}\n", "a\na\n# b\nTotal\n"},
        {"{\"a\":1,\"A\":2}\n", "a,A_2\n1,2\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_put("t.jsonl", cases[i][0]);
        expect_view(ANN, CSV, cases[i][1]);
    }
}

Test(json_lines, a_plain_read_keeps_the_format)
{
    const char *lines = "{\"a\":1,\"b\":\"2\",\"c\":true,\"d\":[1,\"x\"]}\n";
    fixture_put_gzip("t.ndjson.gz", lines);
    expect_view(ANN, "t.ndjson", lines);
    expect_view(ANN, "t.ndjson?cols=b,a", "b,a\n2,1\n");
}

Test(json_lines, a_malformed_line_fails_or_is_skipped)
{
    static const char *const cases[][2] = {{"{\"a\":7,\"a\":8}", "same key twice"},
                                           {"{\"b.c\":7,\"b\":{\"c\":8}}", "same key twice"},
                                           {"{\"a\":7", "cut short"},
                                           {"{\"a\":\"SECRET}", "closing quote"},
                                           {"{\"a\":07}", "a value"},
                                           {"{\"a\":SECRET}", "a value"},
                                           {"{\"a\":7,}", "a key"},
                                           {"{\"a\":\"\\x\"}", "escape"},
                                           {"[7]", "not one JSON object"},
                                           {"{\"a\":7}{\"a\":8}", "not one JSON object"},
                                           {"{\"\\u0000\":7}", "NUL"}};
    for (int skips = 0; skips < 2; skips++) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            fixture_put("t.jsonl", fixture_text("{\"a\":1}\n%s\n{\"a\":2}\n", cases[i][0]));
            if (skips)
                cr_expect(strstr(expect_view(ANN, CSV, "a\n1\n2\n").notes, "malformed"));
            else
                cr_expect_null(strstr(expect_error(ANN, CSV, EIO, cases[i][1]).message, "SECRET"));
        }
        fixture_policy("tables: {t.jsonl: {read: {malformed: skip}}}");
    }
}

Test(json_lines, nesting_has_a_limit)
{
    static const char *const brackets[][2] = {{"[", "]"}, {"{\"a\":", "}"}};
    for (size_t i = 0; i < COUNT_OF(brackets); i++) {
        const char *value = "1";
        for (int depth = 2; depth <= 64; depth++)
            value = fixture_text("%s%s%s", brackets[i][0], value, brackets[i][1]);
        fixture_put("t.jsonl", fixture_text("{\"a\":%s}\n", value));
        expect_view(ANN, "t.jsonl?agg=n=count()", "n\n1\n");
        fixture_put("t.jsonl", fixture_text("{\"a\":{\"a\":%s}}\n", value));
        expect_error(ANN, CSV, E2BIG, "64 deep");
    }
}

Test(json_lines, a_key_may_come_late)
{
    struct buf lines = {0};
    for (int id = 0; id < 40000; id++)
        buf_printf(&lines, "{\"id\":%d,\"pad\":\"%020d\"}\n", id, 0);
    buf_add_string(&lines, "{\"late\":\"x\",\"id\":-1}\n");
    fixture_put("t.jsonl", buf_string(&lines));
    fixture_put_gzip("u.jsonl.gz", buf_string(&lines));
    buf_free(&lines);
    expect_view(ANN, "t.jsonl?where=id<0", "id,pad,late\n-1,,x\n");
    expect_view(ANN, "u.jsonl?where=id<0", "id,pad,late\n-1,,x\n");
    fixture_append("t.jsonl", "{\"later\":1,\"id\":-2}\n");
    expect_view(ANN, "t.jsonl?where=id<0", "id,pad,late,later\n-1,,x,\n-2,,,1\n");
}

Test(json_lines, the_columns_of_the_policy_come_first_and_always_exist)
{
    fixture_policy("tables: {t.jsonl: {public: [z, b, '*']}}");
    fixture_put("t.jsonl", "{\"a\":1,\"B\":2}\n");
    expect_view(ANN, CSV, "z,b,a\n,2,1\n");
}

Test(json_lines, a_label_on_a_key_covers_all_that_is_within_it)
{
    fixture_put("t.jsonl", "{\"id\":1,\"p\":{\"x\":\"SECRET\"},\"p@label\":\"hr\"}\n"
                           "{\"id\":2,\"p\":{\"x\":5}}\n{\"id\":3,\"@label\":\"hr\"}\n");
    expect_view(ANN, CSV, "id,p.x\n1,\n2,5\n");
    fixture_put("slip.jsonl", "{\"pay\":\"SECRET\",\"pya@label\":\"hr\"}\n");
    expect_error(ANN, "slip.jsonl", EIO, "has no column");
    fixture_policy("tables: {t.jsonl: {public: '*', columns: {p: {label: hr}}}}");
    cr_expect_null(strpbrk(fixture_read(ANN, CSV).bytes, "5S"));
}

Test(json_lines, a_follower_keeps_its_columns_and_the_labels_of_new_keys)
{
    fixture_put("t.jsonl", "{\"a\":1}\n");
    struct following *following = fixture_follow(ANN, "t.jsonl?follow");
    expect_more(following, "a\n1\n");
    fixture_append("t.jsonl", "{\"b\":5,\"a\":2}\n{\"a\":");
    expect_more(following, "2\n");
    fixture_append("t.jsonl", "3}\n{\"a\":4,\"@label\":\"hr\"}\n{\"a\":5}\n");
    expect_more(following, "3\n5\n");
    fixture_append("t.jsonl", "{\"a\":6,\"a@label\":\"hr\"}\n{\"a\":7}\n");
    expect_more(following, "7\n");
    fixture_append("t.jsonl", "{\"a\":,}\n");
    expect_last(following, "", EIO, "malformed");
}
