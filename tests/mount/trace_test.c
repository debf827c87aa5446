/* What a mount says that it read, and what it keeps of what is gone. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "tests/support/mounted.h"

enum { ANN = 2001 };
#define LOG mounted_path("audit.jsonl")

static void prepare(void)
{
    mounted_prepare();
    /* They are long enough that what is worked out from them has files in the index. */
    mounted_put("t.csv", "w", mounted_text("id,fee\n1,%040000d\n", 90));
    mounted_put("u.csv", "w", mounted_text("id,ssn\n1,111\n2,%040000d\n", 0));
    mounted_put("cridfs.yaml", "w",
                "users: {2001: [a, b]}\naudit: ../audit.jsonl\ntables: {t.csv: {}, u.csv: {}}\n"
                "views: {v.csv: {from: 't.csv?join=u.csv(id)'}}\n");
}

TestSuite(mount_trace, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

static int count_in(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static const char *shown(const char *option, const char *value)
{
    struct command_outcome done =
        mounted_command("audit", "show", LOG, "--json", option, value, NULL);
    cr_assert_eq(done.status, 0, "%s", done.output);
    return done.output;
}

Test(mount_trace, every_kind_of_read_names_its_columns)
{
    mounted_start(NULL);
    for (int i = 0; i < 2; i++) {
        cr_expect_str_eq(mounted_read(ANN, "v.csv"),
                         mounted_text("id,fee,ssn\n1,%040000d,111\n", 90));
        cr_expect_str_eq(mounted_read(ANN, "v.csv?cols=ssn&sort=fee&stream"), "ssn\n111\n");
        cr_expect_eq(mounted_stat(ANN, "v.csv?cols=ssn&stream", NULL), 0);
        cr_expect_eq(mounted_stat(ANN, "u.csv", NULL), 0);
    }
    mounted_stop();
    mounted_start(NULL);
    for (int i = 0; i < 2; i++)
        cr_expect_eq(mounted_stat(ANN, "v.csv", NULL), 0);
    cr_expect_eq(mounted_metric("views_computed_total"), 0);
    mounted_stop();
    const char *all = shown("--user", "2001");
    int lines = count_in(all, "\n");
    cr_expect_geq(lines, 10);
    cr_expect_eq(count_in(all, "\"auths\":[\"a\",\"b\"],\"policy\":\""), lines, "%s", all);
    cr_expect_str_eq(shown("--table", "u.csv"), all);
    cr_expect_str_eq(shown("--column", "ssn"), all);
    cr_expect_str_eq(shown("--column", "t.csv:ssn"), "");
}

static size_t volumes(void)
{
    glob_t found = {0};
    glob(mounted_path("index/*.volume"), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

Test(mount_trace, mount_and_index_forget)
{
    mounted_start(NULL);
    cr_expect_str_eq(mounted_read(ANN, "v.csv?part=1of1&cols=ssn"), "ssn\n111\n");
    cr_expect_eq(mounted_command("reload", mounted_path("mnt"), NULL).status, 0);
    cr_expect_eq(volumes(), 3, "two tables and a count of rows");
    mounted_stop();
    mounted_put("u.csv", "w", "id,ssn\n1,222\n");
    mounted_start(NULL);
    cr_expect_eq(volumes(), 1);
    mounted_stop();
    cr_assert(!unlink(mounted_path("data/t.csv")) && !unlink(mounted_path("data/u.csv")));
    mounted_command("index", mounted_path("data"), "--index", mounted_path("index"), NULL);
    cr_expect_eq(volumes(), 0);
}
