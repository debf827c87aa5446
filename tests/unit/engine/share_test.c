/* One user cannot use up what others need. */
#include "fs/cache.h"
#include "tests/support/fixture.h"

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

/* Reads a view in small steps, and gives how often it was scanned for that. */
static uint64_t count_scans(const char *path, uint64_t source_size)
{
    enum { STEP = 1 << 20 };
    struct result *result = fixture_open(MODEST, path);
    uint64_t size = result_size(result), before = fixture_engine()->metrics.scanned_bytes;
    for (uint64_t at = 0; at + STEP < size; at += STEP)
        cr_assert_eq(fixture_read_range(result, at, 16).code, 0);
    result_release(result);
    return (fixture_engine()->metrics.scanned_bytes - before) / source_size;
}

Test(share, a_long_piece_is_not_made_again_for_each_read)
{
    enum { CELL = 1 << 20 };
    char *cell = memset(arena_zeroed(&fixture.arena, CELL + 1), 'x', CELL);
    fixture_put("long.csv", fixture_text("a\n%s\n", cell));
    struct budget *buffers = &engine_share(fixture_engine(), MODEST)->buffers;
    cr_assert(budget_take(buffers, buffers->limit / 2));
    cr_assert_leq(count_scans("long.csv?cols=a,a,a,a,a,a", CELL), 1);
    budget_give(buffers, buffers->limit / 2);

    /* As JSON it is six times as long, which is more than the share could ever hold. */
    fixture_put("odd.csv", fixture_text("a\n%s\n", (char *)memset(cell, '\1', CELL)));
    cr_assert_leq(count_scans("odd.csv?cols=a,a,a,a,a,a,a&format=jsonl", CELL), 1);
    struct answer streamed = fixture_stream(MODEST, "odd.csv?cols=a,a,a,a,a,a,a&format=jsonl");
    cr_assert(streamed.code == 0 && streamed.size > (size_t)7 * 6 * CELL, "%s", streamed.message);
}

static void set_many_rules(void)
{
    struct buf policy = {0};
    buf_add_string(&policy, "users: {}\ntables:\n  t.csv:\n    rules:\n");
    for (int n = 0; n < 2000; n++)
        buf_printf(&policy, "      - {where: \"text = 'k%d'\", label: secret}\n", n);
    fixture_reload(buf_string(&policy));
    buf_free(&policy);
}

Test(share, readers_of_a_table_share_its_compiled_rules, .timeout = 120)
{
    enum { READERS = 100 };
    struct stream *streams[READERS];
    fixture_put("t.csv", "n,text\n1,k1\n2,open\n");
    set_many_rules();
    cr_assert_eq(start_stream(GREEDY, 0, &streams[0]), 0);
    uint64_t first = fixture_engine()->buffers.used;
    for (uid_t n = 1; n < READERS; n++)
        cr_assert_eq(start_stream(GREEDY + n, 0, &streams[n]), 0, "reader %u", n);
    cr_expect_lt((fixture_engine()->buffers.used - first) / READERS, first / 20);

    /* They outlive the first reader, and are not taken for other headings or other rules. */
    stream_close(streams[0]);
    expect_view(MODEST, "t.csv?cols=n", "n\n2\n");
    fixture_put("t.csv", "text,n\nk1,1\nopen,k2\n");
    expect_view(MODEST, "t.csv?cols=n", "n\nk2\n");
    fixture_put("t.csv", "n,text\n1,k1\n2,open\n");
    fixture_reload("users: {}\ntables: {t.csv: {rules: [{where: n = 2, label: secret}]}}\n");
    expect_view(MODEST, "t.csv?cols=n", "n\n1\n");
    for (size_t n = 1; n < READERS; n++)
        stream_close(streams[n]);
    cr_expect_eq(fixture_engine()->buffers.used, 0);
}
