/* Batches that grow too large go on in slices. That changes no byte, and no limit depends on how
 * many rows share a block. */
#include "tests/support/fixture.h"

enum { READER = 4001, ROWS = 3000, GROWN = 8 * 256 };
/* Makes each x GROWN bytes long, which is too much for one batch of all the rows. */
#define GROW_4 "let=x=concat(x,x,x,x)&"
#define GROW GROW_4 GROW_4 GROW_4 GROW_4
#define EMIT "{ for piece in split(''abcd'', '''') { emit id = id, x = x, n = n } }"

static void put_table(const char *path, int rows, int hidden_len)
{
    struct buf table = {0};
    buf_add_string(&table, "id,x,n,note\n");
    for (int i = 0; i < rows; i++)
        buf_printf(&table, "%d,%08d,%s,%0*d\n", i, i * 7 % 1000, i == 2500 ? "oops" : "1",
                   hidden_len, 0);
    fixture_put(path, buf_string(&table));
    buf_free(&table);
}

static void prepare(void)
{
    fixture_setup();
    fixture.options.memory = 16 << 20;
    fixture_policy("users: {}\ntables: {'*': {public: '*', columns: {note: {label: s}},\n"
                   "  rules: [{where: 'mod(id, 10) = 3', label: s},\n"
                   "          {where: 'mod(id, 10) = 4', label: s, columns: [n]}]}}\n"
                   "views:\n"
                   "  released_short.csv: {from: 'short.csv?" GROW GROW_4
                   "cols=id,x,n', auths: [], label: ''}\n"
                   "  released_long.csv: {from: 'long.csv?" GROW GROW_4
                   "cols=id,x,n', auths: [], label: ''}\n"
                   "  emitted_short.csv: {process: 'on \"short.csv?" GROW "\" " EMIT "'}\n"
                   "  emitted_long.csv: {process: 'on \"long.csv?" GROW "\" " EMIT "'}\n");
    put_table("short.csv", ROWS, 1);
    put_table("long.csv", ROWS, 1000);
}

TestSuite(slices, .init = prepare, .fini = fixture_teardown, .timeout = 300);

/* The long table's blocks have so few rows that they need no slices. */
static void expect_alike(const char *query, int code)
{
    struct answer whole = fixture_read(READER, fixture_text("long.csv?%s", query));
    cr_assert_eq(whole.code, code, "%s: %s", query, whole.message);
    const char *path = fixture_text("short.csv?%s", query);
    if (!code) {
        expect_view(READER, path, whole.bytes);
        return;
    }
    expect_error(READER, path, code, whole.message);
    expect_bytes(fixture_stream(READER, path).bytes,
                 fixture_stream(READER, fixture_text("long.csv?%s", query)).bytes, query);
}

Test(slices, give_the_bytes_of_whole_batches)
{
    static const char *const QUERIES[] = {
        GROW "let=y=concat(x,x)",
        GROW "cols=id,x,n&format=jsonl",
        GROW "labels",
        GROW "offset=700&limit=1900",
        GROW "where=length(x)>9&cols=id,n&every=7&offset=100&limit=200",
        GROW "where=length(x)>9&let=m=n*2&cols=id,m&limit=2000",
        GROW "sort=-x&cols=id,n",
        GROW "sort=x&limit=5",
        GROW "group=x&agg=count(),min(id),median(id)",
        GROW "agg=count(),median(id),sum(length(x))",
    };
    for (size_t i = 0; i < sizeof QUERIES / sizeof *QUERIES; i++)
        expect_alike(QUERIES[i], 0);
}

Test(slices, pass_through_steps_joins_and_windows)
{
    static const char *const QUERIES[] = {
        GROW "then&where=length(x)>9&offset=700&limit=900",
        GROW "then&inner=u.csv(n)&labels",
        "left=u.csv(n)&" GROW "offset=5",
        "union=u.csv&" GROW "cols=id,x,v",
        GROW "distinct=x&cols=id",
        GROW "window=r=row_number(),before=lag(x)&by=n&order=-x&cols=id,r,before",
        GROW "cols=id,x,n&describe",
    };
    fixture_put("u.csv", "id,n,v,note\n1,1,a,\n2,1,b,\n");
    for (size_t i = 0; i < sizeof QUERIES / sizeof *QUERIES; i++) {
        expect_alike(QUERIES[i], 0);
        arena_reset(&fixture.arena);
    }
}

