/* Uploads, attributes and filters through a real mount, with the tools that people use. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tests/support/mounted.h"

enum { ANN = 2001, BEN = 2002, CAT = 2003 };
static const char TABLE[] = "id,ssn\n1,111\n2,222\n", STORED[] = "id\n1\n2\n";
#define READERS "users: {2001: [loader], 2002: [], 2003: [loader]}\ntables: {'*': {}}\n"
#define POLICY                                                                                     \
    READERS "audit: ../audit.jsonl\nfilters:\n"                                                    \
            "  tag: {run: [/bin/sh, -c, 'cat; echo source=meter >&3; echo hum >&2'], allow: ''}\n" \
            "  noise: {run: [/usr/bin/od, -N, '64', /dev/urandom], allow: ''}\n"                   \
            "uploads:\n  'in/*.csv': {allow: loader, query: 'cols=!ssn', max_size: 1KiB}\n"        \
            "  'in/*.tsv': {allow: loader, query: 'filter=tag'}\n"

static void prepare(void)
{
    mounted_prepare();
    cr_assert_eq(mkdir(mounted_path("data/in"), 0700), 0);
    mounted_put("t.csv", "w", TABLE);
    mounted_put("cridfs.yaml", "w", POLICY);
}

TestSuite(mount_upload, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

static void run_shell(const void *script)
{
    READER_CHECK(chdir(mounted_path("mnt")) == 0);
    execl("/bin/sh", "sh", "-ec", (const char *)script, NULL);
    READER_CHECK(false);
}

static bool shell(uid_t uid, const char *script)
{
    return mounted_join(mounted_spawn(uid, run_shell, script));
}

static int begin(uid_t uid, const char *name, const char *text)
{
    int fd = mounted_open(uid, name, O_WRONLY | O_CREAT | O_TRUNC);
    cr_assert_geq(fd, 0, "%s: %s", name, strerror(errno));
    cr_assert_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
    return fd;
}

static int refusal(uid_t uid, const char *name)
{
    return mounted_open(uid, name, O_WRONLY | O_CREAT | O_TRUNC) < 0 ? errno : 0;
}

static bool has(const char *file, const char *part)
{
    int fd = open(mounted_path("%s", file), O_RDONLY);
    const char *text = mounted_drain(fd);
    close(fd);
    return text && strstr(text, part);
}

/* Only an empty folder can be removed. */
static void expect_nothing_stored(void)
{
    cr_expect_eq(rmdir(mounted_path("data/in")), 0);
}

Test(mount_upload, the_usual_tools_work)
{
    mounted_start(NULL);
    cr_assert(shell(ANN, "test -w in; test ! -w .; cp t.csv in/a.csv; cat t.csv > in/b.csv\n"
                         "dd if=t.csv of=in/c.csv bs=5 conv=fsync status=none\n"
                         "rsync -a t.csv in/d.csv; cp -p t.csv in/e.csv\n"
                         "{ head -n 1 t.csv; env true; tail -n 2 t.csv; } > in/f.csv\n"
                         "head -n 2 t.csv > in/.g; tail -n 1 t.csv >> in/.g; mv in/.g in/g.csv\n"
                         "own=$(mktemp); cat t.csv > $own; mv $own in/h.csv"));
    cr_expect_str_eq(mounted_list(BEN, "in"),
                     ". .. a.csv b.csv c.csv d.csv e.csv f.csv g.csv h.csv ");
    for (char name[] = "in/a.csv"; name[3] <= 'h'; name[3]++)
        cr_expect_str_eq(mounted_read(BEN, name), STORED, "%s", name);
    cr_expect(shell(BEN, "test ! -w in"));
    mounted_stop();
}

Test(mount_upload, a_table_is_there_as_soon_as_it_is_closed)
{
    mounted_start(NULL);
    for (int i = 0; i < 20; i++) {
        char name[32], query[48];
        snprintf(name, sizeof name, "in/%d.csv", i);
        snprintf(query, sizeof query, "%s?limit=5", name);
        cr_assert_eq(close(begin(ANN, name, TABLE)), 0);
        cr_assert_str_eq(mounted_read(i % 2 ? ANN : BEN, i % 3 ? name : query), STORED);
        cr_assert(has("audit.jsonl", name));
    }
    cr_assert_eq(close(begin(ANN, "in/empty.tsv", "")), 0);
    cr_expect_str_eq(mounted_read(ANN, "in/empty.tsv"), "");
    mounted_stop();
}

