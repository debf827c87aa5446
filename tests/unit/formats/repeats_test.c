/* Exports that were joined with `cat`, so that a header lies among the rows. */
#include "base/util.h"
#include "tests/support/fixture.h"

enum { ANN = 4001 };

TestSuite(repeats, .init = fixture_setup, .fini = fixture_teardown);

static const char *joined(const char *line)
{
    return fixture_text("id,name,größe,ssn\n1,ann,5,x\n%s\n2,ben,6,y\n", line);
}

Test(repeats, the_same_headings_are_skipped)
{
    static const char *const lines[] = {
        "id,name,größe,ssn",   "\ufeffid,name,größe,ssn\r",
        "ID, Name ,GRÖßE,SSN", "\"id\",\"name\",\"größe\",\"ssn\"",
        "id,name,größe,ssn,",  "\ufeff\"id\",\"name\",\"größe\",\"ssn\""};
    static const char WANTED[] = "id,name,größe,ssn\n1,ann,5,x\n2,ben,6,y\n";
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        fixture_put("t.csv", joined(lines[i]));
        cr_expect_str_eq(expect_view(ANN, "t.csv", WANTED).notes,
                         "lines that repeat the headings are skipped\n");
        cr_expect_eq(fixture_known_size(ANN, "t.csv"), (int64_t)strlen(WANTED));
    }
}

Test(repeats, a_table_of_words_alone_is_searched_too)
{
    static const char *const tables[] = {"a,имя,c\r\nx,y,z\r\nA,ИМЯ,C\r\n",
                                         "a,имя,c\nx,y,z\n\"a\",\"имя\",\"c\"\n",
                                         "a, имя, c\nx, y, z\na, имя, c\n"};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        fixture_put("t.csv", tables[i]);
        expect_view(ANN, "t.csv", "a,имя,c\nx,y,z\n");
    }
    fixture_put("t.csv", "name,ssn,town\nann,x,Bern\nssn,name,town\n");
    expect_error(ANN, "t.csv", EIO, "another order");
}

Test(repeats, other_headings_fail_the_table)
{
    static const char *const lines[] = {"id,ssn,größe,name", "id,name,größe",
                                        "id,name,größe,ssn,hiv", "ssn,id",
                                        "3,cy,7,zid,ssn,name,größe"};
    fixture_policy("tables: {t.csv: {read: {malformed: skip}}}");
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        fixture_put("t.csv", joined(lines[i]));
        expect_error(ANN, "t.csv?limit=1", EIO, "line 3: a second header");
    }
}

Test(repeats, a_line_with_a_new_name_is_a_header_only_where_something_is_hidden)
{
    static const char *const tables[] = {"name,red,green,blue\nann,red,,\nben,red,green,blue\n",
                                         "name,type,remark\nid,int,key\ntype,text,remark\n"};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        fixture_put("t.csv", tables[i]);
        fixture_policy("tables: {t.csv: {}}");
        expect_view(ANN, "t.csv", tables[i]);
        fixture_policy("tables: {t.csv: {public: [name]}}");
        expect_error(ANN, "t.csv", EIO, "a second header");
    }
}

Test(repeats, data_that_resembles_a_header_is_kept)
{
    static const char *const tables[] = {
        "2019,2020\n1,2\n2020,2019\n", "town,2019,2020\nBern,2020,2019\n",
        "id,name,town\n7,town,name\n", "id,name,town\nid,name,Bern\n",
        "key,yes,no\nyes,yes,yes\n",   "word\na\nword\n"};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        fixture_put("t.csv", tables[i]);
        cr_expect_str_empty(expect_view(ANN, "t.csv", tables[i]).notes);
    }
    fixture_put("t.log", "a,b\na,b\nb,a\n");
    expect_view(ANN, "t.log", "a,b\na,b\nb,a\n");
    fixture_put("t.csv", "a,b\ncolumn1,column2\na,b\n");
    fixture_policy("tables: {t.csv: {read: {header: false}}}");
    expect_view(ANN, "t.csv?header=0", "a,b\ncolumn1,column2\na,b\n");
}

Test(repeats, a_header_far_down_is_in_no_size_count_or_clue)
{
    struct buf rows = {0};
    for (int id = 1; id <= 40000; id++)
        buf_printf(&rows, "%d;1,5\n", id);
    const char *export = fixture_text("id;kwh\n%s", buf_string(&rows));
    buf_free(&rows);
    fixture_put("t.csv", export);
    size_t one = fixture_read(ANN, "t.csv").size;
    fixture_append("t.csv", fixture_text("%s%sid;kwh", export, export));
    cr_expect_eq(fixture_read(ANN, "t.csv").size, 3 * one - 2 * strlen("id,kwh\n"));
    expect_view(ANN, "t.csv?agg=n=count(),t=sum(kwh)", "n,t\n120000,180000.0\n");
    expect_view(ANN, "t.csv?part=2of3&limit=1&cols=id", "id\n1\n");
    cr_expect_eq(expect_view(ANN, "t.csv?where=id>50000", "id,kwh\n").blocks_read, 0);
    fixture_append("t.csv", "\nkwh;id\n");
    expect_error(ANN, "t.csv", EIO, "line 120005");
}

Test(repeats, a_half_written_header_is_no_fault)
{
    fixture_put("t.csv", "id,name,town\n1,ann,Bern\nid,name");
    expect_view(ANN, "t.csv", "id,name,town\n1,ann,Bern\n");
}

Test(repeats, a_follower_skips_the_same_headings_and_stops_at_others)
{
    fixture_put("t.csv", "id,name,@label\n1,ann,\n");
    struct following *view = fixture_follow(ANN, "t.csv?follow");
    expect_more(view, "id,name\n1,ann\n");
    fixture_append("t.csv", "id,name,@label\n2,ben,\n");
    cr_expect(strstr(expect_more(view, "2,ben\n").notes, "headings"));
    fixture_append("t.csv", "3,cy,\nname,id,@label\ndi,4,\n");
    expect_last(view, "3,cy\n", EIO, "another order");
}
