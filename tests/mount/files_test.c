/* Views as files, through a real mount. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/mounted.h"

enum { CLEARED = 2001, PLAIN = 2002 };
static const char POLICY[] = "users: {2001: [pii]}\n"
                             "tables:\n"
                             "  '*': {public: '*'}\n"
                             "  t.csv: {public: '*', columns: {mail: {label: pii}}}\n"
                             "  secret.csv: {label: pii}\n";

static void prepare(void)
{
    mounted_prepare();
    mounted_put("cridfs.yaml", "w", POLICY);
    mounted_put("t.csv", "w", "id,mail\n1,a\n2,b\n");
    mounted_put("secret.csv", "w", "n\n1\n");
}

TestSuite(mount_files, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

struct expectation {
    const char *path;
    const char *bytes;
};

/* The size is not asked for before `sendfile`, which trusts what the kernel has. */
static void check_every_way_of_reading(const char *path, const char *want)
{
    ssize_t size = (ssize_t)strlen(want);
    int fd = open(path, O_RDONLY), copy = memfd_create("copy", 0);
    READER_CHECK(fd >= 0 && copy >= 0);
    while (sendfile(copy, fd, NULL, 1 << 20) > 0)
        continue;
    READER_CHECK(lseek(copy, 0, SEEK_END) == size && lseek(fd, 0, SEEK_END) == size);
    for (int i = 0; i < 2; i++) {
        char *mapped = mmap(NULL, size, PROT_READ, MAP_SHARED, i ? copy : fd, 0);
        READER_CHECK(mapped != MAP_FAILED && memcmp(mapped, want, size) == 0);
        munmap(mapped, size);
    }
    char tail[8];
    READER_CHECK(pread(fd, tail, sizeof tail, size - 3) == 3 && !memcmp(tail, want + size - 3, 3));
    close(fd);
    close(copy);
    struct stat status;
    READER_CHECK(stat(path, &status) == 0 && status.st_size == size);
    READER_CHECK(status.st_blocks * 512 >= size);
}

static void read_over_and_over(const void *argument)
{
    const struct expectation *want = argument;
    for (int round = 0; round < 150; round++) {
        char path[256]; /* New names keep placeholders in the race. */
        snprintf(path, sizeof path, "%s?limit=%d", want->path, 100000 + round / 10);
        check_every_way_of_reading(path, want->bytes);
    }
}

Test(mount_files, users_race_on_one_path)
{
    struct expectation wants[] = {
        {mounted_path("mnt/t.csv"), mounted_table("id,mail\n", "%d,user%d@example.org\n", 2000)},
        {mounted_path("mnt/t.csv"), mounted_table("id,mail\n", "%d,\n", 2000)}};
    mounted_put("t.csv", "w", wants[0].bytes);
    mounted_start(NULL);
    const uid_t users[] = {CLEARED, PLAIN, CLEARED, PLAIN + 1};
    pid_t readers[COUNT_OF(users)];
    for (size_t i = 0; i < COUNT_OF(users); i++)
        readers[i] = mounted_spawn(users[i], read_over_and_over, &wants[i % 2]);
    for (size_t i = 0; i < COUNT_OF(users); i++)
        cr_expect(mounted_join(readers[i]));
    mounted_stop();
}

static void append_without_end(const void *path)
{
    int fd = open(path, O_WRONLY | O_APPEND);
    for (int row = 1; row < 1000000 && dprintf(fd, "%d\n", row) > 0; row++)
        usleep(50);
}

static void read_growing_table(const void *path)
{
    size_t least = 0;
    for (int round = 0; round < 20; round++) {
        int fd = open(path, O_RDONLY);
        READER_CHECK(fd >= 0);
        const char *text = mounted_drain(fd);
        struct stat status;
        size_t len = text ? strlen(text) : 0;
        READER_CHECK(fstat(fd, &status) == 0 && (size_t)status.st_size == len);
        READER_CHECK(text && len >= least && strncmp(text, "n\n", 2) == 0);
        least = len;
        close(fd);
    }
}

Test(mount_files, appends_never_fail_an_open)
{
    mounted_put("log.csv", "w", "n\n");
    mounted_start(NULL);
    pid_t writer = mounted_spawn(0, append_without_end, mounted_path("data/log.csv"));
    pid_t one = mounted_spawn(PLAIN, read_growing_table, mounted_path("mnt/log.csv"));
    pid_t other = mounted_spawn(PLAIN, read_growing_table, mounted_path("mnt/log.csv"));
    cr_expect(mounted_join(one));
    cr_expect(mounted_join(other));
    kill(writer, SIGKILL);
    mounted_join(writer);
    mounted_stop();
}

