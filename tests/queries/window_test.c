/* Groups on time buckets, in views that follow. */
#include <semaphore.h>
#include <stdlib.h>

#include "base/util.h"
#include "index/watcher.h"
#include "tests/support/fixture.h"

enum { BEN = 4002 };

static struct {
    struct bell bell;
    sem_t rung;
    struct job job;
    struct stream *stream;
    struct buf bytes, notes;
    struct error err;
} follower;

static void stop(void)
{
    stream_close(follower.stream);
    follower.stream = NULL;
    buf_free(&follower.bytes);
    buf_free(&follower.notes);
}

static void teardown(void)
{
    stop();
    fixture_teardown();
}

TestSuite(window, .init = fixture_setup, .fini = teardown, .timeout = 120);

static void ring(struct bell *bell)
{
    (void)bell;
    sem_post(&follower.rung);
}

static void follow(const char *name)
{
    stop();
    struct engine *engine = fixture_engine();
    struct reader *reader;
    struct view *view;
    struct error *err = &follower.err;
    follower.bell.ring = ring;
    sem_init(&follower.rung, 0, 0);
    engine_job(engine, BEN, &follower.job);
    job_enter(&follower.job);
    cr_assert_eq(site_reader(engine->site, BEN, &reader, err), 0, "%s", err->message);
    cr_assert_eq(view_find(engine, reader, "", name, &view, err), 0, "%s", err->message);
    cr_assert_eq(stream_open(view, &follower.job, &follower.stream, err), 0, "%s", err->message);
    job_leave(&follower.job);
    stream_listen(follower.stream, &follower.bell);
    view_release(view);
    reader_release(reader);
}

/* Reads all that there is for now. Gives what stopped it: 0 for the end. */
static int catch_up(void)
{
    int rc;
    size_t had;
    job_enter(&follower.job);
    do {
        had = follower.bytes.len;
        rc = stream_read(follower.stream, &follower.job, &follower.bytes, &follower.err);
    } while (!rc && follower.bytes.len > had);
    stream_take_notes(follower.stream, &follower.notes);
    job_leave(&follower.job);
    return rc;
}

/* The bytes since the last call, and what comes after them. */
static void expect_next(const char *bytes, int code)
{
    int rc;
    while ((rc = catch_up()) == EAGAIN && (follower.bytes.len < strlen(bytes) || code != EAGAIN))
        sem_wait(&follower.rung);
    cr_assert_eq(rc, code, "%d: %s", rc, follower.err.message);
    expect_bytes(buf_string(&follower.bytes), bytes, "followed");
    follower.bytes.len = 0;
}

#define AT "2025-03-01T10:"
#define TOTALS "t.csv?group=m=bucket(at,'1m')&agg=s=sum(n)&follow"

Test(window, a_bucket_is_written_when_a_later_row_comes)
{
    fixture_put("t.csv", "at,n\n" AT "00:05,1\n" AT "00:59.999,2\n");
    follow(TOTALS);
    expect_next("m,s\n", EAGAIN);
    fixture_append("t.csv", AT "01:00,4\n");
    expect_next(AT "00:00,3\n", EAGAIN);
    fixture_append("t.csv", AT "01:30,8\n" AT "07:00,16\n");
    expect_next(AT "01:00,12\n", EAGAIN);
}

Test(window, a_hidden_row_closes_nothing)
{
    fixture_put("t.csv", "at,n,@label\n" AT "00:05,1,\n" AT "05:00,100,b\n" AT "00:06,2,\n");
    follow(TOTALS);
    expect_next("m,s\n", EAGAIN);
    fixture_append("t.csv", AT "01:00,4,\n");
    expect_next(AT "00:00,3\n", EAGAIN);
    cr_assert_str_empty(buf_string(&follower.notes));
}

Test(window, late_waits_longer_and_later_rows_are_counted)
{
    fixture_put("t.csv", "at,n\n" AT "01:29.9,1\n" AT "00:10,2\n,64\n");
    follow(TOTALS "&late=30s");
    expect_next("m,s\n", EAGAIN);
    fixture_append("t.csv", AT "01:30,4\n" AT "00:59,8\n" AT "00:01,8\n");
    expect_next(AT "00:00,2\n", EAGAIN);
    fixture_append("t.csv", AT "00:02,8\n" AT "03:00,1\n" AT "02:00,32\n" AT "09:00,1\n");
    expect_next(AT "01:00,5\n" AT "02:00,32\n" AT "03:00,1\n", EAGAIN);
    cr_assert_str_eq(
        buf_string(&follower.notes),
        "1 row has no time for a bucket and is left out (1 so far)\n"
        "2 rows came too late for their bucket and are left out (2 so far); see late=\n"
        "1 row came too late for its bucket and is left out (3 so far); see late=\n");
}

