/* What the scanner repairs, skips and refuses, with the right values written out. */
#include <criterion/criterion.h>

#include "base/buf.h"
#include "tests/support/scanner_model.h"

#define COMMAS(...) ((struct csv_dialect){',', .fields = 3, __VA_ARGS__})
#define TABS(...) ((struct csv_dialect){'\t', .fields = 3, __VA_ARGS__})

/* Rows as `a|b|c/`; or the fault as `LINE:HINT`, whose message has `words`. */
static void expect(struct csv_dialect dialect, const char *csv, const char *due, const char *words)
{
    static const char *const HINTS[] = {"none", "backslashes", "no quotes"};
    struct arena arena = {0};
    struct text block = {arena_string(&arena, csv), strlen(csv)};
    struct buf got = {0};
    struct grid grid;
    struct error err = {0};
    uint32_t line = 0;
    int code = grid_split(&grid, &arena, block.data, block.len, &dialect, 0, &line, &err);
    for (uint32_t row = 0; !code && row < grid.rows; row++) {
        if (grid_width(&grid, row) != dialect.fields && words) {
            code = grid_explain_width(&grid, row, &grid.hint, &err);
            line = grid_line(&grid, row);
        }
        for (uint32_t field = 0; field < grid_width(&grid, row); field++) {
            static struct cell cells[MOST];
            grid_cells(&grid, field, &row, 1, 0, cells);
            buf_add(&got, cells[row].text, cells[row].len);
            buf_add_char(&got, field + 1 < grid_width(&grid, row) ? '|' : '/');
        }
    }
    if (code) {
        got.len = 0;
        buf_printf(&got, "%u:%s", line + 1, HINTS[grid.hint]);
    }
    cr_expect_str_eq(buf_string(&got), due, "<%s> gave <%s> %s", csv, got.data, err.message);
    cr_expect(!words || strstr(err.message, words), "<%s>: %s", csv, err.message);
    compare(block, dialect, true);
    buf_free(&got);
    arena_free(&arena);
}

static void reads(struct csv_dialect dialect, const char *csv, const char *rows)
{
    expect(dialect, csv, rows, NULL);
}

Test(scanner_dialects, another_quote_or_none)
{
    reads(COMMAS(.quote = '\''), "'a,b','it''s',\"c\"\n", "a,b|it's|\"c\"/");
    reads(TABS(.is_unquoted = true), "\"a\t\"b\"\t5\"\n\"\"\t\t\n", "\"a|\"b\"|5\"/\"\"||/");
}

Test(scanner_dialects, backslashes_as_spark_and_mysql_write_them)
{
    struct csv_dialect dialect = COMMAS(.has_backslashes = true);
    reads(dialect, "\"a \\\"b\\\"\",\"c\\\\\",\"d\"\"e\"\n", "a \"b\"|c\\|d\"e/");
    reads(dialect, "\\N,C:\\dir,\"C:\\dir, D:\"\n", "\\N|C:\\dir|C:\\dir, D:/");
    reads(dialect, "a\\,b,c\\\\d,e\\\\\n", "a,b|c\\d|e\\/");
    reads(dialect, "\\\\host\\share,C:\\dir\\,x\n", "\\\\host\\share|C:\\dir\\|x/");
    reads(dialect, "1,dir\\,\"a,b\"\n", "1|dir\\|a,b/");
    reads(TABS(.has_backslashes = true, .is_unquoted = true), "a\\\tb\t\"c\td\n", "a\tb|\"c|d/");
}

Test(scanner_dialects, a_row_with_one_reading_is_repaired)
{
    for (int guarded = 0; guarded < 2; guarded++) {
        struct csv_dialect dialect = COMMAS(.is_guarded = guarded);
        reads(dialect, "1,\"12 NORTH \"B\" ROAD\",4\n", "1|12 NORTH \"B\" ROAD|4/");
        reads(dialect, "1,\"5\" nail\",\"a,b\"\n", "1|5\" nail|a,b/");
        reads(dialect, "1,\"12\"\",4\n2,\"\"A\" list\",\"13\"\"\n", "1|12\"|4/2|\"A\" list|13\"/");
        reads(dialect, "1,\"Blue\" is a colour,4\n", "1|\"Blue\" is a colour|4/");
        reads(dialect, "1,\"Blue\" and \"Red\",4\n", "1|\"Blue\" and \"Red\"|4/");
        reads(dialect, "1,\"5\" x 7\" board\",4\n", "1|5\" x 7\" board|4/");
        reads(dialect, "1, \"psych\", \"5 wide\n", "1|psych| \"5 wide/");
    }
    reads(COMMAS(), "1,\"a \"b\", c\",4\n", "1|a \"b\", c|4/");
    reads(COMMAS(), "1, \"x, y\",4\n", "1|x, y|4/");
    reads(COMMAS(), "1, \"x, y\"\n", "1| \"x| y\"/");
    reads((struct csv_dialect){.separator = ','}, "\"a \"b\" c\",\"d\" e,\"f\"\n",
          "a \"b\" c|\"d\" e|f/");
}

Test(scanner_dialects, a_guarded_table_gets_no_repair_that_could_move_a_cell)
{
    expect(COMMAS(.is_guarded = true), "1,2,3\n1,\"a \"b\", c\",4\n", "2:none", "double those");
    reads(COMMAS(.is_guarded = true), "1, \"x, y\",4\n", "1| \"x| y\"|4/");
}