Test(mount_files, an_open_file_keeps_its_version)
{
    mounted_start(NULL);
    int fd = mounted_open(CLEARED, "t.csv", O_RDONLY);
    mounted_put("t.csv", "a", "3,c\n");
    cr_expect_str_eq(mounted_read(CLEARED, "t.csv"), "id,mail\n1,a\n2,b\n3,c\n");
    cr_expect_str_eq(mounted_drain(fd), "id,mail\n1,a\n2,b\n");
    close(fd);
    mounted_stop();
}

static int reopen(uid_t uid, int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    setfsuid(uid);
    int again = open(path, O_RDONLY | O_CLOEXEC);
    setfsuid(0);
    return again;
}

Test(mount_files, a_descriptor_reopens_only_for_its_user)
{
    mounted_start(NULL);
    const int flags[] = {O_PATH, O_RDONLY}; /* a placeholder, then a view */
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        int fd = mounted_open(CLEARED, "t.csv", flags[i]);
        cr_expect(reopen(PLAIN, fd) < 0 && errno == EACCES);
        cr_expect(reopen(0, fd) < 0 && errno == EACCES);
        int again = reopen(CLEARED, fd);
        cr_assert_geq(again, 0, "%s", strerror(errno));
        cr_expect_str_eq(mounted_drain(again), "id,mail\n1,a\n2,b\n");
        close(again);
        close(fd);
    }
    mounted_stop();
}

Test(mount_files, a_reopen_meets_the_new_policy)
{
    mounted_start(NULL);
    mounted_read(CLEARED, "secret.csv");
    int fd = mounted_open(CLEARED, "secret.csv", O_PATH);
    mounted_put("cridfs.yaml", "w", "users: {2001: [other]}\ntables: {'*': {label: pii}}\n");
    cr_assert_eq(mounted_command("reload", mounted_path("mnt"), NULL).status, 0);
    cr_expect(reopen(CLEARED, fd) < 0 && errno == ENOENT);
    close(fd);
    mounted_stop();
}

Test(mount_files, a_cold_read_resolves_its_name_once)
{
    mounted_start(NULL);
    cr_expect_str_eq(mounted_read(CLEARED, "t.csv?cols=1"), "id\n1\n2\n");
    cr_expect_eq(mounted_metric("names_resolved_total"), 1);
    mounted_stop();
}

static void expect_reopened(int fd, const char *bytes)
{
    int again = reopen(CLEARED, fd);
    cr_assert_geq(again, 0, "%s", strerror(errno));
    cr_expect_str_eq(mounted_drain(again), bytes);
    close(again);
    close(fd);
}

Test(mount_files, a_held_placeholder_opens_the_sources_of_that_moment)
{
    cr_assert_eq(mkdir(mounted_path("data/days"), 0755), 0);
    mounted_put("cridfs.yaml", "w", "users: {2001: [pii]}\ntables: {'*': {}}\n");
    mounted_put("days/1.csv", "w", "n\n1\n");
    mounted_put("bad.csv", "w", "n\n\"1\n");
    cr_assert_eq(symlink("bad.csv", mounted_path("data/link.csv")), 0);
    mounted_start(NULL);

    int fd = mounted_open(CLEARED, "days?cols=n", O_PATH);
    mounted_put("days/2.csv", "w", "n\n2\n");
    expect_reopened(fd, "n\n1\n2\n");

    fd = mounted_open(CLEARED, "days/1.csv", O_PATH);
    mounted_read(CLEARED, "days/1.csv"); /* so the version of the lookup is in the cache */
    mounted_put("days/1.csv", "a", "3\n");
    expect_reopened(fd, "n\n1\n3\n");

    fd = mounted_open(CLEARED, "link.csv", O_PATH);
    cr_assert_eq(unlink(mounted_path("data/link.csv")), 0);
    cr_assert_eq(symlink("days/2.csv", mounted_path("data/link.csv")), 0);
    expect_reopened(fd, "n\n2\n");
    mounted_stop();
}

Test(mount_files, a_held_placeholder_meets_the_new_policy)
{
    mounted_start(NULL);
    int fd = mounted_open(CLEARED, "secret.csv", O_PATH);
    mounted_put("cridfs.yaml", "w", "users: {2001: [other]}\ntables: {'*': {label: pii}}\n");
    cr_assert_eq(mounted_command("reload", mounted_path("mnt"), NULL).status, 0);
    cr_expect(reopen(CLEARED, fd) < 0 && errno == ENOENT);
    cr_expect_eq(mounted_metric("views_computed_total"), 0);
    close(fd);
    mounted_stop();
}

