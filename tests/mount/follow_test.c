/* Views that follow, through real mounts and through `cridfs query`. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/mounted.h"

enum { CLEARED = 2001, OTHER = 2002, PATIENCE_MS = 30000, FOLLOWERS = 8 };

#define VIEW "t.csv?follow&cols=n"
static const char BACKLOG[] = "n\n1\n";

static void prepare(void)
{
    mounted_prepare();
    mounted_put("t.csv", "w", "n,@label\n1,\n");
    mounted_put("cridfs.yaml", "w", "users: {2001: [a]}\ntables: {'*': {}}\n");
}

TestSuite(mount_follow, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

static bool is_readable(int fd, int milliseconds)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds) == 1;
}

static bool gives(int fd, const char *expected)
{
    char chunk[1 << 16];
    for (size_t left = strlen(expected); left;) {
        ssize_t got = read(fd, chunk, MIN(left, sizeof chunk));
        if (got <= 0 || memcmp(chunk, expected, (size_t)got) != 0)
            return false;
        expected += got;
        left -= (size_t)got;
    }
    return true;
}

static bool fails_with(int fd, int code)
{
    char byte;
    return read(fd, &byte, 1) < 0 && errno == code;
}

/* An open view whose backlog has been read. */
static int follow(uid_t uid, int flags)
{
    int fd = mounted_open(uid, VIEW, O_RDONLY | flags);
    cr_assert_geq(fd, 0, "%s", strerror(errno));
    cr_assert(gives(fd, BACKLOG));
    return fd;
}

static bool is_reading(pid_t pid)
{
    char path[64], line[32] = "";
    snprintf(path, sizeof path, "/proc/%d/syscall", pid);
    int fd = open(path, O_RDONLY);
    bool has_call = read(fd, line, sizeof line - 1) > 0 && strchr(line, ' ');
    close(fd);
    return has_call && strtol(line, NULL, 10) == SYS_read;
}

/* Hands a new follower to a process, and waits until that is blocked in its read. */
static pid_t block(uid_t uid, void (*work)(const void *fd))
{
    int fd = follow(uid, 0);
    pid_t reader = mounted_spawn(uid, work, &fd);
    close(fd);
    AWAIT(is_reading(reader));
    return reader;
}

static void expect_row(const void *fd)
{
    READER_CHECK(gives(*(const int *)fd, "3\n"));
}

static void expect_refusal(const void *fd)
{
    READER_CHECK(fails_with(*(const int *)fd, EACCES));
}

static void expect_failure(const void *fd)
{
    char chunk[4096];
    ssize_t got;
    while ((got = read(*(const int *)fd, chunk, sizeof chunk)) > 0)
        continue;
    READER_CHECK(got < 0);
}

static void on_signal(int signal)
{
    (void)signal;
}

static void expect_signal_then_row(const void *fd)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    READER_CHECK(fails_with(*(const int *)fd, EINTR));
    raise(SIGSTOP);
    expect_row(fd);
}

Test(mount_follow, each_reader_gets_its_own_new_rows)
{
    mounted_start(NULL);
    int cleared = follow(CLEARED, 0);
    pid_t other = block(OTHER, expect_row);
    mounted_put("t.csv", "a", "2,a\n3");
    cr_expect(gives(cleared, "2\n"));
    mounted_put("t.csv", "a", ",\n");
    cr_expect(gives(cleared, "3\n"));
    cr_expect(mounted_join(other));
    close(cleared);
    mounted_stop();
}

Test(mount_follow, a_hidden_row_wakes_no_poll_and_leaves_no_line)
{
    mounted_start(NULL);
    int cleared = follow(CLEARED, 0), other = follow(OTHER, O_NONBLOCK);
    cr_expect(fails_with(other, EAGAIN));
    mounted_put("t.csv", "a", "2,a\n");
    cr_expect(is_readable(cleared, PATIENCE_MS));
    cr_expect_not(is_readable(other, 50));
    cr_expect(fails_with(other, EAGAIN));
    cr_expect_str_empty(mounted_read(OTHER, ".cridfs/errors"));
    mounted_put("t.csv", "a", "3,\n");
    cr_expect(is_readable(other, PATIENCE_MS) && gives(other, "3\n"));
    close(cleared);
    close(other);
    mounted_stop();
}

Test(mount_follow, an_edge_triggered_epoll_hears_of_every_row)
{
    mounted_start(NULL);
    int fd = follow(OTHER, 0), poller = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    cr_assert(fcntl(fd, F_SETFL, O_NONBLOCK) == 0 && !epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event));
    for (int row = 0; row < 200; row++) {
        mounted_put("t.csv", "a", "3,\n");
        cr_assert_eq(epoll_wait(poller, &event, 1, PATIENCE_MS), 1);
        cr_assert(gives(fd, "3\n") && fails_with(fd, EAGAIN));
    }
    close(poller);
    close(fd);
    mounted_stop();
}

Test(mount_follow, other_files_are_always_readable)
{
    mounted_start(NULL);
    const char *names[] = {"t.csv?cols=n", "t.csv?cols=n&stream"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int fd = mounted_open(OTHER, names[i], O_RDONLY | O_NONBLOCK);
        cr_expect(is_readable(fd, 0));
        cr_expect_str_eq(mounted_drain(fd), BACKLOG);
        close(fd);
    }
    mounted_stop();
}

Test(mount_follow, a_signal_frees_a_blocked_reader)
{
    mounted_start(NULL);
    const int signals[] = {SIGINT, SIGTERM, SIGKILL};
    int status;
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        pid_t reader = block(OTHER, expect_row);
        kill(reader, signals[i]);
        cr_expect(waitpid(reader, &status, 0) == reader && WTERMSIG(status) == signals[i]);
    }
    pid_t reader = block(OTHER, expect_signal_then_row);
    kill(reader, SIGUSR1);
    cr_assert(waitpid(reader, &status, WUNTRACED) == reader && WIFSTOPPED(status));
    mounted_put("t.csv", "a", "3,\n");
    kill(reader, SIGCONT);
    cr_expect(mounted_join(reader));
    mounted_stop();
}

