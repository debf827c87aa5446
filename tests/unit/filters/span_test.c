/* Neighbouring cells are copied from the source at once, but only where that changes nothing. */
#include "tests/support/fixture.h"

TestSuite(span, .init = fixture_setup, .fini = fixture_teardown);

Test(span, every_spelling_comes_out_plain)
{
    static const char *const SPELLINGS[] = {
        "a,b,c\n1,\"x,\"\"y\",\n,2,z\n",       "a,b,c\r\n1,\"x,\"\"y\",\r\n,2,z\r",
        "a,b,c,\n1,\"x,\"\"y\",,\n,2,z,\n",    "a,b,c\n1,\"x,\"\"y\",\n,\"2\",z\n",
        "a,b,c\n1,\"x,\"\"y\",\"\"\n,2,z\n",   "a, b, c\n1, \"x,\"\"y\", \n, 2, z\n",
        "a\tb\tc\n1\t\"x,\"\"y\"\t\n\t2\tz\n",
    };
    for (size_t i = 0; i < sizeof SPELLINGS / sizeof *SPELLINGS; i++) {
        fixture_put("t.csv", SPELLINGS[i]);
        expect_view(0, "t.csv", "a,b,c\n1,\"x,\"\"y\",\n,2,z\n");
        expect_view(0, "t.csv?cols=b,c,a,b&offset=1", "b,c,a,b\n2,z,,2\n");
        expect_view(0, "t.csv?let=b=7", "a,b,c\n1,7,\n,7,z\n");
        expect_view(0, "t.csv?format=tsv", "a\tb\tc\n1\t\"x,\"\"y\"\t\n\t2\tz\n");
    }
}

Test(span, a_comma_needs_no_quotes_among_tabs)
{
    fixture_put("t.tsv", "a\tb\n\"1,5\"\tx\n");
    expect_view(0, "t.tsv", "a\tb\n1,5\tx\n");
    fixture_put("t.tsv", "a\tb\n1,5\tx\n");
    expect_view(0, "t.tsv", "a\tb\n1,5\tx\n");
    expect_view(0, "t.tsv?format=csv", "a,b\n\"1,5\",x\n");
}

Test(span, nothing_hidden_goes_along_with_its_neighbours)
{
    static const char *const CASES[][2] = {
        {"public: '*', columns: {c: {label: x}}", "a,b,c,d,e\n1,2,,4,5\n6,7,,9,0\n"},
        {"public: '*', columns: {c: {label: x, hide_name: true}}", "a,b,d,e\n1,2,4,5\n6,7,9,0\n"},
        {"public: '*', columns: {c: {label: x, mask: 'left(c,1)'}}",
         "a,b,c,d,e\n1,2,s,4,5\n6,7,o,9,0\n"},
        {"rules: [{where: a=1, label: x, columns: [c]}]", "a,b,c,d,e\n1,2,,4,5\n6,7,open,9,0\n"},
        {"rules: [{where: a=1, label: x}]", "a,b,c,d,e\n6,7,open,9,0\n"},
    };
    fixture_put("t.csv", "a,b,c,d,@label,e\n1,2,secret,4,y,5\n6,7,open,9,,0\n");
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        fixture_policy(fixture_text("users: {4001: [y]}\ntables: {t.csv: {%s}}\n", CASES[i][0]));
        expect_view(4001, "t.csv", CASES[i][1]);
    }
}

Test(span, members_of_a_folder_keep_their_own_order)
{
    fixture_put("f/1.csv", "a,b,c\n1,2,3\n");
    fixture_put("f/2.csv", "b,c,a\n5,6,4\n");
    fixture_put("f/3.csv", "a,c\n7,9\n");
    expect_view(0, "f?offset=0", "a,b,c\n1,2,3\n4,5,6\n7,,9\n");
}
