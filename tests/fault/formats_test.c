/* Each reader and writer of a format, with every call failing in turn. */
#include <stdio.h>

#include "base/util.h"
#include "tests/fault/site.h"
#include "tests/support/workbook.h"

static struct buf seeds[3];

/* These are from other writers, which pack and encode as ours does not. */
static void setup(void)
{
    static const char *const NAMES[] = {"gzip-delta", "nested", "snappy-dictionary"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        char path[80], bytes[4096];
        snprintf(path, sizeof path, "tests/fuzz/seeds/parquet/%s", NAMES[i]);
        FILE *file = fopen(path, "re");
        cr_assert_not_null(file, "%s", path);
        buf_add(&seeds[i], bytes, fread(bytes, 1, sizeof bytes, file));
        fclose(file);
    }
    fault_site_setup();
}

TestSuite(fault_formats, .init = setup, .fini = fixture_teardown, .timeout = 120);

Test(fault_formats, gzip)
{
    fixture_put_gzip("z.csv.gz", "a;b;@label\n\xe9;1,5;\nSECRET;2;hr\n");
    expect_read(START_INDEXED, "z.csv?let=b=b*2", "a,b\né,3.0\n");
}

Test(fault_formats, json_lines)
{
    fixture_put("j.jsonl",
                "{\"z\":\"SECRET\",\"@label\":\"hr\"}\n{\"a\":{\"b\":\"x,\\ty\"},\"c\":[1]}\n");
    set_policy("  j.jsonl: {}\n");
    expect_read(START_COLD, "j.jsonl", "{\"a.b\":\"x,\\ty\",\"c\":[1]}\n");
}

Test(fault_formats, documents)
{
    fixture_put("d.json", "[{\"a\":1},{\"a\":\"SECRET\",\"@label\":\"hr\"}]");
    fixture_put("d.xml", "<r><e a='1'><b>x</b></e><e a='2'/></r>");
    set_policy("  d.json: {}\n  d.xml: {}\n");
    expect_read(START_COLD, "d.json.csv", "a\n1\n");
    expect_read(START_WARM, "d.xml.csv", "a,b\n1,x\n2,\n");
}

Test(fault_formats, sheet)
{
    const struct workbook_parts parts = {
        "<row><c t='s'><v>0</v></c></row><row><c s='0'><v>45351</v></c></row>",
        "<si><t>day</t></si>", .styles = "<cellXfs><xf numFmtId='14'/></cellXfs>"};
    fixture_put_bytes("d/b.xlsx", workbook_make(&fixture.arena, parts));
    set_policy("  b.xlsx: {}\n");
    expect_read(START_WARM, "d?cols=day", "day\n2024-02-29\n");
}

Test(fault_formats, parquet_out_and_in)
{
    set_policy("  p.parquet: {}\n");
    expect_to_survive((struct trial){START_WARM, ANN, .name = "t.csv.parquet"});
    fixture_save(ANN, "t.csv.parquet", "p.parquet");
    expect_read(START_COLD, "p.parquet?format=csv", SEEN_HEADER SEEN_ROWS);
}

Test(fault_formats, parquet_of_other_writers)
{
    set_policy("  p.parquet: {}\n");
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        fixture_put_bytes("p.parquet", (struct text){seeds[i].data, seeds[i].len});
        const char *rows = expect_to_survive(
            (struct trial){START_WARM, ANN, .name = "p.parquet?format=csv", .is_brisk = true});
        cr_expect_gt(strlen(rows), strcspn(rows, "\n") + 1, "seed %zu has no rows", i);
    }
}

/* The writer survives, and what it writes reads back as `rows`. */
static void expect_written(const char *name, const char *file, const char *rows)
{
    set_policy(fixture_text("  %s: {}\n", file));
    expect_to_survive((struct trial){START_WARM, ANN, .name = name, .is_brisk = true});
    fixture_save(ANN, name, file);
    expect_view(ANN, fixture_text("%s?format=csv", file), rows);
}

Test(fault_formats, parquet_out_of_a_query)
{
    expect_written("t.csv?let=x=id*1.5&cols=x,region&format=parquet", "p.parquet",
                   "x,region\n1.5,US\n4.5,US\n7.5,\"A, B\"\n");
}

Test(fault_formats, workbook_out)
{
    expect_written("t.csv?format=xlsx", "b.xlsx", SEEN_HEADER SEEN_ROWS);
}

Test(fault_formats, json_lines_out)
{
    expect_read(START_WARM, "t.csv?cols=region,pay&format=jsonl",
                "{\"region\":\"US\",\"pay\":\"10\"}\n{\"region\":\"US\",\"pay\":null}\n"
                "{\"region\":\"A, B\",\"pay\":\"50\"}\n");
}

Test(fault_formats, packed_workbook)
{
    const struct workbook_parts parts = {
        "<row><c t='inlineStr'><is><t>n</t></is></c><c t='s'><v>0</v></c></row>"
        "<row><c><v>1.5</v></c></row><row><c t='s'><v>1</v></c><c t='s'><v>2</v></c></row>",
        "<si><t>@label</t></si><si><t>SECRET</t></si><si><t>hr</t></si>", .is_packed = true};
    fixture_put_bytes("b.xlsx", workbook_make(&fixture.arena, parts));
    set_policy("  b.xlsx: {}\n");
    expect_read(START_WARM, "b.xlsx?format=csv", "n\n1.5\n");
}
