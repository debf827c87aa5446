/* The sorter against qsort(), keys against exact comparison, and `sort` in views. */
#include <stdlib.h>

#include "base/number.h"
#include "base/util.h"
#include "filters/sort/key.h"
#include "index/sort/sorter.h"
#include "tests/support/fixture.h"

TestSuite(sort, .init = fixture_setup, .fini = fixture_teardown);

enum { READER = 4001 };

static uint32_t draw(uint32_t below)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33) % below;
}

/* Keys share long starts and hold zeros. A payload is its entry's number, and some filling. */
static struct sort_entry *draw_entries(uint32_t count, size_t longest_payload)
{
    struct sort_entry *entries = ARENA_NEW(&fixture.arena, struct sort_entry, count);
    for (uint32_t i = 0; i < count; i++) {
        size_t shared = (size_t)draw(4) * (draw(8) ? 7 : 50), len = shared + draw(4);
        size_t payload_len = sizeof i + (draw(1000) ? draw(40) : longest_payload);
        char *key = arena_zeroed(&fixture.arena, len + sizeof i);
        char *payload = memset(arena_alloc(&fixture.arena, payload_len), 'x', payload_len);
        for (size_t at = shared; at < len; at++)
            key[at] = (char)(draw(4) * 85);
        memcpy(key + len, &i, sizeof i);
        memcpy(payload, &i, sizeof i);
        entries[i] = (struct sort_entry){{key, len + sizeof i}, {payload, payload_len}};
    }
    return entries;
}

static int compare_entries(const void *a, const void *b)
{
    return text_compare(((const struct sort_entry *)a)->key, ((const struct sort_entry *)b)->key);
}

struct adding {
    struct sorter *sorter;
    struct job *job;
    const struct sort_entry *entries;
    uint32_t count;
    atomic_uint next, failures;
};

static bool add_step(void *context, struct arena *scratch)
{
    (void)scratch;
    struct adding *adding = context;
    uint32_t at = atomic_fetch_add(&adding->next, 100);
    struct error err;
    if (at < adding->count && sorter_add(adding->sorter, adding->job, adding->entries + at,
                                         MIN(100, adding->count - at), &err))
        adding->failures++;
    return at < adding->count;
}

static void expect_payloads(struct sorter *sorter, const struct sort_entry *wanted, uint64_t count)
{
    uint64_t seen = 0;
    struct error err;
    for (uint32_t taken = 1; taken;) {
        const char **payloads;
        cr_assert_eq(sorter_take(sorter, &fixture.arena, &payloads, &taken, &err), 0);
        cr_assert_leq(seen + taken, count);
        for (uint32_t i = 0; i < taken; i++, seen++)
            if (memcmp(payloads[i], wanted[seen].payload.data, wanted[seen].payload.len) != 0)
                cr_assert_fail("entry %lu is out of place", seen);
    }
    cr_assert_eq(seen, count);
}

/* `others` is how much of the budget is already taken. Gives how many bytes it had on disk. */
static uint64_t check_sorter(uint32_t count, uint64_t most, uint64_t limit, uint64_t others)
{
    fixture.options.threads = 3;
    struct store *store = fixture_engine()->store;
    struct budget memory = {.limit = limit, .used = others};
    struct job job;
    struct error err;
    engine_job(fixture_engine(), READER, &job);
    struct sort_entry *entries = draw_entries(count, 70000);
    struct adding adding = {.job = &job, .entries = entries, .count = count};
    uint64_t disk = store_budget(store)->used;
    cr_assert_eq(sorter_open(&engine_share(fixture_engine(), READER)->disk, &memory, most,
                             &adding.sorter, &err),
                 0);
    job_enter(&job);
    job_spread(&job, add_step, &adding);
    cr_assert_eq(adding.failures, 0);
    cr_assert_eq(sorter_finish(adding.sorter, &job, &err), 0, "%s", err.message);
    job_leave(&job);
    cr_assert_leq(memory.used - others, limit / 4);
    uint64_t spilled = store_budget(store)->used - disk;
    qsort(entries, count, sizeof *entries, compare_entries);
    struct sort_bound bound = sorter_bound(adding.sorter);
    if (most && most <= count / 2) {
        cr_assert_not(sort_bound_excludes(&bound, entries[most - 1].key));
        cr_assert(sort_bound_excludes(&bound, entries[count - 1].key));
    }
    expect_payloads(adding.sorter, entries, MIN(count, most));
    sorter_close(adding.sorter);
    cr_assert_eq(memory.used, others);
    cr_assert_eq(store_budget(store)->used, disk);
    return spilled;
}

