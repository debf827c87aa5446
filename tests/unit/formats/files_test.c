/* Files as they are saved: encodings, archives, settings, and folders as tables. */
#include <iconv.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/util.h"
#include "tests/support/fixture.h"

enum { ANN = 4001, BEN = 4002 };

static const char TOWNS[] = "id,town\n1,Zürich\n2,€ Köln\n";

TestSuite(files, .init = fixture_setup, .fini = fixture_teardown);

static void append_bytes(const char *path, const void *bytes, size_t len)
{
    FILE *file = fopen(path, "a");
    cr_assert(file && fwrite(bytes, 1, len, file) == len && fclose(file) == 0);
}

static void append_encoded(const char *path, const char *encoding, const char *text)
{
    size_t left = strlen(text), room = 4 * left + 4;
    char *bytes = arena_alloc(&fixture.arena, room), *out = bytes, *in = (char *)text;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    cr_assert_eq(iconv(converter, &in, &left, &out, &room), 0);
    iconv_close(converter);
    append_bytes(path, bytes, (size_t)(out - bytes));
}

static void append_gzip(const char *path, const char *text)
{
    gzFile file = gzopen(path, "a1");
    cr_assert(file && gzputs(file, text) >= 0 && gzclose(file) == Z_OK);
}

static void append_zstd(const char *path, const char *text)
{
    size_t room = ZSTD_compressBound(strlen(text));
    char *bytes = arena_alloc(&fixture.arena, room);
    size_t len = ZSTD_compress(bytes, room, text, strlen(text), 1);
    cr_assert_not(ZSTD_isError(len));
    append_bytes(path, bytes, len);
}

static void cut_end(const char *path, off_t len)
{
    struct stat status;
    cr_assert(stat(path, &status) == 0 && truncate(path, status.st_size - len) == 0);
}

/* Several blocks of ASCII, with ids from 1 to 40000. */
static const char *many_rows(void)
{
    struct buf rows = {0};
    buf_add_string(&rows, "id,town\n");
    for (int id = 1; id <= 40000; id++)
        buf_printf(&rows, "%d,town no. %d\n", id, id);
    const char *text = arena_string(&fixture.arena, buf_string(&rows));
    buf_free(&rows);
    return text;
}

Test(files, encodings_are_detected)
{
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};
    for (size_t i = 0; i < 2 * COUNT_OF(encodings); i++) {
        const char *path = fixture_text("%s-%zu.csv", encodings[i / 2], i % 2);
        append_encoded(path, encodings[i / 2], fixture_text("%s%s", i % 2 ? "\ufeff" : "", TOWNS));
        expect_view(ANN, path, TOWNS);
    }
    append_encoded("w.csv", "WINDOWS-1252", TOWNS);
    cr_expect(strstr(expect_view(ANN, "w.csv", TOWNS).notes, "1252"));
    expect_view(ANN, "w.csv?where=town='Zürich'&cols=id", "id\n1\n");
}

Test(files, an_encoding_that_shows_late)
{
    fixture_put("late.csv", fixture_text("%s0,Z\xfcrich\n", many_rows()));
    expect_view(ANN, "late.csv?where=town='Zürich'", "id,town\n0,Zürich\n");
    fixture_put("grown.csv", many_rows());
    expect_view(ANN, "grown.csv?where=id=0", "id,town\n");
    fixture_append("grown.csv", "0,Z\xfcrich\n");
    expect_view(ANN, "grown.csv?where=id=0", "id,town\n0,Zürich\n");
    fixture_append("grown.csv", "0,Köln\n");
    expect_error(ANN, "grown.csv", EIO, "encoding");
}

Test(files, a_long_utf16_file)
{
    append_encoded("t.csv", "UTF-16", many_rows());
    expect_view(ANN, "t.csv", many_rows());
    expect_view(ANN, "t.csv?where=id=39000", "id,town\n39000,town no. 39000\n");
}

Test(files, encodings_can_be_set)
{
    append_encoded("pl.csv", "ISO-8859-2", "id,town\n1,Łódź\n");
    append_encoded("jp.csv", "SHIFT_JIS", "id|町\n1|ポ表\n"); /* the second byte of ポ is a | */
    fixture_policy("tables: {pl.csv: {read: {encoding: iso-8859-2}},\n"
                   "         jp.csv: {read: {encoding: shift_jis}}}");
    expect_view(ANN, "pl.csv", "id,town\n1,Łódź\n");
    expect_view(ANN, "jp.csv", "id,町\n1,ポ表\n");
}

