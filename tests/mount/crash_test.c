/* SIGKILL in the middle of each kind of work. The moments are seeded shares of the time that the
 * work takes when it is left alone. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/support/mounted.h"

enum { READER = 2001, ROWS = 20000, KILLS = 5, UPLOADS = 4, OPENS = 30 };
#define POLICY                                                                                     \
    "users: {2001: [a]}\ntables: {'*': {}}\nuploads: {'in/*.csv': {allow: a, query: 'cols=id'}}\n"
#define HEADER "id,text,@label\n"
#define ROW_PAIR "%1$d,%2$040d,a\n%1$d,a secret,b\n"

static const char *table, *ids;
static int round_number;
static int *confirmed; /* how many steps a worker has been told are done; shared with it */

static void prepare(void)
{
    mounted_prepare();
    cr_assert_eq(mkdir(mounted_path("data/in"), 0700), 0);
    mounted_put("cridfs.yaml", "w", POLICY "audit: ../audit.jsonl\n");
    mounted_put("t.csv", "w", table = mounted_table(HEADER, ROW_PAIR, ROWS));
    ids = mounted_table("id\n", "%d\n", ROWS);
    confirmed =
        mmap(NULL, sizeof *confirmed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(confirmed, MAP_FAILED);
}

TestSuite(mount_crash, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

struct ordeal {
    void (*change)(void); /* optional: before the work */
    void (*work)(const void *view);
    const char *view;
    void (*check)(void); /* optional: on the next mount */
};

static void expect_right_answers(const char *view)
{
    cr_assert(strcmp(mounted_read(READER, view), ids) == 0, "round %d", round_number);
    struct command_outcome done =
        mounted_command("audit", "verify", mounted_path("audit.jsonl"), NULL);
    cr_assert_eq(done.status, 0, "round %d: %s", round_number, done.output);
    glob_t left;
    cr_assert_eq(glob(mounted_path("index/*.partial"), 0, NULL, &left), GLOB_NOMATCH);
}

static void survive(struct ordeal ordeal)
{
    unsigned seed = 1;
    int64_t lasts = 0;
    pid_t daemon = mounted_start("8MiB");
    for (round_number = 0; round_number <= KILLS; round_number++) {
        if (ordeal.change)
            ordeal.change();
        *confirmed = 0;
        /* Each round has a name of its own, which no cache can answer. */
        const char *view = mounted_text("%s&limit=%d", ordeal.view, 9999999 - round_number);
        int64_t started = clock_now();
        pid_t worker = mounted_spawn(READER, ordeal.work, mounted_path("mnt/%s", view));
        if (round_number) {
            usleep((useconds_t)(lasts / 1000 * (rand_r(&seed) % 100) / 100));
            kill(daemon, SIGKILL);
        }
        cr_assert(mounted_join(worker));
        if (!round_number) {
            lasts = clock_now() - started;
            cr_assert_gt(*confirmed, 0);
            kill(daemon, SIGKILL);
        }
        mounted_wait();
        daemon = mounted_start("8MiB");
        expect_right_answers(ordeal.view);
        if (ordeal.check)
            ordeal.check();
    }
    mounted_stop();
}

/* It may fail, but what it gets to the end of is right. */
static void read_ids(const void *path)
{
    const char *got = mounted_drain(open(path, O_RDONLY));
    READER_CHECK(!got || strcmp(got, ids) == 0);
    *confirmed += got != NULL;
}

static void rewrite(void)
{
    int rows = ROWS - round_number;
    mounted_put("t.csv", "w", mounted_table(HEADER, ROW_PAIR, rows));
    ids = mounted_table("id\n", "%d\n", rows);
}

Test(mount_crash, while_indexing)
{
    survive((struct ordeal){rewrite, read_ids, "t.csv?cols=id", NULL});
}

static void append(void)
{
    mounted_put("t.csv", "a", mounted_table("", ROW_PAIR, ROWS / 8));
    ids = mounted_text("%s%s", ids, mounted_table("", "%d\n", ROWS / 8));
}

Test(mount_crash, while_indexing_an_append)
{
    survive((struct ordeal){append, read_ids, "t.csv?cols=id", NULL});
}

Test(mount_crash, while_spilling)
{
    survive((struct ordeal){NULL, read_ids, "t.csv?group=id,text&sort=text&cols=id", NULL});
}

static const char *upload_name(int number)
{
    return mounted_text("in/%d-%d.csv", round_number, number);
}

static void upload(const void *unused)
{
    (void)unused;
    const char *text = mounted_table("id,text\n", "%d,%040d\n", ROWS / 4);
    for (size_t len = strlen(text); *confirmed < UPLOADS; ++*confirmed) {
        const char *path = mounted_path("mnt/%s", upload_name(*confirmed));
        int fd = open(path, O_WRONLY | O_CREAT, 0600);
        /* `close` does not wait for the file to get its name, but a look at the name does. */
        if (fd < 0 || write(fd, text, len) != (ssize_t)len || close(fd) || access(path, R_OK))
            return;
    }
}

static void expect_whole_uploads(void)
{
    const char *stored = mounted_table("id\n", "%d\n", ROWS / 4);
    for (int number = 0; number < UPLOADS; number++) {
        const char *name = upload_name(number);
        if (number < *confirmed || mounted_stat(READER, name, NULL) != ENOENT)
            cr_assert(strcmp(mounted_read(READER, name), stored) == 0, "%s", name);
        unlink(mounted_path("data/%s", name));
    }
    cr_assert_eq(rmdir(mounted_path("data/in")), 0, "something else is left");
    cr_assert_eq(mkdir(mounted_path("data/in"), 0700), 0);
}

Test(mount_crash, while_uploading)
{
    survive((struct ordeal){NULL, upload, "t.csv?cols=id", expect_whole_uploads});
}

static const char *logged_name(int number)
{
    return mounted_text("t.csv?limit=0&offset=%d0%02d", round_number + 1, number);
}

static void open_many(const void *unused)
{
    (void)unused;
    while (*confirmed < OPENS && open(mounted_path("mnt/%s", logged_name(*confirmed)), 0) >= 0)
        ++*confirmed;
}

static void expect_a_line_for_each_open(void)
{
    int fd = open(mounted_path("audit.jsonl"), O_RDONLY);
    const char *log = mounted_drain(fd);
    close(fd);
    for (int number = 0; number < *confirmed; number++)
        cr_assert(strstr(log, logged_name(number)), "no line for %s", logged_name(number));
}

Test(mount_crash, while_auditing)
{
    survive((struct ordeal){NULL, open_many, "t.csv?cols=id", expect_a_line_for_each_open});
}
