/* Untidy files as a reader gets them, over many blocks, both when new and when indexed. */
#include <unistd.h>
#include <zlib.h>

#include "base/buf.h"
#include "base/util.h"
#include "formats/csv/cutter.h"
#include "tests/support/fixture.h"

enum { READER = 4001, ROWS = 40000 };

TestSuite(scanner_files, .init = fixture_setup, .fini = fixture_teardown);

static void set_tables(const char *tables)
{
    fixture_policy(fixture_text("users: {4001: []}\ntables: {%s}\n", tables));
}

Test(scanner_files, every_block_has_odd_rows)
{
    static const char *const NOTES[][2] = {
        {",plain", "plain"},
        {",5\" nail", "\"5\"\" nail\""},
        {",\"a \"b\", c\"", "\"a \"\"b\"\", c\""},
        {"", ""},
        {",\"two\nlines\"\r\n", "\"two\nlines\""},
        {",\"12\"\"", "\"12\"\"\""},
        {", \"x, y\"", "\"x, y\""},
    };
    struct buf file = {0}, view = {0};
    buf_add_string(&file, "id,kind,note\n");
    buf_add_string(&view, "id,kind,note\n");
    for (unsigned row = 0; row < ROWS; row++) {
        const char *const *note = NOTES[row % COUNT_OF(NOTES)];
        buf_printf(&file, "%u,tool%s\n", row, note[0]);
        buf_printf(&view, "%u,tool,%s\n", row, note[1]);
    }
    buf_add_string(&file, "40000,tool,\"13\"\"\n40001,tool,last\n");
    buf_add_string(&view, "40000,tool,\"13\"\"\"\n40001,tool,last\n");
    set_tables("t.csv: {}");
    fixture_put("t.csv", buf_string(&file));
    expect_view(READER, "t.csv", buf_string(&view));
    expect_view(READER, "t.csv?where=id=30003", "id,kind,note\n30003,tool,\"5\"\" nail\"\n");
    expect_view(READER, "t.csv?where=note is null&agg=n=count()", "n\n5714\n");
    buf_free(&file);
    buf_free(&view);
}

Test(scanner_files, stray_quotes_do_not_show_a_hidden_row)
{
    set_tables("'t.*': {public: [id, ward, note], rules: [{where: ward = 'psych', label: x}]}");
    fixture_put("t.tsv", "id\tward\tnote\n1\tgen\t\"see below\n2\tpsych\tprivate\n3\tgen\t5\"\n");
    fixture_put("t.csv", "id,ward,note\n1,gen,\"see below\n2,psych,private\n3,gen,5\"\n");
    cr_assert_null(strstr(expect_error(READER, "t.tsv", EIO, "quote: none").message, "private"));
    expect_error(READER, "t.csv", EIO, "quote: none");
}

Test(scanner_files, a_withheld_short_row_is_in_no_answer)
{
    set_tables("t.csv: {public: [id, ward, n], read: {malformed: skip},"
               " rules: [{where: ward = 'psych', label: x}]}");
    fixture_put("t.csv", "id,ward,n\n1,gen,5\n99,gen\n\n2,psych,6\n3,gen,7\n");
    expect_view(READER, "t.csv", "id,ward,n\n1,gen,5\n3,gen,7\n");
    expect_view(READER, "t.csv?agg=m=max(id)", "m\n3\n");
}

Test(scanner_files, a_fault_is_named_by_its_own_line)
{
    set_tables("t.csv: {}");
    fixture_put("t.csv", "k,v\na,1\nb,2\nc,3\ngar\x8Don,4\n");
    expect_error(READER, "t.csv", EIO, "line 5");
    fixture_put("t.csv", "k,v\na,1\n\n\"b\nb\",\"2\"x\nc,3\n");
    expect_error(READER, "t.csv", EIO, "line 5");
}

static size_t most_expected;

static void note_expected(struct arena *arena, size_t size)
{
    (void)arena;
    most_expected = size > most_expected ? size : most_expected;
}

Test(cutter, a_long_row_asks_for_room)
{
    enum { LEN = 2 * ARENA_LARGE };
    FILE *file = tmpfile();
    cr_assert(fprintf(file, "%*s\n", LEN - 1, "x") == LEN && fflush(file) == 0);
    struct input input = {fileno(file), &(struct metrics){0}, .size = LEN};
    struct cutter cutter = {&input, &(struct csv_dialect){',', .fields = 1}, .offset = 0};
    struct arena arena = {.admit = note_expected};
    struct piece piece;
    struct error err;
    cr_assert_eq(cutter_next(&cutter, &arena, &piece, &err), 0);
    cr_expect_eq(piece.bytes.len, LEN);
    cr_expect_geq(most_expected, LEN);
    arena_free(&arena);
    fclose(file);
}

Test(cutter, a_packed_source_keeps_no_long_row_and_is_still_read_once, .timeout = 120)
{
    enum { LEN = 2 * INPUT_KEPT_BYTES, SHORT_ROWS = 1000 };
    struct buf text = {0};
    for (int row = 0; row < 2 * (1 + SHORT_ROWS); row++)
        buf_printf(&text, "%*d\n", row % (1 + SHORT_ROWS) ? 4 : LEN - 1, row);
    FILE *file = tmpfile();
    gzFile packed = gzdopen(dup(fileno(file)), "w");
    cr_assert(gzwrite(packed, text.data, (unsigned)text.len) > 0 && gzclose(packed) == Z_OK);
    struct metrics metrics = {0};
    struct input input = {fileno(file), &metrics, .size = 0};
    uint64_t size = (uint64_t)lseek(input.fd, 0, SEEK_END);
    struct arena arena = {0};
    struct error err;
    cr_assert_eq(input_begin(&input, size, &(struct coding){.packing = PACKING_GZIP}, &err), 0);
    struct cutter cutter = {&input, &(struct csv_dialect){',', .fields = 1}, .offset = 0};
    struct piece pieces[4];
    for (size_t i = 0; i < 4; i++) {
        cr_assert_eq(cutter_next(&cutter, &arena, &pieces[i], &err), 0);
        cr_assert_eq(pieces[i].bytes.len, i % 2 ? 5 * SHORT_ROWS : LEN);
    }
    cr_expect_eq(metrics.scanned_bytes, size);

    char *bytes = arena_alloc(&arena, LEN);
    for (size_t i = 0, got; i < 4; i++) {
        cr_assert_eq(input_read(&input, pieces[i].offset, pieces[i].bytes.len, bytes, &got, &err),
                     0);
        cr_assert(text_equal((struct text){bytes, got}, pieces[i].bytes));
    }
    cr_expect_eq(metrics.scanned_bytes, 2 * size,
                 "reading on after a long row starts nothing again");
    size_t got;
    cr_assert_eq(input_read(&input, pieces[2].offset, LEN, bytes, &got, &err), 0);
    uint64_t before = metrics.scanned_bytes;
    cr_assert_eq(input_read(&input, pieces[2].offset, 1, bytes, &got, &err), 0);
    cr_expect_gt(metrics.scanned_bytes, before, "the long row was not kept");
    input_end(&input);
    arena_free(&arena);
    buf_free(&text);
    fclose(file);
}
