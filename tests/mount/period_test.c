/* Periodic views through a real mount. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <string.h>

#include "tests/support/mounted.h"

enum { ANN = 2001, BEN = 2002 };

static void put_policy(const char *auths, const char *view)
{
    mounted_put("cridfs.yaml", "w",
                mounted_text("users: {2001: [%s]}\ntables: {'*': {}}\nviews: {v.csv: {%s}}\n",
                             auths, view));
}

static void prepare(void)
{
    mounted_prepare();
    mounted_put("t.csv", "w", "n,@label\n1,\n10,a\n");
    put_policy("a", "from: 't.csv?agg=t=sum(n)', period: 50ms");
}

TestSuite(mount_period, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

/* Waits until so many more views have been computed. */
static void append_and_await(const char *rows, unsigned long long views)
{
    const unsigned long long before = mounted_metric("views_computed_total");
    mounted_put("t.csv", "a", rows);
    AWAIT(mounted_metric("views_computed_total") >= before + views);
}

static void await_activations(unsigned long long count)
{
    const unsigned long long before = mounted_metric("activations_total");
    AWAIT(mounted_metric("activations_total") >= before + count);
}

Test(mount_period, each_reader_gets_their_own_view_computed_ahead)
{
    mounted_start(NULL);
    cr_assert_str_eq(mounted_read(ANN, "v.csv"), "t\n11\n");
    cr_assert_str_eq(mounted_read(BEN, "v.csv"), "t\n1\n");
    for (int round = 1; round <= 3; round++) {
        append_and_await("100,\n1000,a\n", 2);
        cr_assert_str_eq(mounted_read(ANN, "v.csv"), mounted_text("t\n%d\n", 11 + 1100 * round));
        cr_assert_str_eq(mounted_read(BEN, "v.csv"), mounted_text("t\n%d\n", 1 + 100 * round));
    }
    AWAIT(mounted_metric("cached_views") <= 4);
    mounted_stop();
}

Test(mount_period, a_read_sees_the_source_and_the_rights_of_its_moment)
{
    put_policy("a", "from: 't.csv?agg=t=sum(n)', period: 1w");
    mounted_start(NULL);
    cr_assert_str_eq(mounted_read(ANN, "v.csv"), "t\n11\n");
    mounted_put("t.csv", "a", "100,\n");
    cr_assert_str_eq(mounted_read(ANN, "v.csv"), "t\n111\n");
    put_policy("b", "from: 't.csv?agg=t=sum(n)', period: 10ms");
    cr_assert_eq(mounted_command("reload", mounted_path("mnt"), NULL).status, 0);
    cr_assert_str_eq(mounted_read(ANN, "v.csv"), "t\n101\n");
    await_activations(3);
    mounted_stop();
}

Test(mount_period, a_query_on_the_view_is_not_kept_ahead)
{
    put_policy("a", "from: 't.csv?agg=t=sum(n)', period: 1ms");
    mounted_start(NULL);
    for (int limit = 1; limit < 30; limit++)
        cr_assert_str_eq(mounted_read(BEN, mounted_text("v.csv?limit=%d", limit)), "t\n1\n");
    cr_assert_eq(mounted_metric("activations_total"), 0);
    mounted_stop();
}

Test(mount_period, mount_warns_of_a_view_that_cannot_hold_and_its_misses_are_counted)
{
    put_policy("a", "from: 't.csv?agg=t=sum(n)', period: 1ms");
    const struct command_outcome done = mounted_command(
        "mount", mounted_path("data"), mounted_path("mnt"), "--index", mounted_path("index"), NULL);
    cr_expect(done.status == 0 && strstr(done.output, "warning: ") &&
                  strstr(done.output, "view 'v.csv' may miss its deadline"),
              "%s", done.output);
    cr_expect_str_eq(mounted_read(BEN, "v.csv"), "t\n1\n");
    mounted_put("t.csv", "a", "x,\n");
    AWAIT(mounted_metric("activations_missed_total") > 0);
    mounted_expect_refusal(BEN, "v.csv", EINVAL, "'x'");
    cr_expect_eq(mounted_command("umount", mounted_path("mnt"), NULL).status, 0);
}
