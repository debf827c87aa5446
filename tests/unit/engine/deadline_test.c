/* Who may ask for a deadline, which one holds, and what a job does when it has passed. */
#include "base/util.h"
#include "index/table_cache.h"
#include "tests/support/fixture.h"

enum { ONCALL = 4001, OTHER = 4002 };

#define TABLES "users: {4001: [oncall]}\ntables: {'*.csv': {}}\n"
#define ROWS "id,x\na,1\n"

static void setup(void)
{
    fixture_setup();
    fixture_put("t.csv", ROWS);
    fixture_put("u.csv", "id,y\na,2\n");
    fixture_policy(TABLES "deadlines: {allow: oncall}\n"
                          "views:\n"
                          "  own.csv: {from: t.csv, deadline: 2s}\n"
                          "  inner.csv: {from: 't.csv?deadline=3s'}\n"
                          "  outer.csv: {from: own.csv, deadline: 5s}\n"
                          "  released.csv: {from: t.csv, auths: [oncall], label: ''}\n");
}

TestSuite(deadline, .init = setup, .fini = fixture_teardown, .timeout = 120);

static struct view *find(uid_t uid, const char *name)
{
    struct reader *reader;
    struct view *view;
    struct error err;
    cr_assert_eq(site_reader(fixture_engine()->site, uid, &reader, &err), 0, "%s", err.message);
    cr_assert_eq(view_find(fixture_engine(), reader, "", name, &view, &err), 0, "%s", err.message);
    reader_release(reader);
    return view;
}

static void expect_deadline(uid_t uid, const char *name, int64_t wanted)
{
    struct view *view = find(uid, name);
    cr_expect_eq(view_deadline(view), wanted, "%s: %lld", name, (long long)view_deadline(view));
    view_release(view);
}

Test(deadline, the_policy_says_who_may_ask)
{
    expect_view(ONCALL, "t.csv?deadline=1s", ROWS);
    expect_view(OTHER, "t.csv", ROWS);
    const char *names[] = {"t.csv", "own.csv", "inner.csv", "released.csv"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        expect_error(OTHER, fixture_text("%s?deadline=1s", names[i]), EACCES, "deadline");
    fixture_policy(TABLES);
    expect_view(OTHER, "t.csv?deadline=1s", ROWS);
}

Test(deadline, a_named_view_has_its_own_and_the_shortest_holds)
{
    expect_deadline(OTHER, "t.csv", 0);
    expect_deadline(OTHER, "own.csv", 2 * SECOND);
    expect_deadline(OTHER, "own.csv?cols=x", 2 * SECOND);
    expect_deadline(OTHER, "inner.csv", 3 * SECOND);
    expect_deadline(OTHER, "outer.csv", 2 * SECOND);
    expect_deadline(ONCALL, "own.csv?deadline=50ms", 50 * MILLISECOND);
    expect_deadline(ONCALL, "own.csv?deadline=9s", 2 * SECOND);
}

Test(deadline, one_inside_a_join_counts_and_needs_permission)
{
    const char *name = "t.csv?join=u.csv%3Fdeadline%3D1s(id)";
    expect_view(ONCALL, name, "id,x,y\na,1,2\n");
    expect_deadline(ONCALL, name, SECOND);
    expect_error(OTHER, name, EACCES, "deadline");
}

Test(deadline, bad_values_are_refused)
{
    const char *values[] = {"", "=", "=0s", "=50", "=-1s", "=soon", "=99999999999999999999s"};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        expect_error(ONCALL, fixture_text("t.csv?deadline%s", values[i]), EINVAL, "deadline");
    const char *lines[] = {"deadlines: {}", "deadlines: {alow: a}", "deadlines: {allow: 'a&'}",
                           "views: {v.csv: {from: t.csv, deadline: 0s}}",
                           "views: {v.csv: {from: t.csv, deadline: 5}}"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct error err;
        fixture_put("cridfs.yaml", fixture_text(TABLES "%s\n", lines[i]));
        cr_assert_neq(engine_reload(fixture_engine(), &err), 0, "%s", lines[i]);
        cr_assert(strstr(err.message, ":3") || strstr(err.message, "line 3"), "%s", err.message);
    }
}

static void make_late(struct job *job)
{
    engine_job(fixture_engine(), ONCALL, job);
    job->expires = true;
    job_hurry(job, 1);
}

Test(deadline, a_miss_says_what_to_try_and_spoils_no_later_read)
{
    const char *names[] = {"t.csv?cols=x", "t.csv?sort=x", "t.csv?agg=sum(x)",
                           "t.csv?join=u.csv(id)", "released.csv?cols=x"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct view *view = find(ONCALL, names[i]);
        struct job job;
        struct result *result;
        struct error err;
        make_late(&job);
        job_enter(&job);
        cr_assert_eq(view_compute(view, &job, &result, &err), ETIME, "%s", names[i]);
        job_leave(&job);
        cr_assert(strstr(err.message, "sample=") && strstr(err.message, "every="), "%s",
                  err.message);
        view_release(view);
        cr_assert_eq(fixture_read(ONCALL, names[i]).code, 0, "%s", names[i]);
    }
}

Test(deadline, a_waiter_that_gives_up_takes_its_loan_back)
{
    struct table_cache *table_cache = fixture_engine()->table_cache;
    struct job owner, waiter;
    struct claim first = {0}, second = {0};
    struct error err;
    engine_job(fixture_engine(), OTHER, &owner);
    cr_assert_eq(table_cache_claim(table_cache, &first, &owner, &err), 0);
    make_late(&waiter);
    job_lend(&owner, &waiter);
    job_enter(&waiter);
    cr_assert_eq(table_cache_claim(table_cache, &second, &waiter, &err), ETIME);
    job_leave(&waiter);
    cr_assert_eq(owner.lent_deadline, 0);
    table_cache_unclaim(table_cache, &first);
}
