/* Limits through a real mount: each has its refusal, and one user who reaches them all leaves
 * enough for another. */
#include <criterion/criterion.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/limits.h"
#include "tests/support/mounted.h"

enum { GREEDY = 2001, MODEST = 2002, ROWS = 10000, MOST_OPEN = 4000, MIB = 1 << 20 };
/* More than 2 MiB, which a daemon with 8 MiB has to spill. */
#define SORT "t.csv?let=pad=concat(text,text)&sort=pad"

static int held[MOST_OPEN];
static size_t held_count;

static void prepare(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    mounted_prepare();
    cr_assert_eq(mkdir(mounted_path("data/in"), 0700), 0);
    mounted_put("cridfs.yaml", "w",
                "users: {2001: [a], 2002: [a]}\ntables: {'*': {}}\n"
                "uploads: {'in/*.csv': {allow: a}}\n");
    mounted_put("t.csv", "w", mounted_table("id,text\n", "%d,k%070d\n", ROWS));
}

TestSuite(mount_limits, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

static const char *repeated(const char *part, int count)
{
    return mounted_table("", part, count);
}

Test(mount_limits, each_is_refused_by_name)
{
    const char *open = repeated("(", MAX_NESTING + 1), *shut = repeated(")", MAX_NESTING + 1);
    mounted_put("long.csv", "w", mounted_text("a,b\n1,%*s\n", MAX_ROW_BYTES, "x"));
    mounted_put("wide.csv", "w", mounted_text("a%s\n", repeated(",b", MAX_COLUMNS)));
    mounted_put("deep.csv", "w", mounted_text("a,@label\n1,%sa%s\n2,a\n", open, shut));
    mounted_put("slow.csv", "w", mounted_text("s\n%sb\n", repeated("a", 60)));
    mounted_start_with("--memory", "8MiB", "--index-size", "1MiB", NULL);

    mounted_expect_refusal(GREEDY, "long.csv", E2BIG, "16 MiB");
    mounted_expect_refusal(GREEDY, "wide.csv", E2BIG, "columns");
    mounted_expect_refusal(GREEDY, mounted_text("t.csv?where=%sid=1%s", open, shut), E2BIG, "64");
    cr_expect_str_eq(mounted_read(GREEDY, "deep.csv"), "a\n2\n");
    mounted_expect_refusal(GREEDY, mounted_text("t.csv?let=x=id*%s", repeated("9", MAX_DIGITS)),
                           E2BIG, "38");
    mounted_expect_refusal(GREEDY, "slow.csv?where=s~'^(a+)+$'", E2BIG, "regular expression");
    mounted_expect_refusal(GREEDY, SORT, E2BIG, "--index-size");
    /* Older kernels refuse it themselves. */
    int code = mounted_stat(GREEDY, mounted_text("t.csv?limit=%0*d", MAX_VIEW_NAME, 1), NULL);
    cr_expect(code == ENAMETOOLONG ||
              (code == E2BIG && strstr(mounted_last_error(GREEDY), "name")));
    mounted_stop();
}

static void expect_served(uid_t uid)
{
    static int offset;
    offset++;
    cr_assert_str_eq(mounted_read(uid, mounted_text("t.csv?cols=id&offset=%d&limit=1", offset)),
                     mounted_text("id\n%d\n", offset + 1));
    cr_assert_not_null(strstr(mounted_list(uid, ""), "t.csv"));
    cr_assert_gt(strlen(mounted_read(uid, mounted_text("t.csv?stream&offset=%d", offset))), ROWS);
    cr_assert_eq(mounted_stat(uid, mounted_text(SORT "&offset=%d", offset), NULL), 0, "%s",
                 mounted_last_error(uid));
    int fd = mounted_open(uid, mounted_text("in/%d.csv", offset), O_WRONLY | O_CREAT);
    cr_assert(ftruncate(fd, (off_t)6 * MIB) == 0 && ftruncate(fd, 0) == 0, "%m");
    cr_assert(write(fd, "a\n1\n", 4) == 4 && close(fd) == 0);
}

/* Opens names that are made from a rising number, and keeps them open, until one is refused. */
static void flood(const char *format, int flags, int code)
{
    int fd = 0;
    while (fd >= 0 && held_count < MOST_OPEN)
        if ((fd = mounted_open(GREEDY, mounted_text(format, (int)held_count), flags)) >= 0)
            held[held_count++] = fd;
    cr_assert(fd < 0 && errno == code, "%s: after %zu: %m", format, held_count);
    cr_assert_gt(held_count, 1, "%s", format);
}

static void let_go(void)
{
    while (held_count)
        close(held[--held_count]);
}

/* The kernel tells of a close after it has returned. */
static void expect_recovery(void)
{
    expect_served(MODEST);
    let_go();
    AWAIT(mounted_stat(GREEDY, SORT, NULL) == 0);
    AWAIT(close(mounted_open(GREEDY, "t.csv?limit=1", O_RDONLY)) == 0);
}

static void start(void)
{
    mounted_start_with("--memory", "8MiB", "--index-size", "32MiB", NULL);
}

Test(mount_limits, streams_and_followers_leave_room_for_others)
{
    start();
    flood("t.csv?stream&offset=%d", O_RDONLY, E2BIG);
    expect_recovery();
    flood("t.csv?follow&offset=%d", O_RDONLY, E2BIG);
    expect_recovery();
    mounted_stop();
}

Test(mount_limits, wide_and_packed_tables_count_for_their_memory)
{
    enum { FEW = 100 }; /* far from the limit on files */
    mounted_put("wide.csv", "w", mounted_table("id", ",c%d", MAX_COLUMNS / 4));
    gzFile packed = gzopen(mounted_path("data/packed.csv.gz"), "w");
    cr_assert(gzputs(packed, "a\n1\n") > 0 && gzclose(packed) == Z_OK);
    start();
    flood("wide.csv?stream&offset=%d", O_RDONLY, E2BIG);
    cr_assert_lt(held_count, FEW);
    expect_recovery();
    flood("packed.csv?stream&offset=%d", O_RDONLY, E2BIG);
    cr_assert_lt(held_count, FEW);
    flood("", O_RDONLY, E2BIG); /* folders take the last of it */
    cr_assert(strstr(mounted_last_error(GREEDY), "--memory"));
    expect_recovery();
    mounted_stop();
}

Test(mount_limits, spilled_results_leave_room_for_others)
{
    start();
    flood(SORT "&offset=%d", O_RDONLY, E2BIG);
    cr_assert(strstr(mounted_last_error(GREEDY), "--index-size"));
    expect_recovery();
    mounted_stop();
}

Test(mount_limits, uploads_leave_room_for_others)
{
    start();
    flood("in/.%d", O_WRONLY | O_CREAT, EDQUOT);
    size_t filled = 0;
    while (filled < held_count && ftruncate(held[filled], MIB) == 0)
        filled++;
    cr_assert(errno == E2BIG && filled > 16, "after %zu: %m", filled);
    expect_served(MODEST);
    let_go();
    mounted_stop();
}

Test(mount_limits, open_folders_and_status_files_leave_room_for_others)
{
    start();
    for (int i = 0; i < 100; i++)
        mounted_stat(GREEDY, mounted_text("t.csv?cols=x%0900d", i), NULL);
    flood(".cridfs/errors", O_RDONLY, E2BIG);
    cr_assert_lt(held_count, MOST_OPEN / 4);

    /* What is left is too little for another copy of the errors, but not for some folders. */
    char entries[1024];
    for (int fd; held_count < MOST_OPEN && (fd = mounted_open(GREEDY, "", O_RDONLY)) >= 0;)
        getdents64(held[held_count++] = fd, entries, sizeof entries);
    cr_assert_eq(errno, E2BIG);
    expect_recovery();
    mounted_stop();
}

static void look_up(const void *path)
{
    struct stat status;
    stat(path, &status);
}

Test(mount_limits, slow_lookups_leave_time_for_others)
{
    enum { LOOKUPS = 40 }; /* more than may run at once */
    mounted_put("slow.csv", "w", mounted_table("s\n", "aaaaaaaaaaaaaaaab%d\n", 100000));
    start();
    pid_t waiters[LOOKUPS];
    for (int i = 0; i < LOOKUPS; i++)
        waiters[i] = mounted_spawn(GREEDY, look_up,
                                   mounted_path("mnt/slow.csv?where=s~'^(a+)+$'&offset=%d", i));
    AWAIT(mounted_metric("cache_misses_total") >= LOOKUPS);
    cr_assert_str_eq(mounted_read(MODEST, "t.csv?cols=id&where=id=7"), "id\n7\n");
    cr_assert_str_eq(mounted_read(GREEDY, "t.csv?cols=id&limit=1&deadline=100s"), "id\n1\n");
    for (int i = 0; i < LOOKUPS; i++)
        kill(waiters[i], SIGKILL);
    for (int i = 0; i < LOOKUPS; i++)
        cr_expect_not(mounted_join(waiters[i]), "it was not slow");
    mounted_stop();
}