/* A daemon in a PID namespace of its own gets pid 0 with every request from outside. */
static void mount_in_pid_namespace(const void *unused)
{
    (void)unused;
    READER_CHECK(unshare(CLONE_NEWPID) == 0);
    pid_t pid = fork();
    if (pid == 0) {
        const char *program = getenv("CRIDFS");
        setenv("LSAN_OPTIONS", "detect_leaks=0", true); /* It needs a /proc of that namespace. */
        execl(program ? program : "", "cridfs", "mount", mounted_path("data"), mounted_path("mnt"),
              "-f", "--index", mounted_path("index"), NULL);
        _exit(127);
    }
    READER_CHECK(mounted_join(pid));
}

Test(mount_files, callers_with_no_pid_get_whole_files)
{
    struct expectation want = {mounted_path("mnt/t.csv"),
                               mounted_table("id,mail\n", "%d,user%d@example.org\n", 2000)};
    mounted_put("t.csv", "w", want.bytes);
    pid_t daemon = mounted_spawn(0, mount_in_pid_namespace, NULL);
    AWAIT(mounted_stat(0, ".cridfs", NULL) == 0);
    pid_t one = mounted_spawn(CLEARED, read_over_and_over, &want);
    pid_t other = mounted_spawn(CLEARED, read_over_and_over, &want);
    cr_expect(mounted_join(one));
    cr_expect(mounted_join(other));
    cr_assert_eq(mounted_command("umount", mounted_path("mnt"), NULL).status, 0);
    cr_expect(mounted_join(daemon));
}

Test(mount_files, stat_then_open_computes_once)
{
    mounted_start(NULL);
    long long size = 0;
    cr_assert_eq(mounted_stat(PLAIN, "t.csv?where=id>1", &size), 0);
    cr_expect_eq(size, (long long)strlen(mounted_read(PLAIN, "view/t.csv?where=id>1")));
    cr_expect_str_eq(mounted_read(PLAIN, "t.csv?where=id>1"), "id,mail\n2,\n");
    cr_expect_eq(mounted_metric("views_computed_total"), 1);
    mounted_stop();
}

Test(mount_files, errors_are_the_readers_own)
{
    mounted_start(NULL);
    cr_expect_eq(mounted_stat(CLEARED, "t.csv?cols=nope", NULL), EINVAL);
    cr_expect(mounted_open(CLEARED, "t.csv?cols=a: b\n\xff", O_RDONLY) < 0 && errno == EINVAL);
    const char *errors = mounted_read(CLEARED, ".cridfs/errors");
    cr_expect(strstr(errors, "Z t.csv?cols=nope: "), "%s", errors);
    cr_expect(strstr(errors, "Z t.csv?cols=a%3A b%0A%FF: "), "%s", errors);

    const char *const probes[] = {".t.csv.crc", "t.csv@cols=1.csv.idx", "_SUCCESS"};
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        cr_expect_eq(mounted_stat(PLAIN, probes[i], NULL), ENOENT);
    cr_expect_str_eq(mounted_read(PLAIN, ".cridfs/errors"), "");
    mounted_stop();
}

Test(mount_files, hidden_and_missing_leave_the_same_line)
{
    mounted_start(NULL);
    mounted_read(CLEARED, "secret.csv");
    cr_expect_eq(mounted_stat(PLAIN, "secret.csv", NULL), ENOENT);
    cr_assert_eq(unlink(mounted_path("data/secret.csv")), 0);
    cr_expect_eq(mounted_stat(PLAIN + 1, "secret.csv", NULL), ENOENT);
    const char *hidden = mounted_read(PLAIN, ".cridfs/errors");
    const char *missing = mounted_read(PLAIN + 1, ".cridfs/errors");
    cr_assert(strchr(hidden, ' ') && strchr(missing, ' '));
    cr_expect_str_eq(strchr(hidden, ' '), strchr(missing, ' '));
    mounted_stop();
}

Test(mount_files, listings_and_status_are_per_reader)
{
    cr_assert_eq(mkdir(mounted_path("data/sub"), 0700), 0);
    mounted_put("sub/u.csv", "w", "a\n1\n");
    mounted_start(NULL);
    mounted_read(PLAIN, "t.csv?cols=1");
    cr_expect_str_eq(mounted_list(CLEARED, ""), ". .. secret.csv sub t.csv ");
    cr_expect_str_eq(mounted_list(PLAIN, "view"), ". .. sub t.csv ");
    cr_expect_eq(mounted_stat(PLAIN, "view/view", NULL), ENOENT);
    cr_expect_str_eq(mounted_list(PLAIN, ".cridfs"), ". .. errors whoami ");
    cr_expect_str_eq(mounted_read(CLEARED, ".cridfs/whoami"), "uid: 2001\nauths: pii\n");
    cr_expect_eq(mounted_stat(CLEARED, ".cridfs/metrics", NULL), EACCES);
    struct statvfs figures;
    cr_expect(statvfs(mounted_path("mnt"), &figures) == 0 && figures.f_namemax == 1024);
    mounted_stop();
}

