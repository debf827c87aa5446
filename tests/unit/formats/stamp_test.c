/* Writes through a mapping, which set no time while their page is dirty. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/fixture.h"

TestSuite(stamp, .init = fixture_setup, .fini = fixture_teardown);

enum { READER = 4000, PAGE = 4096 };

/* Its first page is dirty, and it has no descriptor left. */
static char *map_dirty(const char *path)
{
    int fd = open(path, O_RDWR);
    char *map = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    cr_assert(map != MAP_FAILED && close(fd) == 0);
    *(volatile char *)map = *map;
    return map;
}

static void replace_and_unmap(char *map, const char *old, const char *new)
{
    for (char *at = strstr(map, old); *new;)
        *at++ = *new ++;
    cr_assert_eq(munmap(map, PAGE), 0);
}

Test(stamp, a_mapped_write_reaches_the_index_and_the_version)
{
    fixture_put("t.csv", "id,n\n1,10\n2,20\n");
    char *map = map_dirty("t.csv");
    struct answer before = expect_view(READER, "t.csv?where=n>50", "id,n\n");
    fixture_stop();
    replace_and_unmap(map, "20", "90");
    struct answer after = expect_view(READER, "t.csv?where=n>50", "id,n\n2,90\n");
    cr_assert(!digest_equal(&before.identity.key, &after.identity.key));
    cr_assert_str_neq(before.identity.version.string, after.identity.version.string);
}

Test(stamp, a_mapped_write_withdraws_a_consent)
{
    fixture_policy("users: {4000: []}\npurposes: {ads: {allow: '', basis: consent}}\n"
                   "tables: {t.csv: {subject: id, consents: c.csv, purposes: {ads: {columns: "
                   "[id]}}}}\n");
    fixture_put("t.csv", "id\n1\n");
    fixture_put("c.csv", "subject,purpose,optional,until\n1,ads,,2099-01-01\n");
    char *map = map_dirty("c.csv");
    expect_view(READER, "t.csv?purpose=ads", "id\n1\n");
    replace_and_unmap(map, "2099", "2001");
    expect_view(READER, "t.csv?purpose=ads", "id\n");
}

Test(stamp, a_file_that_is_only_held_open_is_not_read_again)
{
    fixture_put("t.csv", fixture_text("id,n\n1,10\nx%010000d,20\n", 0)); /* too long to be small */
    int fd = open("t.csv", O_WRONLY | O_APPEND);
    cr_assert_gt(expect_view(READER, "t.csv?where=n>50", "id,n\n").scanned, 0);
    fixture_stop();
    cr_assert_eq(expect_view(READER, "t.csv?where=n>50", "id,n\n").scanned, 0);
    close(fd);
}

Test(stamp, in_memory_it_moves_when_the_writer_closes)
{
    char path[] = "/dev/shm/cridfs-stamp-XXXXXX";
    int writer = mkstemp(path), fd = open(path, O_RDONLY);
    cr_assert(fd >= 0 && unlink(path) == 0 && write(writer, "old", 3) == 3 && close(writer) == 0);
    char *map = map_dirty(fd_path(fd).string);
    struct stamp before, still, after;
    cr_assert(stamp_at(fd_path(fd).string, &before));
    stamp_settle(fd, &before);
    cr_assert(stamp_at(fd_path(fd).string, &still) && stamp_equal(&before, &still));
    replace_and_unmap(map, "old", "new");
    cr_assert(stamp_at(fd_path(fd).string, &after) && !stamp_equal(&before, &after));
    close(fd);
}
