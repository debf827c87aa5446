/* Headers, units, footers and quotes as people have them. */
#include <zlib.h>

#include "base/util.h"
#include "tests/support/fixture.h"

TestSuite(saved, .init = fixture_setup, .fini = fixture_teardown);

enum { READER = 4001 };

struct saved {
    const char *content;
    const char *view; /* NULL if it is the content */
    const char *note; /* a part of one; NULL if there must be none */
};

static void use_settings(const char *settings)
{
    fixture_policy(fixture_text("users: {}\ntables: {'*': {public: '*', %s}}\n", settings));
}

static const char *put_packed(const char *name, const char *content)
{
    gzFile file = gzopen(fixture_text("%s.gz", name), "w");
    cr_assert(file && gzputs(file, content) >= 0 && gzclose(file) == Z_OK);
    return name;
}

static const char *new_name(void)
{
    static unsigned count;
    return fixture_text("t%u.csv", ++count);
}

/* Plain and packed, and at the start of a view that follows. */
static void expect_all(const struct saved *cases, size_t count)
{
    for (const struct saved *it = cases; it < cases + count; it++) {
        const char *names[] = {new_name(), put_packed(new_name(), it->content)};
        const char *view = it->view ? it->view : it->content;
        fixture_put(names[0], it->content);
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            struct answer got = fixture_read(READER, names[i]);
            cr_expect(!got.code && !strcmp(got.bytes, view), "<%s> gave <%s> %s", it->content,
                      got.bytes, got.message);
            cr_expect(it->note ? strstr(got.notes, it->note) != NULL : !*got.notes,
                      "<%s> has the notes <%s>", it->content, got.notes);
        }
        struct following *following = fixture_follow(READER, fixture_text("%s?follow", names[0]));
        struct answer got = fixture_sweep(following);
        cr_expect_str_eq(got.bytes, view, "following <%s> gave <%s> %s", it->content, got.bytes,
                         got.message);
        fixture_unfollow(following);
    }
}

#define EXPECT_ALL(...)                                                                            \
    do {                                                                                           \
        static const struct saved CASES[] = {__VA_ARGS__};                                         \
        use_settings("");                                                                          \
        expect_all(CASES, COUNT_OF(CASES));                                                        \
    } while (0)

Test(saved, a_missing_header_is_noticed)
{
    EXPECT_ALL(
        {"7,Ada,2.5\n8,Bo,3\n", "column1,column2,column3\n7,Ada,2.5\n8,Bo,3\n", "no header"},
        {"1,2,3\n4,5,6\n7,8,9\n", "column1,column2,column3\n1,2,3\n4,5,6\n7,8,9\n", "no header"},
        {"5\n9\n2\n", "column1\n5\n9\n2\n", "no header"},
        {"2024-01-02,x\n2024-01-03,y\n", "column1,column2\n2024-01-02,x\n2024-01-03,y\n",
         "no header"},
        {"Ada,1990\nBo,1985\n", "column1,column2\nAda,1990\nBo,1985\n", "no header"},
        {"Ada,a@x.org\nBo,b@x.org\n", "column1,column2\nAda,a@x.org\nBo,b@x.org\n", "no header"},
        {"a,x,up\nb,y,down\nc,x,up\n", "column1,column2,column3\na,x,up\nb,y,down\nc,x,up\n",
         "no header"},
        {"# run 4 of 9\n0.5,1\n0.7,2\n", "column1,column2\n0.5,1\n0.7,2\n", "no header"},
        {"Readings\n1,2,3.5\n4,5,6.5\n", "column1,column2,column3\n1,2,3.5\n4,5,6.5\n",
         "1 title line"});
}

Test(saved, figures_may_be_headings)
{
    EXPECT_ALL({"land,2019,2020\nA,1950,2000\nB,3,4\n", NULL, NULL},
               {"land,2020\nA,5\nB,7\n", NULL, NULL},
               {"land,1/22/2020,1/23/2020\nA,0,1\nB,2,2\n", NULL, NULL},
               {",0,1\n0,5,3\n1,2,8\n", "column1,0,1\n0,5,3\n1,2,8\n", NULL},
               {"0,1,2\n5,3,8\n2,9,4\n", NULL, "header: false"},
               {"probe,400,410\na,0.5,0.7\nb,0.2,0.4\n", NULL, "header: false"},
               {"who,Red,Green\nAda,Red,\nBo,Red,Green\n", NULL, NULL});
}

