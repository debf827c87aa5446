/* `cridfs query` through a real mount, and on a terminal. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/util.h"
#include "tests/support/mounted.h"

enum { CLEARED = 2001, OTHER = 2002, PATIENCE_MS = 30000, CALLERS = 6 };

static void prepare(void)
{
    mounted_prepare();
    mounted_put("t.csv", "w", "name,n,@label\nann,6,\nbo,100,a\n");
    cr_assert_eq(mkdir(mounted_path("data/a@b"), 0700), 0);
    mounted_put("a@b/u.csv", "w", "x\n8\n");
    mounted_put(
        "cridfs.yaml", "w",
        "users: {0: [a], 2001: [a]}\ntables: {'**': {public: '*'}, '*.log': {public: '*'}}\n");
    mounted_start(NULL);
}

TestSuite(mount_query, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

struct run {
    pid_t pid;
    int output; /* standard output and error */
    struct buf text;
};

/* On a terminal of that width, or into a pipe if it is 0. */
static struct run start(uid_t uid, const char *place, const char *name, unsigned short window)
{
    int ends[2];
    struct termios raw = {0};
    cfmakeraw(&raw);
    cr_assert_eq(window
                     ? openpty(&ends[0], &ends[1], NULL, &raw, &(struct winsize){24, window, 0, 0})
                     : pipe(ends),
                 0);
    const char *words[] = {"cridfs", "query", mounted_path("%s", place), name, NULL};
    setenv("XDG_CACHE_HOME", mounted_path("cache"), 1);
    pid_t pid = fork();
    if (pid == 0) {
        const char *path = getenv("CRIDFS");
        int program = path ? open(path, O_RDONLY) : -1; /* its folder may be closed to the user */
        READER_CHECK(dup2(ends[1], STDOUT_FILENO) >= 0 && dup2(ends[1], STDERR_FILENO) >= 0);
        READER_CHECK(close(ends[0]) == 0 && setgid(uid) == 0 && setuid(uid) == 0);
        fexecve(program, (char **)words, environ);
        _exit(127);
    }
    close(ends[1]);
    return (struct run){.pid = pid, .output = ends[0]};
}

static bool read_more(struct run *run)
{
    char piece[4096];
    cr_assert_eq(poll(&(struct pollfd){.fd = run->output, .events = POLLIN}, 1, PATIENCE_MS), 1,
                 "%s", buf_string(&run->text));
    ssize_t len = read(run->output, piece, sizeof piece);
    buf_add(&run->text, piece, (size_t)MAX(len, 0));
    return len > 0;
}

static void await_text(struct run *run, const char *wanted)
{
    while (!strstr(buf_string(&run->text), wanted))
        cr_assert(read_more(run), "%s", buf_string(&run->text));
}

static const char *finish(struct run run, int wanted_status)
{
    while (read_more(&run))
        continue;
    int status;
    cr_assert_eq(waitpid(run.pid, &status, 0), run.pid);
    const char *text = mounted_text("%s", buf_string(&run.text));
    cr_expect(WIFEXITED(status) && WEXITSTATUS(status) == wanted_status, "%d: %s", status, text);
    close(run.output);
    buf_free(&run.text);
    return text;
}

static void expect(struct run run, int status, const char *wanted)
{
    const char *text = finish(run, status);
    cr_expect(status ? strstr(text, wanted) != NULL : strcmp(text, wanted) == 0,
              "got:\n%s\nwanted:\n%s", text, wanted);
}

static void expect_shown(const char *name, unsigned short window, int status, const char *wanted)
{
    expect(start(0, "data", name, window), status, wanted);
    expect(start(0, "mnt", name, window), status, wanted);
}

Test(mount_query, it_reads_as_its_caller)
{
    expect(start(CLEARED, "mnt", "t.csv?let=h=n/2&cols=h", 0), 0, "h\n3\n50\n");
    expect(start(OTHER, "mnt", "t.csv@let=h=n/2@cols=h.csv", 0), 0, "h\n3\n");
    expect(start(OTHER, "mnt", "a@b/u.csv?where=x/2=4", 0), 0, "x\n8\n");
    expect(start(OTHER, "mnt/a@b", "u.csv?stream", 0), 0, "x\n8\n");
}

Test(mount_query, it_says_why_it_failed)
{
    for (int again = 0; again < 2; again++)
        expect(start(OTHER, "mnt", "t.csv?cols=nam", 0), 1, "did you mean 'name'?");
    expect(start(OTHER, "mnt/view/a@b", "u.csv?cols=y: z", 0), 1, "no column 'y: z'");
    expect(start(OTHER, "mnt", "t.csv?where=name/2>1&stream", 0), 1, "'ann'");
    expect(start(OTHER, "mnt", "nope", 0), 1, "no such table");
    expect(start(OTHER, "mnt", "a@b", 0), 1, "is a folder");
    expect(start(0, "mnt", "../data/t.csv", 0), 1, "no such table");
    struct command_outcome outcome =
        mounted_command("query", mounted_path("mnt"), "t.csv", "--as", "nobody", NULL);
    cr_expect(outcome.status == 2 && strstr(outcome.output, "--as is for DATA"), "%s",
              outcome.output);
}

