/* What a mount and the commands write to the audit log, and what they do if they cannot. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/mounted.h"

enum { ANN = 2001, BEN = 2002 };
static const char TABLE[] = "id\nsecret\n";
#define POLICY                                                                                     \
    "users: {2001: [a], 2002: []}\npurposes: {bills: {allow: a, basis: contract}}\n"               \
    "tables: {'*': {}}\n"
#define LOG mounted_path("audit.jsonl")

static void prepare(void)
{
    mounted_prepare();
    mounted_put("t.csv", "w", TABLE);
    mounted_put("cridfs.yaml", "w", POLICY "audit: ../audit.jsonl\n");
}

TestSuite(mount_audit, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

static int count_in(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static int logged(const char *part)
{
    int fd = open(LOG, O_RDONLY);
    cr_assert_geq(fd, 0);
    int count = count_in(mounted_drain(fd), part);
    close(fd);
    return count;
}

static struct command_outcome query(const char *name, const char *user)
{
    return mounted_command("query", mounted_path("data"), name, "--as", user, "--index",
                           mounted_path("index"), NULL);
}

static int shown(const char *option, const char *value)
{
    struct command_outcome done = mounted_command("audit", "show", LOG, option, value, NULL);
    cr_expect(done.status == 0 && !strchr(done.output, '\x1b'), "%s", done.output);
    return count_in(done.output, "Z  ");
}

Test(mount_audit, each_open_has_one_line_before_it_returns)
{
    mounted_start(NULL);
    for (int i = 1; i <= 3; i++) {
        cr_expect_str_eq(mounted_read(ANN, "t.csv?purpose=bills"), TABLE);
        cr_expect_eq(logged("2001,\"event\":\"open\",\"view\":\"t.csv?purpose=bills\",\"purpose\":"
                            "\"bills\",\"result\":\"ok\""),
                     i);
    }
    cr_expect_str_eq(mounted_read(BEN, "t.csv?stream"), TABLE);
    cr_expect_eq(logged("\n"), 4);
    cr_expect(mounted_stat(ANN, "t.csv?limit=1", NULL) == 0 && logged("\"compute\"") == 1);
    cr_expect(mounted_stat(ANN, "t.csv?limit=1", NULL) == 0 && logged("\"stat\"") == 1);
    cr_expect_eq(mounted_stat(BEN, ".git", NULL), ENOENT);
    cr_expect_eq(mounted_stat(BEN, "t.csv?purpose=bills", NULL), EACCES);
    cr_expect_eq(mounted_stat(BEN, "t.csv?limit=x&purpose=bills", NULL), EINVAL);
    mounted_stop();
    cr_expect(logged("\"bills\",\"result\":\"EACCES\"") &&
              logged("\"bills\",\"result\":\"EINVAL\""));
    cr_expect_eq(logged(".git") + logged("secret"), 0);
    cr_expect_eq(mounted_command("audit", "verify", LOG, NULL).status, 0);
    struct stat status;
    cr_expect(stat(LOG, &status) == 0 && (status.st_mode & 0777) == 0600);
}

Test(mount_audit, nothing_is_served_without_its_line)
{
    mounted_start(NULL);
    cr_expect_str_eq(mounted_read(ANN, "t.csv"), TABLE);
    cr_assert(unlink(LOG) == 0 && mkdir(LOG, 0700) == 0);
    cr_expect_eq(mounted_stat(ANN, "t.csv", NULL), EIO);
    cr_expect_eq(mounted_stat(BEN, "t.csv", NULL), EIO);
    cr_expect_lt(mounted_open(ANN, "t.csv", O_RDONLY), 0);
    cr_expect_lt(mounted_open(ANN, "t.csv?stream", O_RDONLY), 0);
    cr_expect(strstr(mounted_read(BEN, ".cridfs/errors"), "audit log cannot be written"));
    struct command_outcome done = query("t.csv", "2001");
    cr_expect(done.status == 1 && !strstr(done.output, "secret"));
    done = mounted_command("check", mounted_path("data"), "--index", mounted_path("index"), NULL);
    cr_expect(done.status == 1 && strstr(done.output, "audit log cannot be written"));
    cr_assert_eq(rmdir(LOG), 0);
    cr_expect_str_eq(mounted_read(ANN, "t.csv"), TABLE);
    cr_expect_geq(logged("\"lost\":"), 1);
    mounted_stop();
}

Test(mount_audit, the_old_log_hears_of_reloads)
{
    mounted_start(NULL);
    mounted_put("cridfs.yaml", "w", "nonsense: 1\n");
    cr_expect_eq(mounted_command("reload", mounted_path("mnt"), NULL).status, 1);
    mounted_put("cridfs.yaml", "w", POLICY);
    cr_expect_eq(mounted_command("reload", mounted_path("mnt"), NULL).status, 0);
    cr_expect_str_eq(mounted_read(ANN, "t.csv"), TABLE);
    mounted_stop();
    cr_expect_eq(logged("\n"), 2, "%s", mounted_command("audit", "show", LOG, NULL).output);
    cr_expect(logged("\"reload\"") == 2 && logged("\"ok\"") == 1);
}

Test(mount_audit, queries_are_logged_and_shown)
{
    cr_expect_eq(query("t.csv?purpose=bills", "2001").status, 0);
    cr_expect_eq(query("t.csv", "2002").status, 0);
    cr_expect_eq(query("t.csv2?purpose=\x1b[2J", "2002").status, 1);
    cr_expect_eq(logged("\"by\":0"), 3);
    cr_expect_eq(shown("--user", "2002"), 2);
    cr_expect_eq(shown("--table", "t.csv"), 2);
    cr_expect_eq(shown("--purpose", "bills"), 1);
    cr_expect_eq(shown("--since", "2001-01-01T00:00:00Z"), 3);
    cr_expect_eq(shown("--until", "2001-01-01"), 0);
    cr_expect_eq(mounted_command("audit", "show", LOG, "--since", "soon", NULL).status, 2);
    cr_expect_eq(mounted_command("audit", "verify", mounted_path("data/t.csv"), NULL).status, 1);
}
