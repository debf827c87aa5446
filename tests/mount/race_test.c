/* Several users run every kind of work on several threads, while the source grows and the policy is
 * reloaded. It is meant for `make test-races`, and checks the answers too. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/mounted.h"

enum { FIRST_USER = 2001, USERS = 3, ROWS = 16000, ROUNDS = 2 };

static const char POLICY[] =
    "users: {2001: [a], 2002: [a], 2003: [a, c]}\ntables: {'*': {}}\naudit: ../audit.jsonl\n"
    "uploads: {'in/*.csv': {allow: a, query: 'cols=id'}}\n"
    "views: {p.csv: {process: 'on \"t.csv\" { emit id = id }'}}\n";

/* Each gives the ids in order. */
static const char *const VIEWS[] = {
    "t.csv?where=text~'^k'",
    "t.csv?stream",
    "t.csv?deadline=100s",
    "t.csv?sort=text",
    "t.csv?let=pad=concat(text,text)&sort=pad&stream",
    "t.csv?group=id,text&agg=median(id),count_distinct(text)",
    "t.csv?join=u.csv(id)",
    "t.csv?part=1of1",
    "p.csv?auths=a",
    "set?where=id>0",
};
static const char *ids;

static void prepare(void)
{
    mounted_prepare();
    cr_assert(!mkdir(mounted_path("data/in"), 0700) && !mkdir(mounted_path("data/set"), 0700));
    const char *table = mounted_table("id,text,@label\n", "%1$d,k%2$060d,a\n%1$d,no,b\n", ROWS);
    mounted_put("cridfs.yaml", "w", POLICY);
    mounted_put("t.csv", "w", table);
    mounted_put("set/1.csv", "w", table);
    mounted_put("set/2.csv", "w", "id\n0\n");
    mounted_put("u.csv", "w", mounted_table("id,x\n", "%d,%d\n", ROWS / 4));
    ids = mounted_table("id\n", "%d\n", ROWS);
}

TestSuite(mount_race, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

static void expect_ids(const char *path)
{
    int fd = open(path, O_RDONLY);
    const char *got = fd < 0 ? NULL : mounted_drain(fd);
    reader_check(got && strcmp(got, ids) == 0, path, __FILE__, __LINE__);
    close(fd);
}

static void work(const void *unused)
{
    (void)unused;
    for (size_t i = 0; i < ROUNDS * COUNT_OF(VIEWS); i++) {
        /* In the first round all ask for the same at once. */
        size_t view = i < COUNT_OF(VIEWS) ? i : (i + getuid()) % COUNT_OF(VIEWS);
        expect_ids(mounted_path("mnt/%s&cols=id", VIEWS[view]));
    }
    const char *path = mounted_path("mnt/in/%d.csv", getuid());
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    READER_CHECK(write(fd, ids, strlen(ids)) == (ssize_t)strlen(ids) && close(fd) == 0);
    expect_ids(path);
    expect_ids(mounted_path("mnt/t.csv?follow&cols=id&limit=%d", ROWS));
}

static bool is_running(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && !info.si_pid;
}

Test(mount_race, every_kind_of_work_with_appends_and_reloads)
{
    pid_t daemon = mounted_start_with("--threads", "3", "--memory", "24MiB", NULL);
    pid_t users[USERS];
    for (int i = 0; i < USERS; i++)
        users[i] = mounted_spawn((uid_t)(FIRST_USER + i), work, NULL);
    for (int i = 0; i < USERS; i++) {
        for (; is_running(users[i]); usleep(50000)) {
            mounted_put("t.csv", "a", "0,no,b\n");
            kill(daemon, SIGHUP);
            mounted_metric("memory_bytes");
            mounted_stat(FIRST_USER, "t.csv?sort=-text&deadline=2ms", NULL);
        }
        cr_expect(mounted_join(users[i]), "%s", mounted_last_error((uid_t)(FIRST_USER + i)));
    }
    mounted_stop();
    cr_expect_eq(mounted_command("audit", "verify", mounted_path("audit.jsonl"), NULL).status, 0);
}

enum { LARGE_ROWS = 48000 };

/* Each name is new, so that no result is cached. */
static void ask_of_columns(const void *unused)
{
    (void)unused;
    const char *wanted = mounted_text("y,n,s,m\n2024,%d,%d,3\n", LARGE_ROWS, 3 * LARGE_ROWS);
    for (int round = 0; round < 4; round++) {
        const char *path = mounted_path("mnt/large.csv?where=kind='k'&group=y=left(day,4)"
                                        "&agg=n=count(),s=sum(v*1),m=median(v)&limit=%d",
                                        getuid() + 10 * round);
        int fd = open(path, O_RDONLY);
        const char *got = fd < 0 ? NULL : mounted_drain(fd);
        reader_check(got && strcmp(got, wanted) == 0, path, __FILE__, __LINE__);
        close(fd);
    }
}

Test(mount_race, columns_are_stored_and_read_by_many_while_their_table_grows)
{
    mounted_put("large.csv", "w",
                mounted_table("id,kind,day,v,note,@label\n",
                              "%1$d,k,2024-01-31,3,n%2$070d,a\n%1$d,k,2025-01-01,4,,b\n",
                              LARGE_ROWS));
    mounted_start_with("--threads", "3", NULL);
    pid_t users[USERS];
    for (int i = 0; i < USERS; i++)
        users[i] = mounted_spawn((uid_t)(FIRST_USER + i), ask_of_columns, NULL);
    for (int i = 0; i < USERS; i++) {
        mounted_put("large.csv", "a", "0,j,2024-01-01,1,,a\n");
        cr_expect(mounted_join(users[i]), "%s", mounted_last_error((uid_t)(FIRST_USER + i)));
    }
    cr_expect_gt(mounted_metric("column_bytes_total"), 0);
    mounted_stop();
}

static void read_one_row(const void *number)
{
    int id = *(const int *)number;
    const char *path = mounted_path("mnt/t.csv?sort=text&where=id>=%d&limit=1&cols=id", id);
    const char *got = mounted_drain(open(path, O_RDONLY));
    READER_CHECK(got && strcmp(got, mounted_text("id\n%d\n", id)) == 0);
}

Test(mount_race, views_beyond_those_that_may_run_at_once_wait_their_turn)
{
    enum { READERS = 48 };
    pid_t daemon = mounted_start("64MiB"), readers[READERS];
    kill(daemon, SIGSTOP); /* so that they all ask at once */
    for (int id = 1; id <= READERS; id++)
        readers[id - 1] = mounted_spawn(FIRST_USER, read_one_row, &id);
    kill(daemon, SIGCONT);
    for (int i = 0; i < READERS; i++)
        cr_expect(mounted_join(readers[i]));
    mounted_stop();
}
