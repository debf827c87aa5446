/* The index and the keeping of results, seen by what is read from the source. */
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/fixture.h"

TestSuite(index, .init = fixture_setup, .fini = fixture_teardown);

/* Rows of 64 bytes or so: about eight blocks. */
enum { ROWS = 30000, NOBODY = 4000, HR = 4001 };

#define FILLER "some text that makes the row a good deal longer"
#define ONE_ROW "t.csv?cols=id&where=id=20000"

/* Pay ascends with the id. Rows from `hidden_from` on are labelled, if there is a label column. */
static const char *table_text(const char *label_heading, unsigned hidden_from)
{
    struct buf csv = {0};
    buf_printf(&csv, "id,pay,note%s\n", label_heading);
    for (unsigned id = 0; id < ROWS; id++) {
        const char *label = id < hidden_from ? "," : ",hr";
        buf_printf(&csv, "%u,%u," FILLER "%s\n", id, 100000 + id, *label_heading ? label : "");
    }
    const char *text = arena_string(&fixture.arena, buf_string(&csv));
    buf_free(&csv);
    return text;
}

static const char *put_table(const char *label_heading, unsigned hidden_from)
{
    const char *text = table_text(label_heading, hidden_from);
    fixture_policy("users: {4001: [hr]}\ntables: {t.csv: {}}\n");
    fixture_put("t.csv", text);
    return text;
}

static void build_index(void)
{
    expect_view(HR, "t.csv?cols=1&limit=0", "id\n");
}

static void overwrite(const char *path, off_t offset, const char *bytes)
{
    int fd = open(path, O_WRONLY);
    cr_assert(fd >= 0 && pwrite(fd, bytes, strlen(bytes), offset) > 0 && close(fd) == 0);
}

Test(index, where_and_limit_read_few_blocks)
{
    size_t size = strlen(put_table("", 0));
    cr_assert_geq(expect_view(HR, ONE_ROW, "id\n20000\n").scanned, size);
    struct answer again = fixture_read(HR, ONE_ROW);
    cr_assert(again.blocks_read == 1 && again.blocks_skipped >= 6 && again.scanned < size / 4);
    cr_assert_eq(expect_view(HR, "t.csv?cols=id&where=pay<0", "id\n").scanned, 0);
    cr_assert_lt(expect_view(HR, "t.csv?cols=id&limit=1", "id\n0\n").scanned, size / 2);
    cr_assert_lt(fixture_read(HR, "t.csv?part=5of8").scanned, size / 2);
}

Test(index, blocks_of_hidden_rows_are_not_read)
{
    put_table(",@label", 2);
    build_index();
    cr_assert_eq(expect_view(NOBODY, "t.csv?cols=id", "id\n0\n1\n").blocks_read, 1);
    cr_assert_eq(fixture_read(HR, "t.csv?cols=id").blocks_skipped, 0);
}

Test(index, blocks_that_a_rule_hides_are_not_read)
{
    put_table("", 0);
    fixture_policy("users: {4001: [hr]}\ntables: {t.csv: {rules: [{where: id > 1, label: hr}]}}\n");
    build_index();
    cr_assert_eq(expect_view(NOBODY, "t.csv?cols=id", "id\n0\n1\n").blocks_read, 1);
    fixture_reload(
        "users: {4001: [hr]}\ntables: {t.csv: {rules: [{where: id < 29999, label: hr}]}}");
    expect_view(NOBODY, "t.csv?cols=id", "id\n29999\n");
}

Test(index, no_hidden_value_decides_what_is_read)
{
    put_table(",pay@label", 0);
    build_index();
    uint64_t below = expect_view(NOBODY, "t.csv?cols=id&where=pay>110000", "id\n").scanned;
    cr_assert_eq(expect_view(NOBODY, "t.csv?cols=id&where=pay>990000", "id\n").scanned, below);
    cr_assert_eq(expect_view(HR, "t.csv?cols=id&where=pay>990000", "id\n").scanned, 0);
}

Test(index, skipping_hides_no_unreadable_cell)
{
    put_table("", 0);
    fixture_append("t.csv", "oops,1,x\n");
    build_index();
    expect_error(HR, ONE_ROW, EINVAL, "oops");
}

Test(index, lasts_across_engines)
{
    size_t size = strlen(put_table("", 0));
    build_index();
    fixture_stop();
    cr_assert_lt(expect_view(HR, ONE_ROW, "id\n20000\n").scanned, size / 4);
}