Test(sort, sorter_stays_in_memory_when_it_can)
{
    const uint32_t counts[] = {0, 1, 2, 25, 30000};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        cr_assert_eq(check_sorter(counts[i], UINT64_MAX, 256 << 20, 0), 0);
}

Test(sort, sorter_spills_and_merges_in_passes)
{
    cr_assert_gt(check_sorter(20000, UINT64_MAX, 8 << 20, 0), 0);
    cr_assert_gt(check_sorter(20000, UINT64_MAX, 64 << 10, 0), 0);
}

Test(sort, sorter_works_when_others_have_all_the_memory)
{
    cr_assert_gt(check_sorter(10000, UINT64_MAX, 64 << 20, 64 << 20), 0);
}

Test(sort, sorter_keeps_only_the_first)
{
    cr_assert_eq(check_sorter(1000, 0, 16 << 20, 0), 0);
    cr_assert_eq(check_sorter(1000, 1, 16 << 20, 0), 0);
    cr_assert_eq(check_sorter(40000, 10, 16 << 20, 0), 0);
    cr_assert_gt(check_sorter(10000, 700, 64 << 10, 0), 0);
}

static struct cell draw_number(void)
{
    static const uint32_t lengths[] = {1, 2, 3, 8, 17, 18, 19, 36, 37, 38, 39, 60};
    char *text = arena_zeroed(&fixture.arena, 80), *at = text;
    uint32_t len = lengths[draw(COUNT_OF(lengths))], point = draw(2) ? len : draw(len);
    bool is_round = draw(2);
    if (draw(2))
        *at++ = '-';
    for (uint32_t i = 0; i < len; i++) {
        if (i == point && i)
            *at++ = '.';
        *at++ = (char)('0' + (is_round ? !i || !draw(30) : draw(10)));
    }
    if (!draw(3))
        snprintf(at, 8, "e%d", (int)draw(100) - 50);
    return (struct cell){text, (uint32_t)strlen(text), 0};
}

static struct text key_of(struct cell cell, bool descends)
{
    struct sort_keying keying = {.descends = descends};
    char *key = arena_alloc(&fixture.arena, sort_key_room(cell));
    struct text made = {key, (size_t)(sort_key_put(cell, &keying, key) - key)};
    uint64_t rank;
    cr_assert_leq(made.len, sort_key_room(cell));
    cr_assert_eq(sort_key_ranks(&cell, &(uint32_t){0}, 1, &keying, &rank), 1);
    cr_assert_eq(rank, __builtin_bswap64(word_prefix(key, made.len)), "%s", cell.text);
    return made;
}

static int sign(int order)
{
    return (order > 0) - (order < 0);
}

Test(sort, keys_order_numbers_exactly)
{
    enum { COUNT = 600 };
    static struct number numbers[COUNT];
    static struct text up[COUNT], down[COUNT];
    for (int a = 0; a < COUNT; a++) {
        struct cell cell = draw_number();
        cr_assert_eq(number_read(cell, &numbers[a]), READOUT_OK, "%s", cell.text);
        up[a] = key_of(cell, false);
        down[a] = key_of(cell, true);
        for (int b = 0; b < a; b++) {
            int order = sign(number_compare(&numbers[a], &numbers[b]));
            if (sign(text_compare(up[a], up[b])) != order ||
                sign(text_compare(down[b], down[a])) != order)
                cr_assert_fail("%s is out of order", cell.text);
        }
    }
}

Test(sort, numbers_then_times_then_text_then_missing)
{
    fixture_put("t.csv", "id,v\na,b\nb,NA\nc,10\nd,2024-03-01\ne,\nf,-2.5\ng,B\nh,9\ni,é\n"
                         "j,2024-03-01T01:00:00+02:00\nk,-\nl,1e1\nm,ba\nn,0\n");
    expect_view(READER, "t.csv?sort=v&cols=id&header=0",
                "f\nn\nh\nc\nl\nj\nd\ng\na\nm\ni\nb\ne\nk\n");
    expect_view(READER, "t.csv?sort=-v&cols=id&header=0",
                "i\nm\na\ng\nd\nj\nc\nl\nh\nn\nf\nb\ne\nk\n");
    expect_view(READER, "t.csv?sort=-v&offset=1&limit=2", "id,v\nm,ba\na,b\n");
}

Test(sort, words_may_be_times_or_missing)
{
    fixture_put("t.csv", "id,v\na,None\nb,Marx\nc,MAY 1 2024\nd,north\ne,Sept 3 2023\nf,Abe 1\n");
    expect_view(READER, "t.csv?sort=v&cols=id", "id\ne\nc\nf\nb\nd\na\n");
}