Test(scanner_dialects, two_readings_or_none_are_refused)
{
    expect(COMMAS(), "1,\"a\"b,c\",d\"e\",\"f\"g\",h\"\n", "1:none", "closing quote");
    expect(COMMAS(), "1,\"a\nb\",\"c\"d\n", "2:none", "quote: none");
    expect(COMMAS(), "1,\"a \"b\" c\",\"d\",\n", "1:none", "closing quote");
    expect(COMMAS(), "1,2,3\n4,\"five,6\n7,8,9\n", "2:none", "never closed");
    expect(COMMAS(), "1,\"a \"b\" c\nd\",4\n", "1:none", "closing quote");
    expect(COMMAS(), "1,2,\"she said \"\"hi\"\"\n", "1:none", "never closed");
}

Test(scanner_dialects, backslash_escapes_are_hinted)
{
    const char *setting = "escape: backslash";
    expect(COMMAS(), "1,2,3\n1,\"a \\\"big\\\" box\",4\n", "2:backslashes", setting);
    expect(COMMAS(), "1,\"5\\\"\",4\n", "1:backslashes", setting);
    expect(COMMAS(), "1,\"a \\\"b\\\"\nc\",4\n", "1:backslashes", setting);
    expect(COMMAS(), "1,a\\,b,4\n", "1:backslashes", setting);
    expect(COMMAS(), "1,\"5\\\", wide\",4\n", "1:backslashes", setting);
    reads(COMMAS(), "1,\"C:\\dir\\\",\"a \"b\" c\"\n", "1|C:\\dir\\|a \"b\" c/");
    reads(COMMAS(.is_quoting_told = true), "1,\"a \\\"b\\\" c\",4\n", "1|a \\\"b\\\" c|4/");
}

Test(scanner_dialects, stray_quotes_swallow_no_row)
{
    const char *setting = "quote: none";
    expect(TABS(), "1\ta\tb\n2\t\"big\tb\n3\tmid\tc\n", "2:no quotes", setting);
    expect(TABS(), "1\ta\tb\n2\t\"big\tb\n\n4\t12\"\td\n", "2:no quotes", setting);
    expect(TABS(), "a\t\"b\tc\nd\te\tf\"\n", "1:no quotes", setting);
    expect(TABS(), "\"a\"\t\"b\"\t\"cut sh", "1:none", setting);
    expect(COMMAS(), "1,gen,\"see below\n2,psych,x\n3,gen,5\"\n", "1:no quotes", setting);
    expect(COMMAS(.is_guarded = true), "a,gen,\"see\nb,psych,x\"\n", "1:no quotes", setting);
    expect(COMMAS(.is_guarded = true), "1,a,\"b\n2\n3,c,d\n4,e,f\"\n", "1:no quotes", setting);
    reads(TABS(.is_quoting_told = true), "1\ta\t\"b\n2\tc\td\"\n", "1|a|b\n2\tc\td/");
    reads(TABS(), "1\t\"two\nlines\"\tc\n", "1|two\nlines|c/");
    for (int guarded = 0; guarded < 2; guarded++) {
        reads(COMMAS(.is_guarded = guarded), "1,Ann,\"12 Main St\nSpringfield, IL, 62701\"\n",
              "1|Ann|12 Main St\nSpringfield, IL, 62701/");
        reads(COMMAS(.is_guarded = guarded), "Ann,Lee,\"Main St\nSpringfield, IL, USA\"\n",
              "Ann|Lee|Main St\nSpringfield, IL, USA/");
    }
}

Test(scanner_dialects, comments_are_skipped)
{
    reads(COMMAS(.comment = "//"), "// a,\"b\n1,\"x\n// y\",3\n//1,2,3\n/,2,3\n",
          "1|x\n// y|3//|2|3/");
    reads(COMMAS(.finds_comments = true), "# by hand\n#note\n# a, b, c, d\n#\n# x,\"y\"z\n1,2,3\n",
          "1|2|3/");
    reads(COMMAS(.finds_comments = true), "# a,b,c\n#N/A\n#12,b\n#REF!\n#ff0000,red\n",
          "# a|b|c/#N/A/#12|b/#REF!/#ff0000|red/");
    expect(COMMAS(.finds_comments = true, .is_guarded = true), "1,2,3\n# by hand\n", "2:none",
           "comment: \"#\"");
}

Test(scanner_dialects, odd_rows_leave_a_block_quick_to_read)
{
    struct buf text = {0};
    for (int i = 0; i < 1000; i++)
        buf_add_string(&text, "1,5\" nail,\"a,b\"\r\n\r\n2,short\n# note\n3,\"a \"b\" c\",x,,\n");
    struct arena arena = {0};
    struct grid grid;
    struct error err;
    struct csv_dialect dialect = COMMAS(.finds_comments = true);
    cr_assert_eq(grid_split(&grid, &arena, text.data, text.len, &dialect, 0, NULL, &err), 0);
    cr_assert(grid.shape & SHAPE_REWRITTEN);
    cr_assert(grid.rows == 3000 && grid.comments == 1000 && grid.short_rows == 1000);
    cr_assert_eq(grid_line(&grid, 2999), 4999);
    dialect.fields = 5000;
    text.len = 0;
    for (int i = 0; i < 100000; i++)
        buf_add_string(&text, "1\n");
    cr_assert_eq(grid_split(&grid, &arena, text.data, text.len, &dialect, 0, NULL, &err), 0);
    cr_assert(grid.short_rows == 100000 && arena.size < 8 << 20, "padding took no memory");
    arena_free(&arena);
    buf_free(&text);
}

Test(scanner_dialects, the_last_quote_of_a_file_is_repaired_like_any_other)
{
    struct text text = text_of("1,\"12\"\",4\n2,b,5\n");
    cr_assert_eq(csv_whole_rows(text.data, text.len, &COMMAS()), 0, "the quote may yet close");
    cr_assert_eq(csv_repaired_row(text, &COMMAS()), strlen("1,\"12\"\",4\n"));
}
