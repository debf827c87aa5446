/* Tables with many columns, folders whose tables differ, and workbooks with many sheets. */
#include "base/limits.h"
#include "tests/support/fixture.h"
#include "tests/support/workbook.h"

TestSuite(wide, .init = fixture_setup, .fini = fixture_teardown, .timeout = 120);

enum { ANN = 4001 };

/* Each cell is `before` and a number, which is its column's plus its row's, and then `after`. */
static const char *table(unsigned columns, unsigned rows, char separator, const char *before,
                         const char *after)
{
    struct buf text = {0};
    for (unsigned c = 0; c < columns; c++)
        buf_printf(&text, "c%u%c", c, c + 1 < columns ? separator : '\n');
    for (unsigned row = 0; row < rows; row++)
        for (unsigned c = 0; c < columns; c++)
            buf_printf(&text, "%s%u%s%c", before, c + row, after,
                       c + 1 < columns ? separator : '\n');
    const char *copy = arena_string(&fixture.arena, buf_string(&text));
    buf_free(&text);
    return copy;
}

Test(wide, describe_keeps_all_columns_apart)
{
    fixture_put("t.csv", table(MAX_COLUMNS, 3, ',', "", ""));
    struct buf wanted = {0};
    buf_add_string(&wanted, "column,type,values,missing,distinct,min,max\n");
    for (unsigned c = 0; c < MAX_COLUMNS; c++)
        buf_printf(&wanted, "c%u,integer,3,0,3,%u,%u\n", c, c, c + 2);
    expect_bytes(fixture_read(ANN, "t.csv?describe").bytes, buf_string(&wanted), "describe");
    buf_free(&wanted);
}

Test(wide, cells_that_cannot_be_copied_at_once_are_written_singly)
{
    fixture_put("t.csv", table(2000, 3, ';', "\"a,", "\""));
    expect_view(ANN, "t.csv", table(2000, 3, ',', "\"a,", "\""));
}

Test(wide, parquet_holds_every_column)
{
    const char *csv = table(1100, 80, ',', "", "");
    fixture_put("t.csv", csv);
    fixture_save(ANN, "t.csv?format=parquet", "u.parquet");
    expect_view(ANN, "u.parquet?format=csv", csv);
}

Test(wide, a_member_gets_nothing_of_the_one_before)
{
    fixture_put("d/a=1/t.csv", "x,y\n1,2\n");
    fixture_put("d/b=2/t.csv", "y,z\n3,4\n");
    fixture_put("d/t.csv", "w,v\n5,6\n");
    expect_view(ANN, "d?limit=9", "x,y,z,w,v,a,b\n1,2,,,,1,\n,3,4,,,,2\n,,,5,6,,\n");
}

Test(wide, a_column_of_a_later_member_outweighs_the_name_of_a_folder)
{
    fixture_put("d/k=1/t.csv", "x,y\n1,2\n");
    fixture_put("d/k=2/t.csv", "x,k\n3,9\n");
    fixture_put("d/k=3/t.csv", "x,k\n4,9\n");
    fixture_put("d/k=9/t.csv", "x,k\n5,8\n");
    expect_view(ANN, "d?where=k=9&cols=x", "x\n3\n4\n");
}

#define STRING(number) "<row><c t='s'><v>" #number "</v></c></row>"

static void put_two_sheets(const char *second, const char *word)
{
    const struct workbook_parts parts = {
        STRING(0) STRING(1), fixture_text("<si><t>name</t></si><si><t>%s</t></si>", word),
        .book = fixture_text("<sheets><sheet name='S' r:id='r1'/><sheet name='%s' r:id='r1'/>"
                             "<sheet name='H' r:id='r1' state='hidden'/></sheets>",
                             second)};
    fixture_put_bytes("b.xlsx", workbook_make(&fixture.arena, parts));
}

Test(wide, a_workbook_that_is_rewritten_at_its_old_size_is_read_anew)
{
    put_two_sheets("A", "old");
    expect_view(ANN, "b.xlsx/S.csv", "name\nold\n");
    expect_view(ANN, "b.xlsx/A.csv", "name\nold\n");
    expect_error(ANN, "b.xlsx/H.csv", ENOENT, "no such");
    put_two_sheets("B", "new");
    expect_error(ANN, "b.xlsx/A.csv", ENOENT, "no such");
    expect_view(ANN, "b.xlsx/B.csv", "name\nnew\n");
    fixture_stop();
    expect_view(ANN, "b.xlsx/S.csv", "name\nnew\n");
}

Test(wide, a_second_sheet_does_not_read_the_shared_strings_again)
{
    enum { STRINGS = 20000 };
    struct buf strings = {0};
    for (unsigned i = 0; i < STRINGS; i++)
        buf_printf(&strings, "<si><t>word%u</t></si>", i);
    const struct workbook_parts parts = {
        STRING(0) STRING(19999), buf_string(&strings),
        .book = "<sheets><sheet name='S' r:id='r1'/><sheet name='T' r:id='r1'/></sheets>"};
    fixture_put_bytes("b.xlsx", workbook_make(&fixture.arena, parts));
    cr_assert_geq(expect_view(ANN, "b.xlsx/S.csv", "word0\nword19999\n").scanned, strings.len);
    cr_assert_lt(expect_view(ANN, "b.xlsx/T.csv", "word0\nword19999\n").scanned, strings.len / 10);
    buf_free(&strings);
}