Test(mount_follow, a_reload_ends_only_the_follows_that_it_changes)
{
    mounted_start(NULL);
    pid_t revoked = block(CLEARED, expect_refusal), other = block(OTHER, expect_row);
    int polled = follow(CLEARED, O_NONBLOCK);
    mounted_put("cridfs.yaml", "w", "users: {2001: [b]}\ntables: {'*': {}}\n");
    cr_assert_eq(mounted_command("reload", mounted_path("mnt"), NULL).status, 0);
    cr_expect(mounted_join(revoked));
    cr_expect(is_readable(polled, PATIENCE_MS) && fails_with(polled, EACCES));
    cr_expect(strstr(mounted_read(CLEARED, ".cridfs/errors"), "has changed"));
    mounted_put("t.csv", "a", "3,\n");
    cr_expect(mounted_join(other));
    close(polled);
    mounted_stop();
}

Test(mount_follow, a_slow_reader_holds_up_nobody_and_loses_no_row)
{
    enum { ROWS = 20000, BURSTS = 10 };
    mounted_start(NULL);
    int slow = follow(OTHER, 0), quick = follow(CLEARED, 0);
    const char *rows = mounted_table("", "%020d,\n", ROWS);
    const char *expected = mounted_table("", "%020d\n", ROWS);
    for (int burst = 0; burst < BURSTS; burst++) {
        mounted_put("t.csv", "a", rows);
        cr_assert(gives(quick, expected));
    }
    for (int burst = 0; burst < BURSTS; burst++)
        cr_assert(gives(slow, expected));
    cr_expect_not(is_readable(slow, 0));
    close(slow);
    close(quick);
    mounted_stop();
}

static size_t open_sources(pid_t daemon)
{
    char pattern[64], target[PATH_MAX];
    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", daemon);
    glob_t links;
    cr_assert_eq(glob(pattern, 0, NULL, &links), 0);
    size_t count = 0;
    for (size_t i = 0; i < links.gl_pathc; i++) {
        ssize_t len = readlink(links.gl_pathv[i], target, sizeof target);
        count += len > 0 && memmem(target, (size_t)len, "/t.csv", strlen("/t.csv"));
    }
    globfree(&links);
    return count;
}

Test(mount_follow, neither_stat_nor_a_closed_follower_leaves_a_file_open)
{
    pid_t daemon = mounted_start(NULL);
    long long size = -1;
    cr_expect(mounted_stat(OTHER, VIEW, &size) == 0 && size == 0);
    AWAIT(open_sources(daemon) == 0);
    int fd = follow(OTHER, 0);
    cr_expect_gt(open_sources(daemon), 0);
    close(fd);
    AWAIT(open_sources(daemon) == 0);
    mounted_stop();
}

static void append_for_ever(const void *path)
{
    int fd = open(path, O_WRONLY | O_APPEND);
    while (write(fd, "2,a\n", 4) == 4)
        usleep(100);
}

static void terminate_among_followers(bool is_growing)
{
    pid_t daemon = mounted_start(NULL), readers[FOLLOWERS];
    for (int i = 0; i < FOLLOWERS; i++)
        readers[i] = block(i % 2 ? CLEARED : OTHER, expect_failure);
    pid_t writer = is_growing ? mounted_spawn(0, append_for_ever, mounted_path("data/t.csv")) : 0;
    int witness = follow(CLEARED, 0);
    bool has_grown = writer && gives(witness, "2\n2\n2\n");
    kill(daemon, SIGTERM);
    cr_expect_eq(mounted_wait(), 0);
    if (writer) {
        kill(writer, SIGKILL);
        waitpid(writer, NULL, 0);
    }
    cr_expect_eq(has_grown, is_growing);
    for (int i = 0; i < FOLLOWERS; i++)
        cr_expect(mounted_join(readers[i]));
    close(witness);
}

Test(mount_follow, the_daemon_ends_cleanly_among_idle_followers)
{
    terminate_among_followers(false);
}

Test(mount_follow, the_daemon_ends_cleanly_while_bells_ring)
{
    terminate_among_followers(true);
}

Test(mount_follow, a_follower_outlasts_a_lazy_unmount)
{
    mounted_start(NULL);
    pid_t reader = block(OTHER, expect_row);
    cr_assert_eq(umount2(mounted_path("mnt"), MNT_DETACH), 0);
    mounted_put("t.csv", "a", "3,\n");
    cr_expect(mounted_join(reader));
    cr_expect_eq(mounted_wait(), 0);
}

Test(mount_follow, a_forced_unmount_fails_a_follower)
{
    mounted_start(NULL);
    pid_t reader = block(OTHER, expect_failure);
    cr_assert_eq(umount2(mounted_path("mnt"), MNT_FORCE | MNT_DETACH), 0);
    cr_expect(mounted_join(reader));
    cr_expect_eq(mounted_wait(), 0);
}

Test(mount_follow, query_follows_until_its_reader_goes_away)
{
    const char *words[] = {"cridfs", "query",   mounted_path("data"),  VIEW, "--as",
                           "2002",   "--index", mounted_path("index"), NULL};
    int output;
    pid_t query = mounted_launch(words, &output);
    cr_expect(gives(output, BACKLOG));
    mounted_put("t.csv", "a", "2,a\n3,\n");
    cr_expect(gives(output, "3\n"));
    close(output);
    cr_expect(mounted_join(query));
}