Test(mount_upload, a_failure_is_reported_and_stores_nothing)
{
    mounted_start(NULL);
    cr_expect_eq(refusal(BEN, "in/a.csv"), EACCES);
    cr_expect_eq(refusal(ANN, "a.csv"), EACCES);
    cr_expect_neq(close(begin(ANN, "in/bad.csv", "id,ssn\n1,\"open\n")), 0);
    cr_expect(strstr(mounted_read(ANN, ".cridfs/errors"), "quot"));
    int fd = begin(ANN, "in/bad.csv", TABLE);
    cr_expect(pwrite(fd, "x", 1, 2000) < 0 && errno == E2BIG);
    cr_expect(close(fd) < 0 && errno == E2BIG);
    cr_expect_eq(mounted_stat(ANN, "in/bad.csv", NULL), ENOENT);
    cr_expect(shell(ANN, "echo '\"' > in/.x; ! mv in/.x in/x.csv 2>/dev/null || exit 1; rm in/.x"));
    mounted_stop();
    cr_expect(has("audit.jsonl", "E2BIG"));
    expect_nothing_stored();
}

Test(mount_upload, a_killed_writer_stores_nothing)
{
    mounted_start(NULL);
    cr_expect_not(shell(ANN, "exec > in/a.csv; cat t.csv; kill -KILL $$"));
    cr_expect_not(shell(ANN, "exec > in/b.tsv; kill -KILL $$"));
    cr_expect_not(shell(ANN, "exec > in/.c; cat t.csv; kill -KILL $$"));
    cr_expect_eq(mounted_stat(ANN, "in/.c", NULL), ENOENT);
    cr_expect_str_eq(mounted_list(ANN, "in"), ". .. ");
    mounted_stop();
    expect_nothing_stored();
}

Test(mount_upload, an_unfinished_upload_is_its_writers_alone)
{
    mounted_start(NULL);
    int fd = begin(ANN, "in/a.csv", "id,ssn\n1,111\n2,222\n3,333\n");
    long long size;
    cr_expect(ftruncate(fd, sizeof TABLE - 1) == 0 && fchmod(fd, 0777) == 0);
    cr_expect(mounted_stat(ANN, "in/a.csv", &size) == 0 && size == sizeof TABLE - 1);
    cr_expect_eq(mounted_stat(CAT, "in/a.csv", NULL), ENOENT);
    cr_expect_eq(refusal(CAT, "in/a.csv"), EEXIST);
    cr_expect_eq(refusal(ANN, "in/a.csv"), EEXIST);
    cr_expect_eq(close(fd), 0);
    cr_expect_eq(refusal(ANN, "in/a.csv"), EEXIST);
    cr_expect(shell(ANN, "exec 2>/dev/null 3>in/b.csv; cat t.csv >&3; rm in/b.csv; exec 3>&-\n"
                         "printf 'id,ssn\\n9,9\\n' > in/.p\n"
                         "if mv -f in/.p in/a.csv || mv in/.p p.csv || rm -f in/a.csv; then\n"
                         "exit 1; fi"));
    cr_expect_eq(mounted_stat(CAT, "in/.p", NULL), ENOENT);
    cr_expect_str_eq(mounted_list(ANN, "in"), ". .. a.csv ");
    cr_expect_str_eq(mounted_read(ANN, "in/a.csv"), STORED);
    mounted_stop();
}

Test(mount_upload, unfinished_uploads_are_bounded_and_end_with_the_daemon)
{
    pid_t daemon = mounted_start(NULL);
    cr_assert(shell(ANN, "for i in $(seq 64); do echo id > in/.$i; done"));
    cr_expect_eq(refusal(ANN, "in/a.csv"), EDQUOT);
    int fd = begin(CAT, "in/a.csv", TABLE);
    cr_expect_eq(close(dup(fd)), 0);
    kill(daemon, SIGTERM);
    cr_expect_eq(mounted_wait(), 0);
    close(fd);
    expect_nothing_stored();
}

