/* Deadlines and metrics through a real mount, and deadlines of `cridfs query`. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/mounted.h"

enum { ANN = 2001, BEN = 2002 };
static const char TABLE[] = "id\n1\n2\n";
/* Each row backtracks for long, though within the match limit: minutes in all. */
#define SLOW_VIEW "slow.csv?where=s~'^(a+)+$'"

static void prepare(void)
{
    mounted_prepare();
    cr_assert_eq(mkdir(mounted_path("data/in"), 0700), 0);
    mounted_put("t.csv", "w", TABLE);
    mounted_put("slow.csv", "w", mounted_table("s\n", "aaaaaaaaaaaaaaaab%d\n", 200000));
    mounted_put("cridfs.yaml", "w",
                "users: {}\ntables: {'*': {}}\naudit: ../audit.jsonl\n"
                "uploads: {'in/*.csv': {allow: ''}}\n");
}

TestSuite(mount_deadline, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

static int open_error(uid_t uid, const char *name)
{
    int fd = mounted_open(uid, name, O_RDONLY);
    return fd < 0 ? errno : close(fd);
}

static bool audit_has(const char *part)
{
    int fd = open(mounted_path("audit.jsonl"), O_RDONLY);
    const char *text = mounted_drain(fd);
    close(fd);
    return text && strstr(text, part);
}

static bool is_idle(pid_t daemon)
{
    clockid_t clock;
    struct timespec before, after;
    cr_assert_eq(clock_getcpuclockid(daemon, &clock), 0);
    clock_gettime(clock, &before);
    usleep(50000);
    clock_gettime(clock, &after);
    return before.tv_sec == after.tv_sec && before.tv_nsec == after.tv_nsec;
}

Test(mount_deadline, a_miss_is_etime_with_a_reason_and_its_work_stops)
{
    pid_t daemon = mounted_start(NULL);
    long long size;
    cr_expect_eq(mounted_stat(ANN, SLOW_VIEW "&deadline=50ms", &size), ETIME);
    cr_expect_eq(open_error(ANN, SLOW_VIEW "&deadline=50ms"), ETIME);
    cr_expect(strstr(mounted_read(ANN, ".cridfs/errors"), "sample= or every="));
    AWAIT(audit_has("ETIME"));
    AWAIT(is_idle(daemon));
    cr_expect_eq(mounted_metric("deadlines_missed_total"), 2);
    cr_expect_eq(mounted_metric("deadlines_met_total"), 0);
    cr_expect_eq(mounted_metric("views_computed_total"), 0);
    mounted_stop();
}

static void open_slow_view(const void *name)
{
    READER_CHECK(open(name, O_RDONLY) >= 0);
}

Test(mount_deadline, a_miss_leaves_other_readers_of_the_view_waiting)
{
    pid_t daemon = mounted_start(NULL);
    pid_t patient =
        mounted_spawn(ANN, open_slow_view, mounted_path("mnt/%s", SLOW_VIEW "&deadline=1h"));
    AWAIT(mounted_metric("blocks_read_total") > 0);
    cr_expect_eq(open_error(ANN, SLOW_VIEW "&deadline=20ms"), ETIME);
    cr_expect_not(is_idle(daemon));
    cr_expect_eq(waitpid(patient, NULL, WNOHANG), 0);
    kill(patient, SIGKILL);
    cr_expect_not(mounted_join(patient));
    AWAIT(is_idle(daemon));
    mounted_stop();
}

Test(mount_deadline, a_view_that_is_ready_too_late_is_refused)
{
    mounted_start(NULL);
    cr_expect_eq(open_error(ANN, "t.csv?where=id=2&deadline=0.001ms"), ETIME);
    cr_expect_eq(open_error(ANN, "t.csv?stream&deadline=0.001ms"), ETIME);
    mounted_stop();
}

Test(mount_deadline, an_open_after_a_stat_meets_its_deadline_from_the_cache)
{
    mounted_start(NULL);
    long long size;
    cr_expect_eq(mounted_stat(ANN, "t.csv?where=id=2&deadline=1h", &size), 0);
    cr_expect_str_eq(mounted_read(ANN, "t.csv?where=id=2&deadline=1h"), "id\n2\n");
    cr_expect_eq(mounted_metric("cache_hits_total"), 1);
    cr_expect_eq(mounted_metric("cache_misses_total"), 1);
    cr_expect_eq(mounted_metric("deadlines_met_total"), 2);
    mounted_stop();
}

Test(mount_deadline, the_time_that_a_descriptor_is_held_does_not_count)
{
    mounted_start(NULL);
    int path = mounted_open(0, "t.csv?where=id=1&deadline=1s", O_PATH);
    int file = mounted_open(0, "t.csv?where=id=2&deadline=1s", O_RDONLY);
    int stream = mounted_open(0, "t.csv?stream&deadline=1s", O_RDONLY);
    usleep(1050000);
    struct stat status;
    cr_expect(fstat(path, &status) == 0 && status.st_size == 5);
    cr_expect(fstat(file, &status) == 0 && status.st_size == 5);
    cr_expect_str_eq(mounted_drain(file), "id\n2\n");
    cr_expect_str_eq(mounted_drain(stream), TABLE);
    close(path);
    close(file);
    close(stream);
    mounted_stop();
}

static struct command_outcome query(const char *view)
{
    return mounted_command("query", mounted_path("data"), view, "--index", mounted_path("index"),
                           NULL);
}

Test(mount_deadline, a_query_that_misses_prints_no_row)
{
    struct command_outcome late = query(SLOW_VIEW "&deadline=50ms");
    cr_expect_neq(late.status, 0);
    cr_expect(strstr(late.output, "deadline cannot be met"), "%s", late.output);
    cr_expect_neq(strncmp(late.output, "s\n", 2), 0);
    cr_expect_neq(query("t.csv?stream&deadline=0.001ms").status, 0);
    cr_expect_str_eq(query("t.csv?deadline=1h").output, TABLE);
    cr_expect_str_eq(query("t.csv?stream&deadline=1h").output, TABLE);
}

static void expect_prometheus_text(const char *text)
{
    static const char FAMILIES[] =
        "^(# HELP cridfs_[a-z_]+ [^\n]+\n# TYPE cridfs_[a-z_]+ (counter|gauge|histogram)\n"
        "(cridfs_[a-z_]+([{][a-z]+=\"[a-z]+\"(,le=\"([0-9.]+|[+]Inf)\")?[}])? [0-9.]+\n)+)+$";
    regex_t pattern;
    cr_assert_eq(regcomp(&pattern, FAMILIES, REG_EXTENDED | REG_NOSUB), 0);
    cr_expect_eq(regexec(&pattern, text, 0, NULL, 0), 0, "%s", text);
    regfree(&pattern);
}

Test(mount_deadline, metrics_tell_views_with_a_deadline_from_the_rest)
{
    mounted_start(NULL);
    cr_expect_eq(open_error(ANN, "t.csv?where=id=1"), 0);
    cr_expect_eq(open_error(ANN, "t.csv?where=id=2"), 0);
    cr_expect_eq(open_error(ANN, "t.csv?where=id=3&deadline=1h"), 0);
    expect_prometheus_text(mounted_read(0, ".cridfs/metrics"));
    cr_expect_eq(mounted_metric("view_ready_seconds_count{deadline=\"no\"}"), 2);
    cr_expect_eq(mounted_metric("view_ready_seconds_bucket{deadline=\"no\",le=\"+Inf\"}"), 2);
    cr_expect_eq(mounted_metric("view_ready_seconds_bucket{deadline=\"yes\",le=\"100\"}"), 1);
    cr_expect_eq(mounted_metric("deadlines_met_total"), 1);
    AWAIT(mounted_metric("queue_depth") == 0);
    mounted_stop();
}

static void fail_to_truncate(const void *fd)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", *(const int *)fd);
    READER_CHECK(truncate(path, 3) < 0 && errno == EACCES);
}

Test(mount_deadline, another_user_cannot_truncate_an_upload)
{
    mounted_start(NULL);
    int fd = mounted_open(ANN, "in/new.csv", O_WRONLY | O_CREAT | O_TRUNC);
    cr_assert_eq(write(fd, TABLE, strlen(TABLE)), (ssize_t)strlen(TABLE));
    cr_expect(mounted_join(mounted_spawn(BEN, fail_to_truncate, &fd)));
    cr_expect_eq(close(fd), 0);
    cr_expect_str_eq(mounted_read(ANN, "in/new.csv"), TABLE);
    mounted_stop();
}