Test(window, months_close_by_the_calendar)
{
    fixture_put("t.csv", "at\n1969-12-31\n2024-02-01\n2024-02-29\n2024-03-01\n2024-03-31\n");
    follow("t.csv?let=m=bucket(at,'1mo')&group=m&agg=n=count()&follow");
    expect_next("m,n\n1969-12-01,1\n2024-02-01,2\n", EAGAIN);
}

Test(window, closed_buckets_come_before_an_error)
{
    const char *faults[] = {AT "02:00,x\n", "never,1\n"};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        fixture_put("t.csv", fixture_text("at,n\n" AT "00:05,1\n" AT "01:00,2\n%s" AT "05:00,4\n",
                                          faults[i]));
        follow(TOTALS);
        expect_next("m,s\n" AT "00:00,1\n", EINVAL);
        stop();
    }
}

Test(window, named_views_keep_their_buckets)
{
    fixture_policy("tables:\n  t.csv: {}\nviews:\n"
                   "  first.csv: {from: \"t.csv?let=m=bucket(at,'1m')&limit=2\"}\n"
                   "  each.csv: {from: \"t.csv?group=k,m=bucket(at,'1m')\"}\n");
    fixture_put("t.csv", "at,k\n" AT "00:05,a\n" AT "01:00,a\n" AT "01:01,b\n" AT "02:00,a\n" AT
                         "03:00,a\n");
    follow("first.csv?group=m&agg=n=count()&follow");
    expect_next("m,n\n" AT "00:00,1\n" AT "01:00,1\n", 0);
    follow("each.csv?group=m&agg=n=count()&follow");
    expect_next("m,n\n" AT "00:00,1\n" AT "01:00,2\n", EAGAIN);
}

Test(window, other_groups_are_refused)
{
    fixture_put("t.csv", "at,n\n" AT "00:05,1m\n");
    const char *queries[] = {"agg=count()", "group=n", "group=bucket(at,n)",
                             "group=year(bucket(at,'1m'))"};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        struct answer answer = fixture_stream(BEN, fixture_text("t.csv?%s&follow", queries[i]));
        cr_assert_eq(answer.code, EINVAL, "%s", queries[i]);
        cr_assert(strstr(answer.message, "group") && strstr(answer.message, "bucket"));
    }
}

static void append_rows(unsigned *seed, int *second, int count)
{
    struct buf rows = {0};
    for (int i = 0; i < count; i++) {
        *second += rand_r(seed) % 3;
        buf_printf(&rows, "2025-03-01T%02d:%02d:%02d,k%d,%d.5,%s\n", *second / 3600,
                   *second / 60 % 60, *second % 60, rand_r(seed) % 7, rand_r(seed) % 50,
                   (const char *[]){"", "a", "b", "a|b"}[rand_r(seed) % 4]);
    }
    fixture_append("t.csv", buf_string(&rows));
    buf_free(&rows);
}

Test(window, on_line_equals_off_line)
{
    const char *queries[] = {
        "group=k,bucket(at,'1m')&agg=count(),sum(n),min(k),max(n),stddev(n)&labels",
        "group=bucket(at,'1h'),k&agg=median(n),count_distinct(n)",
        "group=bucket(at,'7s')&agg=median(n),avg(n)&having=count()>4&labels"};
    fixture_policy("users:\n  4002: [a]\ntables:\n  t.csv: {}\n");
    unsigned seed = 5;
    for (size_t q = 0; q < COUNT_OF(queries); q++) {
        int second = 0;
        fixture_put("t.csv", "at,k,n,@label\n");
        append_rows(&seed, &second, q == 1 ? 20000 : 500);
        follow(fixture_text("t.csv?%s&follow&late=%zus", queries[q], 45 * q));
        for (int piece = 0; piece < 20; piece++) {
            cr_assert_eq(catch_up(), EAGAIN, "%s", follower.err.message);
            append_rows(&seed, &second, 1 + rand_r(&seed) % 200);
        }
        struct answer whole = fixture_read(BEN, fixture_text("t.csv?%s", queries[q]));
        cr_assert_eq(whole.code, 0, "%s", whole.message);
        cr_assert_gt(whole.size, 500);
        fixture_append("t.csv", "2025-03-09T00:00:00,k,1,\n");
        expect_next(whole.bytes, EAGAIN);
        stop();
    }
}