Test(files, accents_are_composed_and_the_last_letter_is_kept)
{
    fixture_put("cp.csv", "id,town\n1,Vi\xea\xf2t\n2,Hue");
    fixture_put("tcvn.csv", "id,town\n1,Vi\xaa\xb4t\n2,Hue");
    fixture_policy("tables: {cp.csv: {read: {encoding: cp1258}},\n"
                   "         tcvn.csv: {read: {encoding: tcvn}}}");
    expect_view(ANN, "cp.csv", "id,town\n1,Vi\u1ec7t\n2,Hue\n");
    expect_view(ANN, "tcvn.csv", "id,town\n1,Vi\u1ec7t\n2,Hue\n");
    struct following *view = fixture_follow(ANN, "cp.csv?follow");
    expect_more(view, "id,town\n1,Vi\u1ec7t\n");
    fixture_append("cp.csv", "\xec\n3,Vinh");
    expect_more(view, "2,Hu\u00e9\n");
    cr_assert_eq(rename("cp.csv", "cp.old"), 0);
    fixture_put("cp.csv", "id,town\n");
    expect_more(view, "3,Vinh\n");
}

/* As `zstd --long` packs a pipe: the frame does not say how long it is. */
static void append_zstd_stream(const char *path, int window_bits, const char *text, int times)
{
    ZSTD_CCtx *packer = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(packer, ZSTD_c_windowLog, window_bits);
    ZSTD_outBuffer out = {arena_alloc(&fixture.arena, 4 << 20), 4 << 20, 0};
    while (times--)
        ZSTD_compressStream(packer, &out, &(ZSTD_inBuffer){text, strlen(text), 0});
    cr_assert_eq(ZSTD_endStream(packer, &out), 0);
    ZSTD_freeCCtx(packer);
    append_bytes(path, out.dst, out.pos);
}

Test(files, a_zstd_window_counts_as_far_as_it_is_filled)
{
    const char *rows = strchr(many_rows(), '\n') + 1;
    fixture.options.memory = 32 << 20;
    append_zstd_stream("t.csv.zst", 31, TOWNS, 1);
    expect_view(ANN, "t.csv", TOWNS);
    append_zstd_stream("t.csv.zst", 23, rows, 12);
    expect_view(ANN, "t.csv?agg=n=count()", "n\n480002\n");
    append_zstd_stream("t.csv.zst", 24, rows, 24);
    expect_error(ANN, "t.csv?limit=1", ENOMEM, "--memory to 64MiB");
    fixture_stop();
    fixture.options.memory = 64 << 20;
    expect_view(ANN, "t.csv?agg=n=count()", "n\n1440002\n");
}

Test(files, excel_runs_no_formula_from_within_a_cell)
{
    fixture_put("t.csv", "id,a;=h\n1,x;=1+1;-2; @y\n2,\"a\r\n+b\t-c\"\n3,\"x;\"\"=1\"\n4,a=b;\n");
    expect_view(ANN, "t.csv?format=excel",
                "\ufeffid,a;'=h\r\n1,x;'=1+1;-2;' @y\r\n2,\"a\r\n'+b\t'-c\"\r\n"
                "3,\"x;'\"\"=1\"\r\n4,a=b;\r\n");
}

Test(files, layout_can_be_set)
{
    fixture_put("t.dat", "made:today\n1:a,b\n2:c,d\n");
    fixture_policy("tables: {t.dat: {read: {delimiter: ':', skip: 1, header: false}}}");
    expect_view(ANN, "t.dat", "column1,column2\n1,\"a,b\"\n2,\"c,d\"\n");
}

Test(files, missing_words_are_null_but_shown)
{
    fixture_put("t.csv", "id,n\n1,?\n2,5\n3,-999\n");
    fixture_policy("tables: {t.csv: {read: {missing: ['?', -999]}}}");
    expect_view(ANN, "t.csv?where=n<10", "id,n\n2,5\n");
    expect_view(ANN, "t.csv?where=n is null", "id,n\n1,?\n3,-999\n");
}