Test(index, damage_to_it_changes_no_answer)
{
    put_table(",@label", 2);
    build_index();
    fixture_stop();
    glob_t files;
    cr_assert_eq(glob(fixture_text("%s/*", fixture.options.index), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        for (off_t offset = 16; offset < 16384; offset += 1000)
            overwrite(files.gl_pathv[i], offset, "not what was written");
    globfree(&files);
    expect_view(NOBODY, "t.csv?cols=id", "id\n0\n1\n");
}

Test(index, no_room_for_it_changes_no_answer)
{
    fixture.options.index_size = 1;
    put_table(",@label", 2);
    expect_view(NOBODY, "t.csv?cols=id", "id\n0\n1\n");
    expect_view(HR, ONE_ROW, "id\n20000\n");
}

Test(index, follows_appends)
{
    put_table(",@label", ROWS);
    build_index();
    fixture_append("t.csv", "30000,1,x,\n30001,1,x,h");
    expect_view(NOBODY, "t.csv?cols=id&where=pay=1", "id\n30000\n");
    fixture_append("t.csv", "r\n");
    expect_view(NOBODY, "t.csv?cols=id&where=pay=1", "id\n30000\n");
    expect_view(HR, "t.csv?cols=id&where=pay=1", "id\n30000\n30001\n");
    cr_assert_eq(expect_view(HR, ONE_ROW, "id\n20000\n").blocks_read, 1);
}

Test(index, notices_a_rewrite_that_keeps_size_and_time)
{
    const char *text = put_table(",@label", 0);
    expect_view(NOBODY, "t.csv?cols=id", "id\n");
    struct stat before;
    cr_assert_eq(stat("t.csv", &before), 0);
    overwrite("t.csv", strstr(text, ",hr\n") - text, "xx,");
    cr_assert_eq(
        utimensat(AT_FDCWD, "t.csv", (struct timespec[]){before.st_atim, before.st_mtim}, 0), 0);
    expect_view(NOBODY, "t.csv?cols=id", "id\n0\n");
}

Test(index, notices_a_rewrite_that_looks_like_an_append)
{
    const char *text = put_table("", 0);
    build_index();
    overwrite("t.csv", strstr(text, "100000") - text, "999999");
    fixture_append("t.csv", "30000,1,x\n");
    expect_view(HR, "t.csv?cols=id&where=pay>900000", "id\n0\n");
    fixture_put("t.csv", "id\n7\n");
    expect_view(HR, "t.csv", "id\n7\n");
}

Test(index, knows_the_size_of_a_table_without_labels)
{
    const char *text = put_table("", 0);
    fixture_append("t.csv", "\"1\",2\r\n3,4,a\"b");
    cr_assert_eq(fixture_known_size(NOBODY, "t.csv"), -1);
    build_index();
    fixture_stop();
    const char *view = fixture_text("%s1,2,\n3,4,\"a\"\"b\"\n", text);
    cr_assert_eq(fixture_known_size(NOBODY, "t.csv"), (int64_t)strlen(view));
    expect_view(NOBODY, "t.csv", view);
}

Test(index, remembers_a_size_for_each_reader)
{
    put_table(",@label", 2);
    size_t size = fixture_read(NOBODY, "t.csv").size;
    fixture_stop();
    cr_assert_eq(fixture_known_size(NOBODY, "t.csv"), (int64_t)size);
    cr_assert_eq(fixture_known_size(HR, "t.csv"), -1);
    fixture_append("t.csv", "1,2,3,\n");
    cr_assert_eq(fixture_known_size(NOBODY, "t.csv"), -1);
}

Test(index, any_range_of_a_large_result_is_made_again)
{
    fixture.options.memory = 1 << 20;
    const char *wanted = strstr(put_table("", 0), "\n5,") + 1;
    struct result *result = fixture_open(HR, "t.csv?offset=5&header=0");
    size_t size = strlen(wanted);
    cr_assert_eq(result_size(result), size);
    cr_assert_leq(result_cost(result).memory, fixture.options.memory / 2);
    for (size_t step = 0, offset = 0; step < 20; step++, offset = (offset + 777777) % size) {
        size_t len = step * 20011 % (size - offset) + 1;
        expect_bytes(fixture_read_range(result, offset, len).bytes,
                     arena_copy(&fixture.arena, wanted + offset, len), "a range");
    }
    result_release(result);
    cr_assert_eq(fixture_engine()->memory.used, 0);
}

Test(index, an_open_result_survives_an_append_but_never_mixes_versions)
{
    fixture.options.memory = 1 << 20;
    const char *text = put_table("", 0);
    size_t size = strlen(text);
    struct result *result = fixture_open(HR, "t.csv?where=id>=0");
    fixture_append("t.csv", "30000,1,x\n");
    expect_bytes(fixture_read_range(result, 0, size).bytes, text, "after an append");
    overwrite("t.csv", (off_t)size / 2, "9");
    overwrite("t.csv", (off_t)size / 2 + 1, "z");
    cr_assert_eq(fixture_read_range(result, 0, size).code, EIO);
    result_release(result);
}

Test(index, what_cannot_be_made_again_is_spilled)
{
    fixture.options.memory = 2;
    fixture_put("t.csv", "a,b\n1,2\n");
    struct result *result = fixture_open(HR, "t.csv?cols=b,a");
    cr_assert_gt(result_cost(result).disk, 0);
    expect_bytes(fixture_read_range(result, 1, 7).bytes, ",a\n2,1\n", "spilled");
    result_release(result);
}
