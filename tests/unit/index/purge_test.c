/* The index forgets deleted and rewritten sources, and only those. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/fixture.h"

TestSuite(purge, .init = fixture_setup, .fini = fixture_teardown);

enum { READER = 4000, WITH_A_FILE = 1000, FEW_BLOCKS = 15000, WITH_BLOOMS = 90000 };

static size_t count_matches(const char *pattern, const char *link_part)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char target[PATH_MAX] = "";
        count += !link_part || (readlink(found.gl_pathv[i], target, sizeof target - 1) > 0 &&
                                strstr(target, link_part));
    }
    globfree(&found);
    return count;
}

static size_t volumes(void)
{
    return count_matches(fixture_text("%s/*.volume", fixture.options.index), NULL);
}

static size_t volumes_after_forgetting(void)
{
    engine_forget(fixture_engine());
    cr_assert_eq(count_matches("/proc/self/fd/*", ".volume (deleted)"), 0);
    return volumes();
}

static void overwrite(const char *path, uint64_t offset, const char *bytes)
{
    int fd = open(path, O_WRONLY);
    cr_assert(write_fully(fd, bytes, strlen(bytes), offset) && close(fd) == 0);
}

static void index_table(const char *path)
{
    expect_view(READER, fixture_text("%s?cols=2&limit=0", path), "n\n");
}

Test(purge, all_that_came_from_a_deleted_table_goes)
{
    fixture_policy("users: {4000: []}\ntables: {t.csv: {}}\n");
    fixture_put_rows("t.csv", WITH_BLOOMS);
    index_table("t.csv");
    cr_assert_eq(volumes(), 2, "the table and its Bloom filters");
    fixture_policy("users: {4000: []}\ntables:\n  other.csv: {}\n"
                   "  t.csv: {rules: [{where: n = 7, label: hr}]}\n");
    fixture_put_rows("other.csv", WITH_A_FILE);
    index_table("other.csv");
    cr_assert_eq(fixture_read(READER, "t.csv").code, 0);
    cr_assert_eq(volumes_after_forgetting(), 6, "those under each policy, a size, and the other");
    cr_assert_eq(rename("t.csv", "t.old"), 0);
    cr_assert_eq(volumes_after_forgetting(), 1);
    cr_assert_eq(fixture_read(READER, "other.csv?limit=0").scanned, 0);
}

Test(purge, consents_and_counts_go_with_their_file)
{
    fixture_policy("users: {4000: []}\npurposes: {ads: {allow: '', basis: consent}}\n"
                   "tables: {t.csv: {subject: id, consents: c.csv, purposes: {ads: {columns: "
                   "[id]}}}}\n");
    fixture_put("t.csv", fixture_text("id\n1\n%040000d\n", 2));
    fixture_put("c.csv", "subject,purpose,optional,until\n1,ads,,\n");
    expect_view(READER, "t.csv?purpose=ads&part=1of1", "id\n1\n");
    cr_assert_eq(volumes_after_forgetting(), 3);
    fixture_put("c.csv", "subject,purpose,optional,until\n");
    cr_assert_eq(volumes_after_forgetting(), 1);
}

Test(purge, a_file_that_only_grew_keeps_its_index_until_it_is_rewritten)
{
    size_t size = fixture_put_rows("t.csv", FEW_BLOCKS);
    const size_t places[] = {0, size / 2, size - 2}; /* a heading, a row, and the last row */
    for (size_t i = 0; i < 3; i++) {
        index_table("t.csv");
        fixture_append("t.csv", "new,1,row\n");
        cr_assert_eq(volumes_after_forgetting(), 1);
        overwrite("t.csv", places[i], "X");
        fixture_append("t.csv", "new,2,row\n");
        cr_assert_eq(volumes_after_forgetting(), 0, "at %zu", places[i]);
    }
}

Test(purge, a_file_that_grows_unread_is_not_checked_for_ever)
{
    fixture_put_rows("t.csv", FEW_BLOCKS);
    index_table("t.csv");
    fixture_append("t.csv", "new,1,row\n");
    for (int i = 0; i < 8; i++)
        cr_assert_eq(volumes_after_forgetting(), 1);
    for (int i = 0; i < 8; i++) {
        fixture_append("t.csv", "new,1,row\n");
        engine_forget(fixture_engine());
    }
    cr_assert_eq(volumes(), 0);
}

Test(purge, another_data_folder_keeps_what_still_stands)
{
    fixture_put_rows("t.csv", WITH_A_FILE);
    fixture_put_rows("u.csv", WITH_A_FILE);
    index_table("t.csv");
    index_table("u.csv");
    fixture_stop();
    cr_assert(mkdir("elsewhere", 0700) == 0 && unlink("u.csv") == 0);
    fixture.options.data = "elsewhere";
    cr_assert_eq(volumes_after_forgetting(), 1);
}

Test(purge, volumes_of_another_format_go_and_other_files_stay)
{
    fixture_engine();
    const char *notes = fixture_text("%s/notes.txt", fixture.options.index);
    fixture_put(notes, "mine");
    fixture_put(fixture_text("%s/cridfs-%032d.volume", fixture.options.index, 1),
                fixture_text("%9000s", "a secret"));
    cr_assert_eq(volumes_after_forgetting(), 0);
    cr_assert_eq(access(notes, F_OK), 0);
}
