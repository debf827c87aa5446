/* Filters on reads: the program pipe, the sandbox and its limits. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/policy.h"
#include "programs/pipe.h"
#include "programs/sandbox.h"
#include "tests/support/fixture.h"

enum { ANN = 4001, BEN = 4002, BIG_ROWS = 30000 };
#define TABLE "id,name\n1,ada\n2,bo\n"

static void setup(void)
{
    fixture_setup();
    fixture_put("t.csv", TABLE);
}

TestSuite(filter, .init = setup, .fini = fixture_teardown, .timeout = 120);

static const char *policy_with(const char *run, const char *limits, const char *auths)
{
    return fixture_text("users: {4001: [%s]}\ntables: {'*.csv': {label: staff}}\nfilters:\n"
                        "  upper: {run: [/usr/bin/stdbuf, -oL, tr, a-z, A-Z], allow: ''}\n"
                        "  f: {run: [%s], allow: '', %s}\n",
                        auths, run, limits);
}

static void use_program(const char *run, const char *limits)
{
    fixture_policy(policy_with(run, limits, "staff"));
}

static void use_script(const char *script, const char *limits)
{
    use_program(fixture_text("/bin/bash, -c, '%s'", script), limits);
}

static void expect_output(const char *script, const char *output)
{
    use_script(script, "");
    expect_view(ANN, "t.csv?filter=f", output);
}

static void expect_stopped(const char *script, const char *limits, const char *mention)
{
    use_script(script, limits);
    struct answer answer = fixture_read(ANN, "t.csv?filter=f");
    cr_assert(answer.code == EIO && answer.size == 0, "%s: %d", script, answer.code);
    cr_assert(strstr(answer.message, "filter f") && strstr(answer.message, mention), "%s: %s",
              script, answer.message);
    cr_assert_eq(waitpid(-1, NULL, WNOHANG), -1, "a child is left");
}

/* More than the pipes hold. */
static const char *put_big(void)
{
    struct buf table = {0};
    buf_add_string(&table, "ID,TEXT\n");
    for (int row = 0; row < BIG_ROWS; row++)
        buf_printf(&table, "%d,X%0100d\n", row, row);
    const char *text = arena_string(&fixture.arena, buf_string(&table));
    buf_free(&table);
    fixture_put("big.csv", text);
    return text;
}

static const char *data_path(void)
{
    return site_data_path(fixture_engine()->site);
}

Test(filter, a_chain_passes_more_than_its_pipes_hold)
{
    const char *big = put_big();
    use_program("/usr/bin/cat", "");
    expect_view(ANN, "big.csv?filter=f&filter=upper&filter=f", big);
}

Test(filter, need_not_read_its_input)
{
    put_big();
    use_program("/usr/bin/head, -n1", "");
    expect_view(ANN, "big.csv?filter=upper&filter=f", "ID,TEXT\n");
    use_script("exec <&-; echo done", "");
    expect_view(ANN, "big.csv?filter=f", "done\n");
}

Test(filter, its_background_children_end_with_it)
{
    expect_output("setsid sleep 600 & echo done", "done\n");
}

Test(filter, a_failure_says_how_it_ended)
{
    expect_stopped("echo half; exit 1", "", "status 1");
    expect_stopped("kill -TERM $$", "", "SIGTERM");
    expect_stopped("exec >&- 2>&- 3>&-; sleep 600", "timeout: 200ms", "timeout");
    use_program("/usr/bin/no-such-program", "");
    expect_error(ANN, "t.csv?filter=f", EIO, "cannot run its program");
}

Test(filter, floods_are_stopped)
{
    expect_stopped("yes", "max_output: 1MiB", "max_output");
    expect_stopped("yes >&2", "", "standard error");
    expect_stopped("yes >&3", "", "descriptor 3");
    expect_output("seq 100000 >&2; seq 100000 >&3; cat", TABLE);
}

Test(filter, memory_is_bounded_in_all)
{
    const char *limits = "memory: 16MiB, timeout: 20s";
    expect_stopped("dd if=/dev/zero of=/dev/null bs=32M count=1", limits, "status 1");
    expect_stopped("for i in 1 2 3; do dd if=/dev/zero bs=8M | sleep 60 & done; wait", limits,
                   "memory");
    expect_stopped("head -c 12M /dev/zero | tee /tmp/a >/dev/shm/a; sleep 60", limits, "memory");
}

