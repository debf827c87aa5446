/* The room that tables take in the index: none for small ones, and what happens when it runs out.
 */
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "index/store_files.h"
#include "tests/support/fixture.h"

TestSuite(index_room, .init = fixture_setup, .fini = fixture_teardown, .timeout = 120);

enum { ANN = 4001, BEN = 4002, FEW_BLOCKS = 15000, WITH_BLOOMS = 90000 };

static char logged[16 << 10];

static void keep_line(const char *topic, const char *message)
{
    size_t len = strlen(logged);
    snprintf(logged + len, sizeof logged - len, "%s: %s\n", topic, message);
}

static int times_logged(const char *part)
{
    int count = 0;
    for (const char *at = logged; (at = strstr(at, part)); at++)
        count++;
    return count;
}

static size_t files_in_index(const char *ending)
{
    glob_t found = {0};
    glob(fixture_text("%s/cridfs-*%s", fixture.options.index, ending), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static uint64_t blocks_to_find(const char *path, const char *test)
{
    return expect_view(ANN, fixture_text("%s?cols=n&where=%s", path, test), "n\n1\n").blocks_read;
}

/* Only this test's process sees it. */
static void mount_index_disk(const char *size)
{
    cr_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    mkdir(fixture.options.index, 0700);
    cr_assert_eq(mount("index", fixture.options.index, "tmpfs", 0, size), 0);
}

static void unmount_index_disk(void)
{
    fixture_stop();
    cr_assert_eq(umount(fixture.options.index), 0);
}

Test(index_room, small_tables_and_their_sizes_and_counts_have_no_files)
{
    fixture_policy("users: {4001: [a], 4002: []}\ntables: {'*': {}}\n");
    for (int i = 0; i < 60; i++) {
        const char *path = fixture_text("f%d.csv", i);
        fixture_put(path, "id,@label\n1,a\n2,\n");
        expect_view(ANN, path, "id\n1\n2\n");
        expect_view(BEN, path, "id\n2\n");
        expect_view(BEN, fixture_text("%s?where=id>0&part=1of1", path), "id\n2\n");
    }
    cr_assert_eq(files_in_index(""), 0);
    cr_assert(fixture_known_size(ANN, "f0.csv") == 7 && fixture_known_size(BEN, "f0.csv") == 5);
    cr_assert_eq(expect_view(ANN, "f1.csv?limit=0", "id\n").scanned, 0);
    fixture_index("f1.csv");
}

Test(index_room, a_table_has_a_file_only_while_it_is_large)
{
    for (unsigned round = 0; round < 4; round++) {
        fixture_put_rows("t.csv", round % 2 ? 2 : 1000);
        expect_view(ANN, "t.csv?agg=count()&header=0", round % 2 ? "2\n" : "1000\n");
        cr_assert_eq(files_in_index(""), 1 - round % 2);
    }
    fixture_put_gzip("packed.csv.gz", fixture_text("n\n%0600000d\n", 1));
    expect_view(ANN, "packed.csv?limit=0", "n\n");
    cr_assert_eq(files_in_index(""), 1);
}

Test(index_room, a_small_table_is_forgotten_with_its_file)
{
    const struct residents *residents = &fixture_engine()->store->residents;
    fixture_put_rows("t.csv", 2);
    expect_view(ANN, "t.csv?limit=0", "key,n,note\n");
    engine_forget(fixture_engine());
    cr_assert_gt(residents->bytes, 0);
    cr_assert_eq(unlink("t.csv"), 0);
    engine_forget(fixture_engine());
    cr_assert_eq(residents->bytes, 0);
}

Test(index_room, on_a_full_disk_old_tables_give_way_and_the_owner_is_told_once)
{
    mount_index_disk("size=128k");
    fixture_engine()->log = keep_line;
    for (int i = 0; i < 12; i++) {
        const char *path = fixture_text("t%d.csv", i);
        fixture_put_rows(path, FEW_BLOCKS);
        cr_assert_eq(blocks_to_find(path, "n=1"), 1, "%s\n%s", path, logged);
    }
    cr_assert(times_logged("\n") == 1 && times_logged("disk is full") == 1, "%s", logged);
    unmount_index_disk();
}

Test(index_room, a_table_that_found_no_room_is_indexed_once_there_is_some)
{
    mount_index_disk("size=512k");
    const char *ballast = fixture_text("%s/ballast", fixture.options.index);
    fixture_put(ballast, fixture_text("%524288s", ""));
    fixture_engine()->log = keep_line;
    fixture_put_rows("t.csv", FEW_BLOCKS);
    cr_assert_gt(blocks_to_find("t.csv", "n=1"), 1);
    cr_assert_eq(times_logged("t.csv: its index is not stored"), 1, "%s", logged);
    cr_assert_eq(unlink(ballast), 0);
    cr_assert_eq(blocks_to_find("t.csv", "n=1"), 1);
    unmount_index_disk();
}

Test(index_room, the_owner_hears_of_a_few_tables_that_do_not_fit)
{
    fixture.options.index_size = 1;
    fixture_engine()->log = keep_line;
    for (int i = 0; i < 40; i++) {
        const char *path = fixture_text("t%d.csv", i / 2);
        fixture_put_rows(path, 1000 + (unsigned)i);
        blocks_to_find(path, "n=1");
    }
    cr_assert(times_logged("t0.csv: ") == 1 && times_logged("--index-size") == 16 &&
                  times_logged("further warnings") == 1,
              "%s", logged);
}

Test(index_room, bloom_filters_that_were_evicted_are_made_again_once_there_is_more_room)
{
    fixture.options.index_size = 4 << 20;
    fixture_put_rows("t.csv", WITH_BLOOMS);
    uint64_t blocks = blocks_to_find("t.csv", "key='k9e3779b1'");
    cr_assert_lt(blocks, 8);
    for (size_t lost = 0; lost < 2; lost++) {
        fixture_stop();
        fixture.options.index_size *= 2;
        glob_t found;
        cr_assert_eq(glob(fixture_text("%s/*.volume", fixture.options.index), 0, NULL, &found), 0);
        cr_assert(found.gl_pathc == 2 && unlink(found.gl_pathv[lost]) == 0);
        globfree(&found);
        cr_assert_eq(blocks_to_find("t.csv", "key='k9e3779b1'"), blocks);
    }
}

Test(index_room, a_table_whose_bloom_filters_are_refused_is_not_indexed_at_every_read)
{
    fixture_put_rows("t.csv", WITH_BLOOMS);
    signal(SIGXFSZ, SIG_IGN);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){80 << 10, RLIM_INFINITY}), 0);
    cr_assert_eq(blocks_to_find("t.csv", "n=1"), 1);
    cr_assert_eq(files_in_index(".volume"), 1);
    fixture_stop();
    cr_assert_eq(expect_view(ANN, "t.csv?where=n<0&header=0", "").scanned, 0);
}

Test(index_room, a_volume_that_cannot_be_removed_is_passed_over)
{
    mount_index_disk("size=128k");
    fixture_put_rows("old.csv", FEW_BLOCKS);
    blocks_to_find("old.csv", "n=1");
    fixture_stop();
    glob_t found;
    cr_assert_eq(glob(fixture_text("%s/*.volume", fixture.options.index), 0, NULL, &found), 0);
    cr_assert_eq(mount(found.gl_pathv[0], found.gl_pathv[0], NULL, MS_BIND, NULL), 0);
    struct statvfs disk;
    cr_assert_eq(statvfs(fixture.options.index, &disk), 0);
    fixture_put(fixture_text("%s/ballast", fixture.options.index),
                fixture_text("%*s", (int)(disk.f_bfree * disk.f_frsize), ""));
    fixture_put_rows("t.csv", FEW_BLOCKS);
    cr_assert_gt(blocks_to_find("t.csv", "n=1"), 1);
    cr_assert_eq(umount(found.gl_pathv[0]), 0);
    globfree(&found);
    unmount_index_disk();
}