Test(mount_upload, nothing_is_stored_without_its_line_in_the_audit_log)
{
    mounted_put("cridfs.yaml", "w", READERS);
    mounted_start(NULL);
    cr_expect_eq(refusal(ANN, "in/a.csv"), EACCES);
    mounted_put("cridfs.yaml", "w", POLICY);
    cr_assert_eq(mounted_command("reload", mounted_path("mnt"), NULL).status, 0);
    int fd = begin(ANN, "in/a.csv", TABLE);
    AWAIT(has("audit.jsonl", "in/a.csv"));
    cr_assert(unlink(mounted_path("audit.jsonl")) == 0 &&
              mkdir(mounted_path("audit.jsonl"), 0700) == 0);
    cr_expect(close(fd) < 0 && errno == EIO);
    mounted_stop();
    expect_nothing_stored();
}

Test(mount_upload, the_policy_at_the_last_close_holds)
{
    mounted_put("cridfs.yaml", "w", READERS "uploads: {'in/*': {allow: loader}}\n");
    mounted_start(NULL);
    int narrowed = begin(ANN, "in/a.csv", TABLE), revoked = begin(ANN, "in/b.txt", TABLE);
    cr_assert(close(dup(narrowed)) == 0 && close(dup(revoked)) == 0);
    mounted_put("cridfs.yaml", "w", POLICY);
    cr_assert_eq(mounted_command("reload", mounted_path("mnt"), NULL).status, 0);
    cr_expect_eq(close(narrowed), 0);
    cr_expect(close(revoked) < 0 && errno == EACCES);
    cr_expect_str_eq(mounted_read(BEN, "in/a.csv"), STORED);
    cr_expect_str_eq(mounted_list(BEN, "in"), ". .. a.csv ");
    mounted_stop();
}

Test(mount_upload, a_filter_gives_attributes_and_writes_to_the_log)
{
    static const char NAMES[] = "user.cridfs.version\0user.cridfs.source";
    mounted_start(NULL);
    cr_assert_eq(close(begin(ANN, "in/a.tsv", STORED)), 0);
    const char *path = mounted_path("mnt/in/a.tsv");
    char value[64] = "", names[64];
    cr_expect_eq(getxattr(path, "user.cridfs.source", value, sizeof value), 5);
    cr_expect_str_eq(value, "meter");
    cr_expect(getxattr(path, "user.cridfs.sour", NULL, 0) < 0 && errno == ENODATA);
    cr_assert_eq(listxattr(path, names, sizeof names), sizeof NAMES);
    cr_expect_arr_eq(names, NAMES, sizeof NAMES);
    mounted_stop();
    cr_expect(has("log", "hum"));
}

Test(mount_upload, an_inode_never_mixes_two_runs_of_a_filter)
{
    mounted_start(NULL);
    int old = mounted_open(ANN, "t.csv?filter=noise", O_RDONLY);
    const char *first = mounted_drain(old);
    cr_assert_eq(mounted_command("reload", mounted_path("mnt"), NULL).status, 0);
    cr_expect_str_neq(mounted_read(ANN, "t.csv?filter=noise"), first);
    cr_assert_eq(lseek(old, 0, SEEK_SET), 0);
    cr_expect_str_eq(mounted_drain(old), first);
    close(old);
    mounted_stop();
}

Test(mount_upload, check_names_a_filter_that_cannot_run)
{
    mounted_put("cridfs.yaml", "w",
                READERS "filters:\n  gone: {run: [/no/such], allow: ''}\n"
                        "  flat: {run: [/etc/passwd], allow: ''}\n");
    struct command_outcome done =
        mounted_command("check", mounted_path("data"), "--index", mounted_path("index"), NULL);
    cr_expect(done.status == 1 && strstr(done.output, "filter gone cannot run /no/such") &&
                  strstr(done.output, "filter flat cannot run"),
              "%s", done.output);
}