Test(filter, processes_are_counted_for_each_sandbox)
{
    use_program("/usr/bin/perl, -e, '$n = 1; while ($n < 50 && defined($p = fork)) "
                "{ $p or sleep 60, exit; $n++ } $| = 1; print $n; 1 while <STDIN>'",
                "processes: 5");
    cr_assert_str_eq(fixture_await(fixture_follow(ANN, "t.csv?follow&filter=f"), 1).bytes, "5");
    expect_view(ANN, "t.csv?filter=f", "5");
}

Test(filter, ordinary_programs_fit_the_defaults)
{
    expect_output("gzip | zcat | perl -pe 1 | awk 1 /dev/stdin | sort >/dev/stdout",
                  "1,ada\n2,bo\nid,name\n");
}

Test(filter, arguments_reach_only_the_environment)
{
    setenv("A_SECRET", "1", 1);
    use_program("/usr/bin/env, -u, PWD", "");
    expect_view(ANN, "t.csv?filter=f(who='$(id); x')",
                "PATH=/usr/local/bin:/usr/bin:/bin\nLANG=C.UTF-8\nHOME=/tmp\n"
                "CRIDFS_ARG_WHO=$(id); x\n");
}

Test(filter, inherits_nothing)
{
    cr_assert_geq(fcntl(open("t.csv", O_RDONLY), F_DUPFD, 20), 20);
    expect_output("id -u; ulimit -c; ls /proc/$$/fd; grep -E \"^Sig(Blk|Ign)\" /proc/self/status",
                  "65534\n0\n0\n1\n2\n3\nSigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
}

Test(filter, sees_no_files_and_writes_only_its_own)
{
    expect_output(fixture_text("ls -d %s %s /etc/passwd /home; ls -A /tmp; for d in / /usr /dev "
                               "/etc /tmp; do touch $d/new && echo $d; done; "
                               "unshare -U echo nested; true",
                               data_path(), site_index_path(fixture_engine()->site)),
                  "/tmp\n");
}

Test(filter, a_file_of_the_policy_under_usr_is_covered)
{
    use_script("test -s /usr/bin/yes && echo seen; true", "");
    expect_view(ANN, "t.csv?filter=f", "seen\n");
    cr_assert_eq(symlink("/usr/bin/yes", "link"), 0);
    fixture_policy("tables: {t.csv: {}, u.csv: {consents: link}}\nfilters:\n"
                   "  f: {run: [/bin/sh, -c, 'test -s /usr/bin/yes; echo $?'], allow: ''}\n");
    expect_view(geteuid(), "t.csv?filter=f", "1\n");
}

Test(filter, has_no_network)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t len = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(bind(listener, (struct sockaddr *)&address, len) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, (struct sockaddr *)&address, &len) == 0);
    expect_output(fixture_text("echo >/dev/tcp/127.0.0.1/%d; echo $?", ntohs(address.sin_port)),
                  "1\n");
    cr_assert_eq(poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0), 0);
    close(listener);
}

Test(filter, a_private_script_comes_without_its_folder)
{
    fixture_put("own/script", "#!/bin/sh\nls \"$(dirname \"$0\")\"\n");
    fixture_put("own/other", "");
    cr_assert(chmod("own/script", 0700) == 0 && chmod("own", 0700) == 0);
    use_program(fixture_text("%s/own/script", data_path()), "");
    expect_view(ANN, "t.csv?filter=f", "script\n");
}

Test(filter, follows_until_a_revocation)
{
    use_program("/usr/bin/cat", "");
    struct following *following = fixture_follow(ANN, "t.csv?follow&filter=f&filter=upper");
    cr_assert_str_eq(fixture_await(following, strlen(TABLE)).bytes, "ID,NAME\n1,ADA\n2,BO\n");
    fixture_append("t.csv", "3,cy\n");
    cr_assert_str_eq(fixture_await(following, 5).bytes, "3,CY\n");
    fixture_reload(policy_with("/usr/bin/cat", "", ""));
    fixture_append("t.csv", "4,di\n");
    struct answer last = fixture_sweep(following);
    cr_assert(last.code && last.code != EAGAIN && last.size == 0, "%s", last.message);
    cr_assert_eq(waitpid(-1, NULL, WNOHANG), -1);
}