Test(saved, a_header_one_short_has_row_names)
{
    EXPECT_ALL(
        {"\"x\",\"y\"\n\"a\",1,\"p\"\n\"b\",2,\"q\"\n", "column1,x,y\na,1,p\nb,2,q\n", "column1"},
        {"\"x\" \"y\"\n\"1\" 10 \"p q\"\n\"2\" 20 \"r\"\n", "column1,x,y\n1,10,p q\n2,20,r\n",
         "column1"},
        {"s1\ts2\ngeneA\t5\t7\ngeneB\t0\t2\n", "column1,s1,s2\ngeneA,5,7\ngeneB,0,2\n", "column1"},
        {"\"x\";\"y\"\n\"1\";\"a\";\"p\"\n\"2\";\"b\";\"q\"\n", "column1,x,y\n1,a,p\n2,b,q\n",
         "column1"});
    fixture_put("t.csv", "id,price\n1,2,50\n2,3,75\n");
    expect_error(READER, "t.csv", EIO, "{header: true, skip: 0}");
    use_settings("read: {header: true, skip: 0}");
    expect_view(READER, "t.csv", "column1,id,price\n1,2,50\n2,3,75\n");
}

Test(saved, titles_may_be_padded_or_wide)
{
    EXPECT_ALL(
        {"Rooms,,\nwho,when,why\nA,May,x\n", "who,when,why\nA,May,x\n", "title"},
        {"Run 7,by night\nwave,gain\n400,1.5\n401,1.7\n", "wave,gain\n400,1.5\n401,1.7\n", "title"},
        {"made,by,hand,in,May\nk,v\na,1\nb,2\n", "k,v\na,1\nb,2\n", "title"},
        {",Spring,,Fall,\nshop,in,out,rest,more\na,1,2,3,4\n", "shop,in,out,rest,more\na,1,2,3,4\n",
         "title"},
        {"Device,X1\nMode,fast\nOwner,Bo\ntime,volts\n0.1,2\n0.2,3\n", "time,volts\n0.1,2\n0.2,3\n",
         "3 title"},
        {"name,score\nAda,absent\nBo,5\nCy,7\n", NULL, "skip_after"});
}

Test(saved, units_are_skipped)
{
    EXPECT_ALL(
        {"item,mass\n,kg\na,5\n", "item,mass\na,5\n", "skip_after: 0"},
        {"t,depth,flow\n[s],(m),m3/s\n1,2,3\n", "t,depth,flow\n1,2,3\n", "units"},
        {"at,heat,wet\nUTC,°C,%\n2024-01-01,2,3\n", "at,heat,wet\n2024-01-01,2,3\n", "units"},
        {"id,Size,\n,least,most\n1,2,3\n", "id,Size,column3\n1,2,3\n", "more of the header"});
}

Test(saved, footers_and_totals_are_skipped)
{
#define ROWS "item,cost\na,5\nb,7.25\n"
    EXPECT_ALL({ROWS "Total,12.25\n", ROWS, "1 total or footer"}, {ROWS ",12.25\n", ROWS, "footer"},
               {ROWS "Grand total:,12.3\n\nSource: the till\n", ROWS, "2 total or footer"},
               {ROWS "(2 rows)\n", ROWS, "footer"},
               {ROWS "\nPrinted on Monday, by hand, twice\n", ROWS, "footer"},
               {ROWS "\"Note: two\nlines\",\n\n", ROWS, "footer"},
               {"k;v\na;1.000,5\nb;2\nSumme;1.002,5\n", "k,v\na,\"1.000,5\"\nb,2\n", "footer"},
               {"day,n\n2024-01-02,5\nTotal,99\n", "day,n\n2024-01-02,5\n", "footer"},
               {"id,a,b\n1,x,y\nthat is all\n", "id,a,b\n1,x,y\n", "footer"});
}

Test(saved, a_last_row_is_no_footer)
{
    EXPECT_ALL({ROWS "Total,30\n", NULL, "footer: N"}, {ROWS "New York City,\n", NULL, NULL},
               {ROWS "c\n", ROWS "c,\n", "short rows"}, {ROWS ",4\n", NULL, NULL},
               {ROWS "\nc,4\n", ROWS "c,4\n", NULL},
               {"id,text\n1,a\n2,\"b\n\nSource: me\"\n", NULL, NULL},
               {"name,note\nAda,x\nNote,y\n", NULL, NULL});
}

Test(saved, a_malformed_end_is_no_footer)
{
    use_settings("");
    fixture_put("t.csv", "k,v\na,1\n\n\"b\nb\",\"2\"x\n");
    expect_error(READER, "t.csv", EIO, "quote");
    fixture_put("t.tsv", "k\tv\na\t1\nb\t\"half");
    expect_error(READER, "t.tsv", EIO, "quote");
    use_settings("rules: [{where: k = 'b', label: x}], read: {escape: double}");
    fixture_put("t.tsv", "k\tv\na\t\"1\nb\t2\nc\t3\"\n");
    expect_error(READER, "t.tsv", EIO, "quote: none");
}

