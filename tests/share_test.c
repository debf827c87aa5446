/* One user cannot use up what others need. */
#include "fs/cache.h"
#include "tests/fixture.h"

enum { GREEDY = 4001, MODEST = 4002 };

static void setup(void)
{
    fixture_setup();
    fixture.options.memory = 16 << 20;
    struct buf text = {0};
    buf_add_string(&text, "n,text\n");
    for (int n = 0; n < 12000; n++)
        buf_printf(&text, "%d,%070d\n", n, n);
    fixture_put("t.csv", buf_string(&text));
    buf_free(&text);
    fixture_policy("users: {}\ntables: {'*': {}}\n"
                   "views: {p.csv: {process: 'state m = {}; on \"t.csv?limit=500\" { m[text] = n "
                   "}; on end { emit x = 1 }'}}\n");
}

TestSuite(share, .init = setup, .fini = fixture_teardown);

/* Opens a stream, and reads it `reads` times. */
static int start_stream(uid_t uid, int reads, struct stream **stream)
{
    struct reader *reader;
    struct view *view;
    struct job job;
    struct buf bytes = {0};
    struct error err;
    cr_assert_eq(site_reader(fixture_engine()->site, uid, &reader, &err), 0);
    cr_assert_eq(view_find(fixture_engine(), reader, "", "t.csv?stream", &view, &err), 0);
    engine_job(fixture_engine(), uid, &job);
    job_enter(&job);
    *stream = NULL;
    int rc = stream_open(view, &job, stream, &err);
    while (!rc && reads--)
        rc = stream_read(*stream, &job, &bytes, &err);
    job_leave(&job);
    buf_free(&bytes);
    view_release(view);
    reader_release(reader);
    return rc;
}

static void expect_streams_to_run_out(int reads)
{
    static struct stream *streams[2000];
    size_t count = 0;
    int rc = 0;
    while (!rc && count < sizeof streams / sizeof *streams)
        rc = start_stream(GREEDY, reads, &streams[count++]);
    cr_assert_eq(rc, E2BIG);
    cr_assert_gt(count, 20);
    expect_view(MODEST, "t.csv?cols=n&offset=11999", "n\n11999\n");
    while (count--)
        stream_close(streams[count]);
    expect_view(GREEDY, "t.csv?cols=n&offset=11999", "n\n11999\n");
    cr_assert(fixture_engine()->files.used == 0 && fixture_engine()->buffers.used == 0);
}

Test(share, open_views_leave_descriptors_for_others)
{
    expect_streams_to_run_out(0);
}

Test(share, unread_streams_leave_memory_for_others)
{
    expect_streams_to_run_out(2);
}

Test(share, open_results_leave_memory_for_others)
{
    struct result *results[16];
    for (int i = 0; i < 16; i++)
        results[i] = fixture_open(GREEDY, fixture_text("t.csv?offset=%d", i));
    const struct budget *memory = &fixture_engine()->memory;
    cr_assert(memory->used > memory->limit / 2 && memory->used <= memory->limit / 4 * 3);
    expect_view(MODEST, "p.csv", "x\n1\n");
    for (int i = 0; i < 16; i++)
        result_release(results[i]);
}

Test(share, a_flood_of_views_evicts_its_own)
{
    struct engine *engine = fixture_engine();
    struct cache *cache;
    struct error err;
    cr_assert_eq(cache_open((struct cache_limits){32, 32}, engine, &cache, &err), 0);
    struct result *result = fixture_open(MODEST, "t.csv?limit=100");
    struct digest key = result_identity(result)->key;
    for (int i = 0; i < 100; i++) {
        cache_put(cache, result);
        result_release(result);
        result = fixture_open(GREEDY, fixture_text("t.csv?offset=%d", i < 20 ? i : 11900 + i));
    }
    result_release(result);
    cr_assert_not_null(result = cache_get(cache, &key));
    result_release(result);
    cache_close(cache);
}