Test(filter, a_revocation_does_not_wait_for_a_filter_that_lags)
{
    put_big();
    use_program("/usr/bin/cat", "");
    struct following *following = fixture_follow(ANN, "big.csv?follow&filter=f&filter=f");
    for (size_t got = 0; got < 500000;)
        got += fixture_sip(following).size;
    fixture_reload(policy_with("/usr/bin/cat", "", ""));
    struct answer last = fixture_sip(following);
    cr_assert(last.code && last.code != EAGAIN && last.size == 0, "%s", last.message);
}

static void *cancel_once_started(void *job)
{
    while (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) != 0)
        sched_yield();
    ((struct job *)job)->cancelled = true;
    return NULL;
}

static int read_nothing(struct outlet *outlet, struct job *job, struct buf *bytes,
                        struct error *err)
{
    (void)outlet, (void)bytes;
    return job_check(job, err);
}

Test(filter, a_cancelled_read_kills_it)
{
    use_program("/usr/bin/sleep, '600'", "");
    struct outlet input = {read_nothing}, *output;
    struct filter_call call = {.environment = (const char *[]){NULL}};
    struct program_pipe_setup how = {.engine = fixture_engine(), .call = &call, .input = &input};
    struct arena arena = {0};
    struct buf bytes = {0};
    struct error err;
    struct job job;
    pthread_t thread;
    cr_assert_eq(site_reader(how.engine->site, ANN, &how.reader, &err), 0);
    call.filter = filters_find(&how.reader->policy->filters, text_of("f"));
    cr_assert_eq(program_pipe_open(&arena, &how, &output, &err), 0);
    engine_job(how.engine, ANN, &job);
    cr_assert_eq(pthread_create(&thread, NULL, cancel_once_started, &job), 0);
    job_enter(&job);
    cr_expect_eq(output->read(output, &job, &bytes, &err), ECANCELED);
    job_leave(&job);
    pthread_join(thread, NULL);
    cr_expect_eq(waitpid(-1, NULL, WNOHANG), -1);
    buf_free(&bytes);
    arena_free(&arena);
    reader_release(how.reader);
}

Test(filter, ends_a_view_that_follows_by_ending)
{
    use_program("/usr/bin/head, -n1", "");
    struct answer answer = fixture_await(fixture_follow(ANN, "t.csv?follow&filter=f"), 100);
    cr_assert_eq(answer.code, 0, "%s", answer.message);
    cr_assert_str_eq(answer.bytes, "id,name\n");
}

/* Its output is the pipe `output`. */
static int start_sleeper(uid_t user, int output, struct sandbox **sandbox, struct error *err)
{
    static const char *run[] = {"/bin/sh", "-c", "setsid sleep 60 & echo; sleep 60", NULL};
    static const struct filter SLEEPER = {.run = run, .memory = 64 << 20, .processes = 8};
    static const struct policy POLICY;
    static const char *const NONE[] = {NULL};
    struct sandbox_setup how = {&SLEEPER, NONE, &POLICY, {output, output, output, output},
                                true,     user};
    return sandbox_start(fixture_engine(), &how, sandbox, err);
}

static void expect_no_writer(int pipe)
{
    struct pollfd end = {pipe, 0, 0};
    cr_assert(poll(&end, 1, 20000) == 1 && (end.revents & POLLHUP));
    close(pipe);
}

Test(filter, one_user_cannot_take_every_sandbox)
{
    struct sandbox *sandboxes[100];
    struct error err;
    int ends[2], count = 0;
    cr_assert_eq(pipe(ends), 0);
    while (count < 99 && start_sleeper(ANN, ends[1], &sandboxes[count], &err) == 0)
        count++;
    cr_assert(count == 64 && strstr(err.message, "64 filters"));
    cr_assert_eq(start_sleeper(BEN, ends[1], &sandboxes[count++], &err), 0);
    while (count)
        sandbox_close(sandboxes[--count]);
    close(ends[1]);
    expect_no_writer(ends[0]);
}

Test(filter, dies_with_a_killed_daemon)
{
    int ends[2];
    char byte;
    cr_assert_eq(pipe(ends), 0);
    pid_t daemon = fork();
    cr_assert_geq(daemon, 0);
    if (daemon == 0) {
        struct sandbox *sandbox;
        struct error err;
        if (start_sleeper(ANN, ends[1], &sandbox, &err) == 0)
            pause();
        _exit(1);
    }
    close(ends[1]);
    cr_assert(read(ends[0], &byte, 1) == 1 && byte == '\n');
    kill(daemon, SIGKILL);
    waitpid(daemon, NULL, 0);
    expect_no_writer(ends[0]);
}