Test(saved, a_hidden_row_never_becomes_the_header)
{
    use_settings("rules: [{where: lower(vip) = 'yes', label: x}]");
    fixture_put("t.csv", "pt,vip,wk 1\nA. Price,YES,absent\nAnn,no,1\nBob,no,2\n");
    expect_view(READER, "t.csv", "pt,vip,wk 1\nAnn,no,1\nBob,no,2\n");
    use_settings("columns: {pay: {label: x}}");
    fixture_put("t.csv", "Pay,,\nname,pay,n\nAnn,51000,1\nBob,none,two\n");
    expect_error(READER, "t.csv", EIO, "{skip: 1}");
    fixture_put("t.csv", "name,pay\nAnn,5\nBob,7\n,12\n");
    expect_error(READER, "t.csv", EIO, "{footer: 1}");
}

Test(saved, what_only_resembles_a_title_or_a_total_is_kept)
{
    EXPECT_ALL({"Pupil,Test 1\nAnn,absent\nBo,5\nCy,7\n", NULL, "skip_after: 1"},
               {"id,name,age\n1,Ann,3\n2,Bob,5\n3,Suma,9\n", NULL, NULL},
               {"book,n,m\nEmma,1,2\nNotes from Underground,,\n", NULL, NULL},
               {"who,tall,heavy\nAnn,170 cm,60 kg\nBo,181,70\n", NULL, "skip_after"},
               {"Bond,0.5,1,2,5\nA,3.1,2.9,3,2\nB,4,4.5,4.1,4\n", NULL, "header: false"});
}

Test(saved, more_of_what_surrounds_the_rows)
{
    EXPECT_ALL({ROWS "Total,12.25\n\nPrepared by,the desk\n", ROWS, "2 total or footer"},
               {ROWS "All items,12.25\n", ROWS, "footer"},
               {ROWS "Total,12.25\nc,1\n", NULL, "footer: N"},
               {"city,name\n----,----\nOslo,Ann\n", "city,name\nOslo,Ann\n", "skipped"},
               {"Name,Address,\n,Street,City\nAnn,High,York\n",
                "Name,Address,column3\nAnn,High,York\n", "skipped"},
               {"Ann,?,5\nBo,2,7\n", "column1,column2,column3\nAnn,?,5\nBo,2,7\n", "no header"},
               {"n\n1\n2\n(2 rows)\n", "n\n1\n2\n", "footer"});
    fixture_put("r.txt", "\"a\" \"b\"\n\"1\" 1.5 2.5\n");
    expect_view(READER, "r.txt", "column1,a,b\n1,1.5,2.5\n");
}

Test(saved, a_second_table_gets_a_note)
{
    EXPECT_ALL(
        {ROWS "\nwho,age\nAda,30\nBo,31\n", ROWS "who,age\nAda,30\nBo,31\n", "another table"});
}

Test(saved, one_column_may_hold_separators)
{
    EXPECT_ALL({"remark\nfine\nred, green\n", "remark\nfine\n\"red, green\"\n", "one column"},
               {"price\n1,5\n2,75\n3,5\n", "price\n\"1,5\"\n\"2,75\"\n\"3,5\"\n", "one column"},
               {"x y z\n1.5 2 3\n4 5.5 6\n", "x,y,z\n1.5,2,3\n4,5.5,6\n", NULL},
               {"Order code\nA 12\nB 7\n", NULL, "delimiter: space"},
               {"Start time\n2024-01-01 10:00\n", NULL, NULL});
    fixture_put("t.csv", "k:v\na:1\n");
    expect_error(READER, "t.csv?cols=v", EINVAL, "delimiter");
}

Test(saved, quotes_and_comments)
{
    EXPECT_ALL({"'k','v'\n'a, b','it''s'\n", "k,v\n\"a, b\",it's\n", NULL},
               {"\"a \\\"b\\\", c\",n\nx,1\n", "\"a \"\"b\"\", c\",n\nx,1\n", NULL},
               {"k,v,w\n# checked\n1,2,3\n#4,5,6\n", "k,v,w\n1,2,3\n#4,5,6\n", "comment"},
               {"k\tv\n1\t\"a\n2\tb\n3\t5\"\n", "k,v\n1,\"\"\"a\"\n2,b\n3,\"5\"\"\"\n", "quotes"});
}

/* The last cells of a table that has `rows` many times, and then `end`. */
static const char *late(const char *header, const char *row, const char *end, const char *keys)
{
    struct buf table = {0};
    buf_add_string(&table, header);
    for (int i = 0; i < 100000; i++)
        buf_add_string(&table, row);
    buf_add_string(&table, end);
    const char *plain = new_name(), *packed = put_packed(new_name(), buf_string(&table));
    fixture_put(plain, buf_string(&table));
    buf_free(&table);
    struct answer got = fixture_read(READER, fixture_text("%s?%s", plain, keys));
    cr_expect_eq(got.code, 0, "%s: %s", end, got.message);
    return expect_view(READER, fixture_text("%s?%s", packed, keys), got.bytes).bytes;
}

