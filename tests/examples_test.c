/* Runs the commands in each example's README, which must print what it shows. The tests start in
 * the project's folder. */
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <sodium.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <zlib.h>

#include "base/util.h"
#include "tests/fixture.h"
#include "tests/mounted.h"

static char project[4096];

static void setup(void)
{
    cr_assert_not_null(getcwd(project, sizeof project));
    fixture_setup();
}

TestSuite(examples, .init = setup, .fini = fixture_teardown);

static const char *contents(const char *path)
{
    enum { MOST = 16384 };
    char *text = ARENA_NEW(&fixture.arena, char, MOST);
    FILE *file = fopen(path, "r");
    cr_assert_not_null(file, "cannot read %s", path);
    size_t len = fread(text, 1, MOST, file);
    fclose(file);
    cr_assert_lt(len, MOST);
    return text;
}

/* The copy has safe modes, whatever those of the clone. */
static void copy_example(const char *name)
{
    glob_t files;
    cr_assert_eq(glob(fixture_text("%s/examples/%s/*", project, name), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *copy = strrchr(files.gl_pathv[i], '/') + 1;
        fixture_put(copy, contents(files.gl_pathv[i]));
        if (access(files.gl_pathv[i], X_OK) == 0)
            cr_assert_eq(chmod(copy, 0755), 0);
    }
    globfree(&files);
}

/* A command is `$ cridfs query FOLDER/NAME 'VIEW' --as UID`. Its output runs to the next, or to the
 * end of the block. */
static void run_commands(const char *folder, const char *name,
                         struct answer (*expect)(uid_t uid, const char *view, const char *bytes))
{
    copy_example(name);
    const char *start = fixture_text("\n$ cridfs query %s/%s '", folder, name);
    size_t commands = 0;
    for (const char *at = contents("README.md"); (at = strstr(at, "\n$ ")); commands++) {
        const char *option = strstr(at, "' --as ");
        cr_assert(option && strncmp(at, start, strlen(start)) == 0, "cannot run %.80s", at);
        at += strlen(start);
        const char *view = arena_copy(&fixture.arena, at, (size_t)(option - at));
        char *line_end;
        uid_t uid = (uid_t)strtoul(option + strlen("' --as "), &line_end, 10);
        at = line_end + strcspn(line_end, "$`") - 1;
        expect(uid, view, arena_copy(&fixture.arena, line_end + 1, (size_t)(at - line_end)));
    }
    cr_assert_geq(commands, 2);
}

static void run_example(const char *name)
{
    run_commands("examples", name, expect_view);
}

/* The view is opened before the generator starts, and ends by its `limit`. */
static struct answer expect_live(uid_t uid, const char *view, const char *bytes)
{
    copy_example("live");
    struct following *following = fixture_follow(uid, view);
    char *arguments[] = {"sh", "-c", "sh generate 40 0 >>meters.csv", NULL};
    pid_t generator;
    int status;
    cr_assert_eq(posix_spawnp(&generator, "sh", NULL, NULL, arguments, environ), 0);
    struct answer answer = fixture_await(following, SIZE_MAX);
    cr_assert(waitpid(generator, &status, 0) == generator && status == 0);
    fixture_unfollow(following);
    cr_assert_eq(answer.code, 0, "%s: %s", view, answer.message);
    expect_bytes(answer.bytes, bytes, view);
    const char *key = strstr(view, "&follow");
    cr_assert_not_null(key);
    return expect_view(uid, arena_copy(&fixture.arena, view, (size_t)(key - view)), bytes);
}

Test(examples, live)
{
    run_commands("/tmp", "live", expect_live);
}

Test(examples, sales)
{
    run_example("sales");
}

Test(examples, letters)
{
    run_example("letters");
}

Test(examples, words)
{
    run_example("words");
}

Test(examples, join)
{
    run_example("join");
}

Test(examples, filters)
{
    run_example("filters");
    expect_error(61002, "tickets.csv?filter=redact(with='a,b')", EIO, "redact");

    struct answer packed = fixture_read(61002, "tickets.csv?cols=id&filter=redact&filter=gzip");
    char text[64] = "";
    z_stream unpacker = {.next_in = (Bytef *)packed.bytes,
                         .avail_in = (uInt)packed.size,
                         .next_out = (Bytef *)text,
                         .avail_out = sizeof text - 1};
    cr_assert_eq(inflateInit2(&unpacker, MAX_WBITS + 16), Z_OK); /* 16 asks for gzip */
    cr_expect_eq(inflate(&unpacker, Z_FINISH), Z_STREAM_END, "%s", packed.message);
    inflateEnd(&unpacker);
    cr_expect_str_eq(text, "id\n1\n2\n3\n");
}

static void setup_mounted(void)
{
    mounted_prepare();
    setup();
    cr_assert_eq(chdir(mounted_path("data")), 0);
}

static void teardown_mounted(void)
{
    mounted_clean_up();
    fixture_teardown();
}

TestSuite(mounted_examples, .init = setup_mounted, .fini = teardown_mounted, .timeout = 120);

static void upload_tickets(const void *unused)
{
    (void)unused;
    static const char SENT[] = "id,card,text\n1,4111,\"Write to\nada@example.org\"\n2,,Thanks\n";
    int fd = open(mounted_path("mnt/inbox/monday.csv"), O_WRONLY | O_CREAT, 0600);
    READER_CHECK(fd >= 0 && write(fd, SENT, strlen(SENT)) == (ssize_t)strlen(SENT));
    READER_CHECK(close(fd) == 0);
}

static void expect_attribute(const char *name, const char *wanted)
{
    char value[128] = "";
    setfsuid(61002);
    getxattr(mounted_path("mnt/inbox/monday.csv"), name, value, sizeof value - 1);
    setfsuid(0);
    cr_expect_str_eq(value, wanted, "%s is '%s'", name, value);
}

Test(mounted_examples, upload)
{
    static const char STORED[] = "id,text\n1,\"Write to\nREDACTED\"\n2,Thanks\n";
    copy_example("filters");
    cr_assert_eq(mkdir("inbox", 0700), 0);
    mounted_start(NULL);
    cr_assert(mounted_join(mounted_spawn(61001, upload_tickets, NULL)));
    cr_expect_str_eq(mounted_read(61002, "inbox/monday.csv"), STORED);

    uint8_t sum[crypto_hash_sha256_BYTES];
    char hex[2 * sizeof sum + 1];
    crypto_hash_sha256(sum, (const uint8_t *)STORED, strlen(STORED));
    expect_attribute("user.cridfs.sha256", sodium_bin2hex(hex, sizeof hex, sum, sizeof sum));
    expect_attribute("user.cridfs.rows", "2");
    mounted_stop();
}

static const char *run_tour(void)
{
    cr_assert_not_null(getenv("CRIDFS"), "CRIDFS must name the program; make test sets it");
    char *arguments[] = {"sh", "-c", "sh \"$0\"/examples/smart-meters/tour >output", project, NULL};
    pid_t tour;
    int status;
    cr_assert_eq(posix_spawnp(&tour, "sh", NULL, NULL, arguments, environ), 0);
    cr_assert(waitpid(tour, &status, 0) == tour && status == 0, "%s", contents("output"));
    return contents("output");
}

/* Each pattern is for what follows one heading. Pseudonyms and times differ from run to run. */
Test(examples, smart_meters)
{
#define PSEUDONYM "+([0-9a-f])"
    static const char *const STEPS[] = {
        "meter,name,email,zip,day,kwh\n"
        "m1,Ada,ada@example.org,,2025-03-01,7.5\nm2,Bruno,,,2025-03-01,12.0\n"
        "m1,Ada,ada@example.org,,2025-03-02,8.0\nm2,Bruno,,,2025-03-02,11.3\n",
        "meter,zip,kwh\n" PSEUDONYM ",280,7.5\n" PSEUDONYM ",280,12.0\n" PSEUDONYM
        ",280,5.2\n" PSEUDONYM ",280,9.1\n" PSEUDONYM ",430,20.4\n",
        "*purpose 'savings' is not one that you may state\n",
        "zip,kwh\n280,67.8\n",
        "meter,name,email,zip,day,kwh\nm2,Bruno,,,2025-03-01,12.0\nm2,Bruno,,,2025-03-02,11.3\n",
        "name,kwh\nAda,15.5\nBruno,23.3\n",
        "*61001*savings*61002*forecast*61002*EACCES*61004*districts.csv*61001*61003*billing*"
        "\n6 lines verified\n*",
    };
    const char *at = run_tour();
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        cr_assert(strncmp(at, "\n# ", 3) == 0, "step %zu is missing", i + 1);
        const char *start = strchr(at + 1, '\n') + 1, *end = strstr(start, "\n# ");
        at = end ? end : start + strlen(start);
        const char *output = arena_copy(&fixture.arena, start, (size_t)(at - start));
        cr_expect_eq(fnmatch(STEPS[i], output, FNM_EXTMATCH), 0, "step %zu:\n%s", i + 1, output);
    }
    cr_expect_str_empty(at);
}