Test(sort, columns_by_name_position_or_heading)
{
    fixture_put("t.csv", "k,\"a,b\",-n\nx,1,3\nxy,3,1\nx,2,2\n");
    expect_view(READER, "t.csv?sort=+k,-\"a,b\"&cols=2&header=0", "2\n1\n3\n");
    expect_view(READER, "t.csv?sort=-1,2,-2&cols=2&header=0", "3\n1\n2\n");
    expect_view(READER, "t.csv?sort=-n&cols=3&header=0", "1\n2\n3\n");
    expect_view(READER, "t.csv?group=k&agg=count()&sort=count()", "k,count()\nxy,1\nx,2\n");
    expect_view(READER, "t.csv?where=k='z'&sort=k&cols=k", "k\n");
    expect_error(READER, "t.csv?sort=-nothing", EINVAL, "nothing");
    expect_error(READER, "t.csv?sort=k,", EINVAL, "missing");
}

Test(sort, a_doubtful_or_faulty_key_is_an_error)
{
    fixture_put("t.csv", "id,day,n\na,03/04/2024,2\nb,05/06/2024,x\nc,01/01/2024,1\n");
    expect_error(READER, "t.csv?sort=day", EINVAL, "'03/04/2024' in column 'day'");
    expect_error(READER, "t.csv?sort=-id,day&limit=1", EINVAL, "'03/04/2024' in column 'day'");
    expect_view(READER, "t.csv?sort=day&bad=null&cols=id", "id\nc\na\nb\n");
    expect_error(READER, "t.csv?let=m=n*2&sort=m&cols=id", EINVAL, "'x'");
    expect_view(READER, "t.csv?let=m=n*2&sort=-m&cols=id&bad=null", "id\na\nc\nb\n");
    expect_view(READER, "t.csv?let=m=n*2&sort=n&cols=m&limit=2", "m\n2\n4\n");
}

enum { ROWS = 40000, KEYS = 97 };

static void add_row(struct buf *csv, int id)
{
    buf_printf(csv, "%d,%d,a row that is long enough to fill blocks\n", id, id * 31 % KEYS);
}

static void expect_large_sort(unsigned threads, uint64_t memory)
{
    struct buf table = {0}, sorted = {0};
    buf_add_string(&table, "id,k,text\n");
    for (int id = 0; id < ROWS; id++)
        add_row(&table, id);
    for (int key = KEYS; key--;)
        for (int id = 0; id < ROWS; id++)
            if (id * 31 % KEYS == key)
                add_row(&sorted, id);
    fixture_put("t.csv", buf_string(&table));
    fixture.options.threads = threads;
    fixture.options.memory = memory;
    expect_view(READER, "t.csv?sort=-k&header=0", buf_string(&sorted));
    expect_view(READER, "t.csv?sort=k&limit=3&cols=id", "id\n0\n97\n194\n");
    expect_view(READER, "t.csv?sort=k,-id&limit=2&cols=id", "id\n39964\n39867\n");
    expect_view(READER, "t.csv?sort=text,-id&limit=2&cols=id", "id\n39999\n39998\n");
    expect_view(READER, "t.csv?sort=id&offset=9000&limit=1&cols=id,text",
                "id,text\n9000,a row that is long enough to fill blocks\n");
    expect_view(READER, "t.csv?sort=-id&offset=9000&limit=1&cols=id", "id\n30999\n");
    buf_free(&table);
    buf_free(&sorted);
}

Test(sort, stable_on_one_thread)
{
    expect_large_sort(1, 0);
}

Test(sort, stable_on_many_threads)
{
    expect_large_sort(4, 0);
}

Test(sort, stable_when_it_spills)
{
    expect_large_sort(2, 16 << 20);
}

Test(sort, the_first_doubt_is_reported_whatever_the_limit)
{
    struct buf table = {0};
    buf_add_string(&table, "id,a,b\n");
    for (int id = 0; id < ROWS; id++) {
        const char *day = id < 30000 ? "01/01/2024" : id == 30000 ? "02/03/2024" : "04/05/2024";
        buf_printf(&table, "%d,%s,%s\n", id, day, day);
    }
    fixture_put("t.csv", buf_string(&table));
    buf_free(&table);
    fixture.options.threads = 4;
    expect_error(READER, "t.csv?sort=id,a,b", EINVAL, "'02/03/2024' in column 'a'");
    expect_error(READER, "t.csv?sort=id,a,b&limit=1", EINVAL, "'02/03/2024' in column 'a'");
}