Test(saved, a_clue_counts_wherever_it_lies)
{
    use_settings("");
    cr_expect_str_eq(late("a,b,,\n", "1,2,,\n", "1,2,x,\n", "offset=100000"),
                     "a,b,column3\n1,2,x\n");
    cr_expect_str_eq(late("note\n", "plain\n", "x, y\n", "offset=100000"), "note\n\"x, y\"\n");
    cr_expect_str_eq(late("k,v\n", "1,word\n", "2,\"a\\\",b\"\n", "offset=100000"),
                     "k,v\n2,\"a\"\",b\"\n");
    cr_expect_str_eq(late("k,v\n", "a,0.25\n", "Total,25000\n", "agg=sum(v)"),
                     "sum(v)\n25000.00\n");
    cr_expect_str_eq(late("k,v\n", "a,0.25\n", "Total,25001\n", "agg=sum(v)"),
                     "sum(v)\n50001.00\n");
}

Test(saved, rows_appended_after_a_total_make_it_a_row)
{
    use_settings("");
    fixture_put("t.csv", ROWS "Total,12.25\n");
    expect_view(READER, "t.csv", ROWS);
    fixture_append("t.csv", "c,1\n");
    expect_view(READER, "t.csv", ROWS "Total,12.25\nc,1\n");
}

Test(saved, with_labels_nothing_is_guessed_and_the_advice_is_right)
{
    const char *const cases[][3] = {
        {ROWS "Total,99\n", "footer: 1", "item,cost\nb,7.25\n"},
        {ROWS "Total,99\n", "footer: 0", "item,cost\nb,7.25\nTotal,99\n"},
        {ROWS "\nSource: the till\n* more\n\n", "footer: 2", "item,cost\nb,7.25\n"},
        {"item,cost\n,EUR\na,5\nb,7\n", "skip_after: 1", "item,cost\nb,7\n"},
        {"item,cost\nTotal,12\na,5\nb,7\n", "skip_after: 1", "item,cost\nb,7\n"},
        {"\"item\",\"cost\"\n\"1\",\"a\",5\n\"2\",\"b\",7\n", "header: true, skip: 0",
         "column1,item,cost\n2,b,7\n"},
        {"item,cost\n# by hand\na,5\nb,7\n", "comment: \"#\"", "item,cost\nb,7\n"},
        {"item\na\nb, c\n", "delimiter: none", "item\n\"b, c\"\n"},
        {"item,cost\na,5\n\"b\\\",c\",7\n", "escape: backslash", "item,cost\n\"b\"\",c\",7\n"},
        {"item\tcost\n\"b\t1\na\t5\nc\"\t7\n", "quote: none",
         "item,cost\n\"\"\"b\",1\n\"c\"\"\",7\n"},
    };
    static const char RULE[] = "rules: [{where: item = 'a', label: x}]";
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_put("t.csv", cases[i][0]);
        use_settings(RULE);
        expect_error(READER, "t.csv", EIO, cases[i][1]);
        use_settings(fixture_text("%s, read: {%s}", RULE, cases[i][1]));
        expect_view(READER, "t.csv", cases[i][2]);
    }
    fixture_put("t.csv", "1,5\n2,7\n");
    use_settings("columns: {column2: {label: x}}");
    expect_error(READER, "t.csv", EIO, "header: false");
}

Test(saved, settings_count_lines)
{
    use_settings("read: {skip_after: 2, footer: 3, comment: '//', quote: \"'\"}");
    fixture_put("t.csv", "// made by hand\nk,v\n\nx,y\n'a,b',1\n//c,2\nd,3\n\ne,4\r\n\r\n");
    expect_view(READER, "t.csv", "k,v\n\"a,b\",1\n");
    fixture_put("t.csv", "k,v\nx,y\nz,w\na,1\n");
    expect_view(READER, "t.csv", "k,v\n");
    cr_expect_eq(fixture_stream(READER, "t.csv?follow").code, EINVAL);
}

Test(saved, a_folder_of_tables_leaves_out_plain_lines)
{
    use_settings("");
    fixture_put("d/README.txt", "About these files\n");
    fixture_put("d/a.csv", "id\n1\n");
    fixture_put("d/z.log", "started\n");
    cr_expect(strstr(expect_view(READER, "d?limit=9", "id\n1\n").notes, "d/README.txt: left out"));
    cr_expect(strstr(expect_more(fixture_follow(READER, "d?follow"), "id\n1\n").notes,
                     "z.log: left out"));
    cr_assert_eq(remove("d/a.csv"), 0);
    expect_view(READER, "d?limit=9", "About these files\nstarted\n");
}