Test(files, archives_of_several_members)
{
    void (*const packers[])(const char *, const char *) = {append_gzip, append_zstd};
    static const char *const names[][2] = {{"g.csv.gz", "g.csv"}, {"z.csv.zst", "z.csv"}};
    for (size_t i = 0; i < COUNT_OF(packers); i++) {
        const char *file = names[i][0], *table = names[i][1];
        packers[i](file, many_rows());
        expect_view(ANN, table, many_rows());
        packers[i](file, "0,split bet");
        packers[i](file, "ween members\n");
        expect_view(ANN, fixture_text("%s?where=id<2", table),
                    "id,town\n1,town no. 1\n0,split between members\n");
        cut_end(file, 3);
        expect_error(ANN, fixture_text("%s?limit=1", table), EIO, "cut");
    }
}

Test(files, binary_files_are_refused)
{
    static const char zip[] = "PK\3\4\24\0\6\0\b\0\0\0!\0\xb5U0#\xf4\0\0\0L\2\0\0\n\1\2";
    append_bytes("book.csv", zip, sizeof zip);
    expect_error(ANN, "book.csv", EIO, "binary");
}

Test(files, tsv_in_and_out)
{
    fixture_put("t.tsv", "a\tb\n1,5\tx\n");
    append_gzip("packed.tsv.gz", "a\tb\n1,5\tx\n");
    expect_view(ANN, "t.tsv", "a\tb\n1,5\tx\n");
    expect_view(ANN, "packed.tsv?cols=b,a", "b\ta\nx\t1,5\n");
    expect_view(ANN, "t.tsv?format=csv", "a,b\n\"1,5\",x\n");
}

Test(files, a_log_is_plain_lines)
{
    fixture_put("app.log", "up, \"ready\n\ndown; timeout, again\n");
    expect_view(ANN, "app.log", "up, \"ready\n\ndown; timeout, again\n");
    expect_view(ANN, "app.log?where=contains(line,'timeout')", "down; timeout, again\n");
}

static void put_days(void)
{
    fixture_put("days/1.csv", "id,n\n1,1.5\n2,2.5\n");
    fixture_put("days/2/deep.csv", "N;ID;pin\n3,5;3;77\n");
    fixture_put("days/3.csv", "id,secret\n4,x\n");
    append_gzip("days/4.csv.gz", "id,n,@label\n5,0.5,\n6,9.5,hr\n");
    fixture_policy(
        "users: {4001: [hr]}\n"
        "tables: {days: {public: '*'}, 3.csv: {label: hr}, deep.csv: {public: '*', columns: {pin: "
        "{label: hr}}}}");
}

Test(files, each_member_of_a_folder_keeps_its_policy)
{
    put_days();
    expect_view(ANN, "days?where=id>2",
                "id,n,pin,secret\n3,\"3,5\",77,\n4,,,x\n5,0.5,,\n6,9.5,,\n");
    expect_view(BEN, "days?where=id>2", "id,n,pin\n3,\"3,5\",\n5,0.5,\n");
    expect_view(BEN, "days?where=n>2&cols=id", "id\n2\n3\n");
    expect_error(BEN, "days?cols=secret", EINVAL, "secret");
}

Test(files, parts_and_limits_cross_members)
{
    put_days();
    expect_view(ANN, "days?part=1of2&cols=id", "id\n1\n2\n3\n");
    expect_view(ANN, "days?part=2of2&cols=id", "id\n4\n5\n6\n");
    expect_view(BEN, "days?part=2of2&cols=id", "id\n3\n5\n");
    expect_view(BEN, "days?offset=1&limit=2&cols=id", "id\n2\n3\n");
}

Test(files, only_a_visible_member_can_fail_a_folder)
{
    put_days();
    fixture_put("days/3.csv", "id,secret\n4,\"open\n5,x\n");
    cr_expect_eq(fixture_read(ANN, "days?limit=1").code, EIO);
    expect_view(BEN, "days?cols=id", "id\n1\n2\n3\n5\n");
}

Test(files, members_that_cannot_match_are_not_read)
{
    fixture_put("days/1.csv", many_rows());
    fixture_put("days/2.csv", "id,town\n50000,Bern\n");
    expect_view(ANN, "days?limit=0", "id,town\n");
    cr_expect_lt(expect_view(ANN, "days?where=id=50000", "id,town\n50000,Bern\n").scanned, 1000);
}