Test(mount_files, the_version_attribute_follows_the_source)
{
    static const char NAME[] = "user.cridfs.version";
    mounted_start(NULL);
    char version[64] = "", names[64], pinned[128];
    cr_assert_gt(getxattr(mounted_path("mnt/t.csv?limit=0"), NAME, version, sizeof version), 0);
    cr_expect_eq(listxattr(mounted_path("mnt/t.csv"), names, sizeof names), sizeof NAME);
    const char *wrong = mounted_path("mnt/t.csv?cols=nope");
    cr_expect(getxattr(wrong, NAME, NULL, 0) < 0 && errno == EINVAL);
    cr_expect(getxattr(mounted_path("mnt/t.csv"), "user.other", NULL, 0) < 0 && errno == ENODATA);

    snprintf(pinned, sizeof pinned, "t.csv?version=%s", version);
    cr_expect_eq(mounted_stat(0, pinned, NULL), 0);
    mounted_put("t.csv", "a", "3,c\n");
    cr_expect_eq(mounted_stat(0, pinned, NULL), ESTALE);
    mounted_stop();
}

Test(mount_files, writes_and_long_names_are_refused)
{
    mounted_start(NULL);
    const char *table = mounted_path("mnt/t.csv"), *fresh = mounted_path("mnt/new.csv");
    cr_expect(open(table, O_WRONLY) < 0 && errno == EACCES);
    cr_expect(open(table, O_RDONLY | O_TRUNC) < 0 && errno == EACCES);
    cr_expect(open(fresh, O_WRONLY | O_CREAT, 0644) < 0 && errno == EACCES);
    cr_expect(mkdir(fresh, 0755) < 0 && errno == EACCES);
    cr_expect(rename(table, fresh) < 0 && errno == EACCES);
    cr_expect(unlink(table) < 0 && errno == EACCES);
    cr_expect(chmod(table, 0600) < 0 && errno == EACCES);
    cr_expect(access(table, W_OK) < 0 && access(table, R_OK) == 0);

    char name[1026];
    snprintf(name, sizeof name, "t.csv?where=id=1%*s", 1024 - 16, "");
    cr_expect_eq(mounted_stat(0, name, NULL), 0);
    snprintf(name, sizeof name, "t.csv?where=id=1%*s", 1025 - 16, "");
    int code = mounted_stat(0, name, NULL);
    cr_expect(code == E2BIG || code == ENAMETOOLONG, "%s", strerror(code));
    mounted_stop();
}

Test(mount_files, a_stream_has_no_size_and_the_same_bytes)
{
    const char *table = mounted_table("id,mail\n", "%d,user%d@example.org\n", 100000);
    mounted_put("t.csv", "w", table);
    mounted_start(NULL);
    long long size = -1;
    cr_expect(mounted_stat(CLEARED, "t.csv?stream", &size) == 0 && size == 0);
    cr_expect_eq(mounted_stat(CLEARED, "t.csv?stream&cols=nope", NULL), EINVAL);
    cr_expect(strcmp(mounted_read(CLEARED, "t.csv?stream"), table) == 0);

    int fd = mounted_open(CLEARED, "t.csv?stream", O_RDONLY);
    char start[3];
    cr_expect(read(fd, start, sizeof start) == 3 && memcmp(start, "id,", 3) == 0);
    cr_expect(lseek(fd, 0, SEEK_SET) < 0 && errno == ESPIPE);
    close(fd);

    fd = mounted_open(CLEARED, "t.csv?stream&where=mail>1", O_RDONLY);
    cr_expect(fd < 0 || !mounted_drain(fd), "a cell that is no number must fail the stream");
    close(fd);
    cr_expect(strstr(mounted_read(CLEARED, ".cridfs/errors"), "user1@example.org"));
    mounted_stop();
}

Test(mount_files, names_are_evicted)
{
    enum { NAMES = 4000 };
    mounted_start("64MiB");
    for (int i = 0; i < NAMES; i++) {
        char name[1024];
        snprintf(name, sizeof name, "t.csv?limit=%d&where=id=1%*s", i, 950, "");
        int fd = mounted_open(0, name, O_PATH);
        cr_assert_geq(fd, 0);
        close(fd);
    }
    AWAIT(mounted_metric("nodes") < NAMES / 2);
    cr_expect_str_eq(mounted_read(0, "t.csv?cols=1"), "id\n1\n2\n");
    mounted_stop();
}