Test(slices, are_made_again_after_a_count_and_so_need_no_disk)
{
    static const char *const QUERIES[] = {
        GROW GROW_4 "offset=7&limit=2600",
        GROW GROW_4 "where=length(x)>9&sample=0.9&offset=100",
        GROW GROW_4 "let=y=concat(x,x)&every=2&offset=3",
    };
    fixture.options.index_size = 4 << 20;
    for (size_t i = 0; i < sizeof QUERIES / sizeof *QUERIES; i++) {
        struct answer whole = fixture_read(READER, fixture_text("long.csv?%s", QUERIES[i]));
        struct answer sliced = fixture_read(READER, fixture_text("short.csv?%s", QUERIES[i]));
        cr_assert(!whole.code && !sliced.code, "%s: %s", QUERIES[i], sliced.message);
        cr_assert_gt(strlen(whole.bytes), fixture.options.memory);
        expect_bytes(sliced.bytes, whole.bytes, QUERIES[i]);
    }
}

/* One block of the short table makes several times what the disk may hold. */
Test(slices, wait_for_a_reader_where_the_disk_is_small)
{
    static const struct {
        const char *before, *after;
        int code;
    } VIEWS[] = {
        {"", GROW GROW_4 "cols=id,x", 0},
        {"", GROW GROW_4 "where=length(x)>9&every=2&offset=3&limit=1300", 0},
        {"", GROW GROW_4 "let=m=n*2", EINVAL},
        {"", GROW GROW_4 "where=length(x)>9&let=m=n*2&limit=2200", 0},
        {"", GROW GROW_4 "where=n*2>0&offset=1&labels", EINVAL},
        {"released_", "cols=id,n", 0},
        {"released_", "let=m=n*2&limit=2200", 0},
        {"emitted_", "cols=id,n", 0},
        {"emitted_", "let=m=n*2", EINVAL},
    };
    fixture.options.threads = 2;
    for (size_t i = 0; i < sizeof VIEWS / sizeof *VIEWS; i++) {
        const char *before = VIEWS[i].before, *after = VIEWS[i].after;
        fixture_stop();
        fixture.options.index_size = 0;
        struct answer wanted = fixture_stream(READER, fixture_text("%slong.csv?%s", before, after));
        cr_assert_eq(wanted.code, VIEWS[i].code, "%s: %s", after, wanted.message);
        cr_assert_gt(strlen(wanted.bytes), 10000);
        fixture_stop();
        fixture.options.index_size = 4 << 20;
        for (const char *const *table = (const char *[]){"short", "long", NULL}; *table; table++) {
            const char *path = fixture_text("%s%s.csv?%s", before, *table, after);
            struct answer got = fixture_stream(READER, path);
            cr_expect_eq(got.code, wanted.code, "%s: %s", path, got.message);
            expect_bytes(got.bytes, wanted.bytes, path);
        }
        arena_reset(&fixture.arena);
    }
}

Test(slices, a_stream_may_be_closed_while_they_wait)
{
    fixture.options.index_size = 4 << 20;
    struct following *following = fixture_follow(READER, "short.csv?" GROW GROW_4 "follow");
    for (int i = 0; i < 4; i++)
        cr_assert_gt(strlen(fixture_sip(following).bytes), 0);
    fixture_unfollow(following);
    cr_expect_eq(fixture_engine()->memory.used, 0);
}

Test(slices, give_an_error_after_the_rows_before_it)
{
    expect_alike(GROW "let=m=n*2", EINVAL);
    expect_alike(GROW "where=n*2>0&offset=1", EINVAL);
}

Test(slices, a_block_may_compute_more_than_memory_holds)
{
    expect_view(READER, "short.csv?" GROW GROW_4 GROW_4 "agg=s=sum(length(x))",
                fixture_text("s\n%d\n", ROWS / 10 * 9 * GROWN * 16));
}

Test(slices, computed_text_is_limited_by_the_row)
{
    put_table("few.csv", 3, 1);
#define EIGHT_MIB "few.csv?" GROW GROW GROW_4 GROW_4
    expect_view(READER, EIGHT_MIB "let=x=lower(x)&let=x=upper(x)&agg=s=sum(length(x))",
                "s\n25165824\n");
    expect_error(READER,
                 EIGHT_MIB "let=x=lower(x)&let=x=upper(x)&let=x=lower(x)&agg=sum(length(x))", E2BIG,
                 "32 MiB");
}

Test(slices, long_keys_that_differ_only_at_their_ends_are_sorted)
{
    struct buf table = {0};
    buf_add_string(&table, "id,k\n");
    for (int i = 0; i < 9; i++)
        buf_printf(&table, "%d,k%0*d\n", i, i % 3 ? 1500000 : 100000, i * 5 % 9);
    fixture_put("keys.csv", buf_string(&table));
    buf_free(&table);
    fixture_policy("users: {}\ntables: {'*': {}}\n");
    expect_view(READER, "keys.csv?sort=k&cols=id", "id\n0\n2\n4\n8\n1\n5\n7\n6\n3\n");
}
