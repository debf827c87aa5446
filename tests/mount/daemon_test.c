/* The life of a daemon: mounting, reloading, slow work, signals and the end. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fs/mounts.h"
#include "tests/support/mounted.h"

enum { READER = 2001 };
static const char TABLE[] = "id\n1\n";
static const char OPEN[] = "users: {2001: [a]}\ntables: {'*': {}}\n";
static const char CLOSED[] = "users: {2001: [a]}\ntables: {'*': {label: b}}\n";
/* Each row backtracks for long, though within the match limit: minutes in all. */
#define SLOW_VIEW "slow.csv?where=s~'^(a+)+$'"

static void prepare(void)
{
    mounted_prepare();
    mounted_put("t.csv", "w", TABLE);
}

TestSuite(mount_daemon, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

static struct command_outcome mount_on(const char *folder)
{
    return mounted_command("mount", mounted_path("data"), mounted_path("%s", folder), "--index",
                           mounted_path("index"), NULL);
}

static struct command_outcome on_mount(const char *verb)
{
    return mounted_command(verb, mounted_path("mnt"), NULL);
}

static void expect_failure(struct command_outcome done, const char *words)
{
    cr_expect(done.status == 1 && strstr(done.output, words), "%d: %s", done.status, done.output);
}

Test(mount_daemon, mount_returns_when_it_answers)
{
    cr_assert_eq(mount_on("mnt").status, 0);
    cr_expect_str_eq(mounted_read(0, "t.csv"), TABLE);
    cr_expect_eq(mounted_stat(READER, "t.csv", NULL), EACCES, "with no policy it is private");
    expect_failure(mount_on("mnt/"), "mounted already");

    int fd = mounted_open(0, "t.csv", O_RDONLY);
    expect_failure(on_mount("umount"), "busy");
    close(fd);
    cr_expect_eq(on_mount("umount").status, 0);
    expect_failure(on_mount("umount"), "not a cridfs mount");
    expect_failure(on_mount("reload"), "not a cridfs mount");
}

Test(mount_daemon, a_failed_mount_says_why)
{
    cr_assert_eq(mkdir(mounted_path("data/sub"), 0700), 0);
    expect_failure(mount_on("data/sub"), "inside the data folder");
    expect_failure(mount_on("data"), "would cover");
    expect_failure(mount_on("nowhere"), "nowhere");
    expect_failure(mount_on("data/t.csv"), "not a folder");
    mounted_put("cridfs.yaml", "w", "tabels: {}\n");
    expect_failure(mount_on("mnt"), "cridfs.yaml:1");
    cr_expect_not(mounted_is_up());
}

Test(mount_daemon, a_dead_mount_is_cleared)
{
    kill(mounted_start(NULL), SIGKILL);
    mounted_wait();
    cr_expect_eq(mounted_stat(0, "t.csv", NULL), ENOTCONN);
    expect_failure(on_mount("reload"), "died");
    mounted_start(NULL);
    cr_expect_str_eq(mounted_read(0, "t.csv"), TABLE);
    mounted_stop();
    cr_expect_not(mounted_is_up());
}

static void ask_for_reload(const void *folder)
{
    struct error verdict;
    READER_CHECK(ioctl(open(folder, O_RDONLY), CONTROL_RELOAD, &verdict) == 0);
    READER_CHECK(verdict.code == EACCES);
}

Test(mount_daemon, reload_and_sighup)
{
    mounted_put("cridfs.yaml", "w", OPEN);
    pid_t daemon = mounted_start(NULL);
    cr_expect_str_eq(mounted_read(READER, "t.csv"), TABLE);
    mounted_put("cridfs.yaml", "w", CLOSED);
    cr_expect(mounted_join(mounted_spawn(READER, ask_for_reload, mounted_path("mnt/.cridfs"))));
    cr_expect_eq(mounted_stat(READER, "t.csv", NULL), 0);
    cr_expect_eq(on_mount("reload").status, 0);
    cr_expect_eq(mounted_stat(READER, "t.csv", NULL), ENOENT);

    mounted_put("cridfs.yaml", "w", "tabels: {}\n");
    expect_failure(on_mount("reload"), "tabels");
    cr_expect_eq(mounted_stat(READER, "t.csv", NULL), ENOENT);

    mounted_put("cridfs.yaml", "w", OPEN);
    kill(daemon, SIGHUP);
    AWAIT(mounted_stat(READER, "t.csv", NULL) == 0);
    mounted_stop();
}

static void on_timer(int signal)
{
    (void)signal;
}

/* Under a stream of harmless signals, which must not end the wait. */
static void read_to_the_end(const void *path)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    int fd = open(path, O_RDONLY);
    _exit(fd >= 0 && mounted_drain(fd) ? 0 : errno);
}

static pid_t start_with_slow_table(void)
{
    mounted_put("cridfs.yaml", "w", OPEN);
    mounted_put("slow.csv", "w", mounted_table("s\n", "aaaaaaaaaaaaaaaab%d\n", 400000));
    return mounted_start(NULL);
}

static pid_t start_slow_reader(const char *name)
{
    unsigned long long before = mounted_metric("scanned_bytes_total");
    pid_t reader = mounted_spawn(READER, read_to_the_end, mounted_path("mnt/%s", name));
    AWAIT(mounted_metric("scanned_bytes_total") > before);
    return reader;
}

static void interrupt_slow_reader(const char *name)
{
    start_with_slow_table();
    pid_t reader = start_slow_reader(name);
    cr_expect_str_eq(mounted_list(0, ""), ". .. slow.csv t.csv ");
    cr_expect_str_eq(mounted_read(READER, "t.csv"), TABLE);
    usleep(100000); /* time for the harmless signals to be misjudged */
    int status;
    cr_assert_eq(waitpid(reader, &status, WNOHANG), 0, "it ended with status %#x", status);
    kill(reader, SIGINT);
    cr_assert_eq(waitpid(reader, &status, 0), reader);
    cr_expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
    mounted_stop();
}

Test(mount_daemon, a_slow_view_holds_up_nobody)
{
    interrupt_slow_reader(SLOW_VIEW);
}

Test(mount_daemon, a_slow_stream_holds_up_nobody)
{
    interrupt_slow_reader(SLOW_VIEW "&stream");
}

Test(mount_daemon, sigterm_ends_it_with_work_in_flight)
{
    pid_t daemon = start_with_slow_table();
    int file = mounted_open(0, "t.csv", O_RDONLY), folder = mounted_open(0, "", O_RDONLY);
    int stream = mounted_open(0, "t.csv?stream", O_RDONLY);
    pid_t reader = start_slow_reader(SLOW_VIEW);
    kill(daemon, SIGTERM);
    cr_expect_eq(mounted_wait(), 0);
    cr_expect_not(mounted_join(reader), "a view that was cut short must fail");
    cr_expect_not(mounted_is_up());
    close(file);
    close(folder);
    close(stream);
}