Test(mount_query, callers_at_once_get_their_own_reasons_and_each_note_once)
{
    mounted_put("short.csv", "w", "a,b,c\n1,2,3\n4,5,6\n7,8\n9,10,11\n");
    const char *noted = finish(start(0, "data", "short.csv?where=a>0&bad=null", 0), 0);
    struct run wrong[CALLERS], right[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        wrong[i] = start(0, "mnt", mounted_text("t.csv?cols=no%d", i), 0);
        right[i] = start(0, "mnt", "short.csv?where=a>0&bad=null", 0);
    }
    cr_expect(strstr(noted, "cridfs: note: "), "%s", noted);
    for (int i = 0; i < CALLERS; i++) {
        expect(wrong[i], 1, mounted_text("'no%d'", i));
        expect(right[i], 0, noted);
    }
}

Test(mount_query, an_old_failure_is_no_note)
{
    expect(start(0, "mnt", "late.csv", 0), 1, "cridfs: ");
    mounted_put("late.csv", "w", "a\n1\n");
    expect(start(0, "mnt", "late.csv", 0), 0, "a\n1\n");
}

Test(mount_query, a_follower_ends_when_its_reader_goes)
{
    struct run run = start(OTHER, "mnt", "t.csv?follow", 0);
    await_text(&run, "ann,6\n");
    mounted_put("t.csv", "a", "cy,7,\n");
    await_text(&run, "cy,7\n");
    close(run.output);
    buf_free(&run.text);
    int status;
    cr_expect(waitpid(run.pid, &status, 0) == run.pid && status == 0);
}

Test(mount_query, a_terminal_gets_a_safe_table)
{
    mounted_put("odd.csv", "w",
                "name,n,more\n東京,5,\"a,\"\"b\"\"\nc\"\ne\u0301,NA,\x1b[2J\nx,-1.25,\n");
    expect_shown("odd.csv", 80, 0,
                 "name      n  more\n"
                 "東京      5  a,\"b\"\\nc\n"
                 "e\u0301        NA  \\u001b[2J\n"
                 "x     -1.25\n");
    expect_shown("t.csv?format=tsv&header=0", 80, 0, "ann    6\nbo   100\n");
    expect_shown("t.csv?limit=0", 80, 0, "name  n\n");
}

Test(mount_query, a_table_is_cut_to_the_window)
{
    mounted_put("w.csv", "w", "a,n,z\n東京東京東京東京東京東京,12345678901234,last\n");
    expect_shown("w.csv", 36, 0,
                 "a                            n  z\n"
                 "東京東京東京…   12345678901234  last\n");
    expect_shown("w.csv", 20, 0,
                 "a\n東京東京東京東京東…\n"
                 "cridfs: note: no room for the last 2 columns; use cols= or a pipe\n");
}

Test(mount_query, other_formats_are_safe_text_or_refused)
{
    mounted_put("a.log", "w", "1,\x1b]0;x\a\n2,\"b\n");
    expect_shown("a.log", 8, 0, "1,\\u001b]0;x\\u0007\n2,\"b\n");
    expect_shown("t.csv?format=jsonl&limit=1", 8, 0, "{\"name\":\"ann\",\"n\":\"6\"}\n");
    expect_shown("t.csv?format=parquet", 80, 1, "not text");
    expect_shown("t.csv?format=xlsx", 80, 1, "not text");
}

Test(mount_query, a_terminal_does_not_wait_for_the_end)
{
    const char *places[] = {"data", "mnt"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *name = mounted_text("f%zu.csv", i);
        mounted_put(name, "w", "id,word\n1,a\n");
        struct run run = start(0, places[i], mounted_text("%s?follow&limit=2", name), 80);
        await_text(&run, " 1  a\n");
        mounted_put(name, "a", "1000,b\n");
        expect(run, 0, "id  word\n 1  a\n  id  word\n1000  b\n");
    }
}

Test(mount_query, a_long_table_loses_no_row_between_pieces)
{
    enum { ROWS = 100000 };
    mounted_put("long.csv", "w", mounted_table("n,text\n", "%d,\"é,\né\"\n", ROWS));
    size_t rows = 0;
    const char *text = finish(start(0, "mnt", "long.csv", 80), 0);
    for (; *text; text++)
        rows += *text == ' ' && strncmp(text, " é,\\né\n", strlen(" é,\\né\n")) == 0;
    cr_expect_eq(rows, ROWS);
}
