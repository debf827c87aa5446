/* Workbooks, in and out. */
#include <glob.h>

#include "base/util.h"
#include "tests/support/fixture.h"
#include "tests/support/workbook.h"

TestSuite(workbook, .init = fixture_setup, .fini = fixture_teardown);

enum { ANN = 4001 };
#define SHEET "b.xlsx/S.csv"
#define TEXT(text) "<c t='inlineStr'><is><t>" text "</t></is></c>"
#define VALUE(attributes, value) "<c " attributes "><v>" value "</v></c>"
#define ROW(cells) "<row>" cells "</row>"
#define HEADER ROW(TEXT("id") TEXT("v"))

static struct text put_book(struct workbook_parts parts)
{
    struct text bytes = workbook_make(&fixture.arena, parts);
    fixture_put_bytes("b.xlsx", bytes);
    return bytes;
}

static void expect_cell(const char *book, const char *cell, const char *wanted)
{
    put_book((struct workbook_parts){
        fixture_text(HEADER ROW(VALUE("", "1") "%s"), cell),
        "<si><t>a,b</t></si><si><r><t>x</t></r><r><t>y_x0021_</t></r><rPh><t>no</t></rPh></si>",
        "<numFmts><numFmt numFmtId='164' formatCode='d/m/yy h:mm'/>"
        "<numFmt numFmtId='165' formatCode='[Red]0.0 \"days\"'/>"
        "<numFmt numFmtId='166' formatCode='[Magenta]0.0'/>"
        "<numFmt numFmtId='167' formatCode='[h]:mm'/></numFmts>"
        "<cellXfs><xf numFmtId='0'/><xf numFmtId='14'/><xf numFmtId='164'/><xf numFmtId='165'/>"
        "<xf numFmtId='166'/><xf numFmtId='167'/></cellXfs>",
        .book = book});
    expect_view(ANN, SHEET, fixture_text("id,v\n1,%s\n", wanted));
}

Test(workbook, cells_read_as_they_were_saved)
{
    static const char *const cases[][2] = {{VALUE("", "1.1000000000000001"), "1.1"},
                                           {VALUE("", "1E+3"), "1000"},
                                           {VALUE("t='s'", "0"), "\"a,b\""},
                                           {VALUE("t='s'", "1"), "xy!"},
                                           {VALUE("t='b'", "1"), "true"},
                                           {VALUE("t='e'", "#DIV/0!"), "#DIV/0!"},
                                           {"<c><f>A2*2</f><v>2</v></c>", "2"},
                                           {"<c t='str'><f>T(1)</f><v>007</v></c>", "007"},
                                           {"<c><f>A2</f></c>", ""},
                                           {VALUE("s='1'", "45351"), "2024-02-29"},
                                           {VALUE("s='1'", "59"), "1900-02-28"},
                                           {VALUE("s='1'", "61"), "1900-03-01"},
                                           {VALUE("s='2'", "45351.75"), "2024-02-29T18:00:00"},
                                           {VALUE("s='3'", "2.5"), "2.5"},
                                           {VALUE("s='4'", "2.5"), "2.5"},
                                           {VALUE("s='5'", "1.5"), "36:00:00"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_cell(NULL, cases[i][0], cases[i][1]);
    expect_cell("<workbookPr date1904='1'/><sheets><sheet name='S' r:id='r1'/></sheets>",
                VALUE("s='1'", "1"), "1904-01-02");
}

Test(workbook, a_title_is_passed_and_gaps_are_kept)
{
    put_book((struct workbook_parts){
        .sheet = "<dimension ref='A1:C6'/>" ROW(TEXT("Sales of 2024")) "<row r='3'>" TEXT("id")
            TEXT("name") TEXT("n") "</row>" ROW(VALUE("", "1") VALUE("r='C4'", "5"))
                ROW(VALUE("", "2") TEXT("x")) ROW(VALUE("", "3") TEXT("y") VALUE("", "7"))});
    expect_view(ANN, SHEET, "id,name,n\n1,,5\n2,x,\n3,y,7\n");
}

Test(workbook, a_hidden_sheet_is_not_served)
{
    put_book((struct workbook_parts){
        HEADER ROW(VALUE("", "1") TEXT("x")),
        .book = "<sheets><sheet name='H' state='hidden' r:id='r1'/><sheet name='a/b' r:id='r1'/>"
                "<sheet name='V' state='veryHidden' r:id='r1'/></sheets>"});
    expect_view(ANN, "b.xlsx/a_b.csv", "id,v\n1,x\n");
    expect_view(ANN, "b.xlsx?cols=v", "v\nx\n");
    expect_error(ANN, "b.xlsx/H.csv", ENOENT, "");
    expect_error(ANN, "b.xlsx/V.csv", ENOENT, "");
}

Test(workbook, damage_is_named)
{
    static const char *const cases[][2] = {
        {HEADER ROW(VALUE("t='s'", "9")), "a string that it lacks"},
        {HEADER ROW(VALUE("r='B2'", "1") VALUE("r='A2'", "1")), "out of its place"},
        {HEADER "<row>", "malformed XML"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_book((struct workbook_parts){.sheet = cases[i][0]});
        expect_error(ANN, SHEET, EIO, cases[i][1]);
    }
    struct text whole =
        put_book((struct workbook_parts){.sheet = HEADER ROW(TEXT("x") TEXT("777"))});
    *(char *)memmem(whole.data, whole.len, "777", 3) = '8';
    fixture_put_bytes("b.xlsx", whole);
    expect_error(ANN, SHEET, EIO, "damaged");
    fixture_put_bytes("b.xlsx", (struct text){whole.data, whole.len / 2});
    expect_error(ANN, SHEET, EIO, "cut short");
    expect_error(ANN, "b.xlsx?cols=id", EIO, "cut short");
    fixture_put("b.xlsx", "\xD0\xCF\x11\xE0 and more");
    expect_error(ANN, SHEET, EIO, "encrypted");
}

Test(workbook, an_archive_does_not_expand_without_end)
{
    put_book((struct workbook_parts){fixture_text(HEADER "%*s", 17 << 20, ""), .is_packed = true});
    expect_error(ANN, SHEET, E2BIG, "400 times");
}

Test(workbook, a_view_reads_back_and_its_text_is_no_formula)
{
    const char *csv = "id,n,ok,day,at,code,s\n"
                      "1,2.5,true,2024-02-29,2024-02-29T18:00:00,007,=1+1\n"
                      "2,,false,1999-12-31,1999-12-31T00:00:01,1,\"<a>, _x0041_\"\n"
                      "12345678901234567,-0.1,,1850-01-01,,2,é\n";
    fixture_put("t.csv", csv);
    fixture_save(ANN, "t.csv?format=xlsx", "b.xlsx");
    expect_view(ANN, "b.xlsx?format=csv", csv);
}

static size_t count_descriptors(void)
{
    glob_t found;
    cr_assert_eq(glob("/proc/self/fd/*", 0, NULL, &found), 0);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

Test(workbook, writing_one_leaves_no_file_open)
{
    fixture_put("t.csv", fixture_text("n\n1\n%040000d\n", 0));
    fixture_save(ANN, "t.csv?limit=0&format=xlsx", "b.xlsx");
    const size_t before = count_descriptors();
    fixture_save(ANN, "t.csv?limit=1&format=xlsx", "b.xlsx");
    cr_expect_eq(fixture_read(ANN, "t.csv?format=xlsx").code, E2BIG);
    cr_expect_eq(count_descriptors(), before);
}
