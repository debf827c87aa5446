/* The promise: what is hidden from a reader changes nothing that the reader gets. */
#include "base/util.h"
#include "tests/support/model.h"

TestSuite(promise, .init = fixture_setup, .fini = fixture_teardown);

enum { RANDOM_QUERIES = 4 };

/* Those that the model does not make: most can fail, and the message must not move either. */
static const char *const fixed_paths[] = {
    "t.csv",
    "t.csv?part=1of3",
    "t.csv?part=3of3",
    "t.csv?where=c0>5",
    "t.csv?where=c1*2>5&limit=3",
    "t.csv?cols=c9",
    "t.csv?cols=9",
    "t.csv?join=u.csv(c0=c1)",
    "u.csv?join=t.csv(c0)&labels",
    "t.csv?group=c0&agg=avg(c1),median(c1),stddev(c1),min(c1),max(c1)&labels",
    "tally.csv",
    "tally.csv?labels&bad=null",
    "tally.csv?explain",
    "split/high.csv",
    "split/low.csv",
    "split/high.csv?labels&bad=null&set=limit=20",
    "split/count.csv?labels&bad=null&set=limit=20",
    "split/high.csv?semi=low.csv(c0)",
    "split/hihg.csv",
    "split/low.csv?set=limit=x",
};

static const char *const step_paths[] = {
    "t.csv?sort=-c1&limit=5&then&agg=sum(c1),count()&labels",
    "t.csv?join=u.csv(c0,c2)&labels",
    "t.csv?inner=u.csv(c2)&labels",
    "u.csv?left=t.csv(c1)&labels",
    "t.csv?semi=u.csv(c1)&labels",
    "u.csv?anti=t.csv(c1)&labels",
    "t.csv?inner=u.csv(c1)&distinct=c0&window=rank()&order=c1&explain",
    "u.csv?union=t.csv&labels",
    "t.csv?distinct=c2&labels",
    "t.csv?cols=c1,c2&then&distinct",
    "t.csv?window=row_number(),rank(),dense_rank(),lag(c0),lead(c3)&by=c2&order=-c1&labels",
    "t.csv?window=sum(c1),median(c1)&order=c0",
    "t.csv?window=count(c1),last(c3)&by=c2&labels",
    "t.csv?describe&labels",
    "t.csv?group=c2&agg=mean(c1),quantile(c1,0.9),first(c3),last(c3),corr(c0,c1)&labels",
    "t.csv?agg=r=div(sum(c1),count(c1))",
    "t.csv?where=c1 is null",
    "t.csv?where=c1!=slip",
};

static const char TALLY[] =
    "{process: 'state n = {}; state sum = 0;"
    " on \"t.csv\" { if c0 is not null { n[c0] = coalesce(n[c0], 0) + 1 } }"
    " on \"u.csv\" { if c1 > 50 { sum = 0 } else { sum = sum + c0 }; emit key = c2, value = sum }"
    " on end { for k, v in n { emit key = k, value = v } }'}";

static const char SPLIT[] =
    "{process: 'config limit = 50; state n = 0;"
    " on \"t.csv\" { if c1 > limit { n = n + 1; emit high: c0, c1 } else { emit low: c0, c2 } }"
    " on end { emit count: n }'}";

static const char *const endings[] = {"labels", "format=jsonl", "format=excel", "labels"};

enum { MOST_PATHS = 3 * RANDOM_QUERIES + COUNT_OF(fixed_paths) };

static const char *with_key(const char *path, const char *key)
{
    return fixture_text("%s%c%s", path, strchr(path, '?') ? '&' : '?', key);
}

static void choose_paths(struct model *model, unsigned reader, const char **paths)
{
    model_add_view(model, "tally.csv", TALLY);
    model_add_view(model, "split", SPLIT);
    for (size_t i = 0; i < COUNT_OF(fixed_paths); i++)
        *paths++ = fixed_paths[i];
    for (size_t i = 0; i < RANDOM_QUERIES; i++) {
        const char *path = *paths++ = model_query(model, reader).path;
        *paths++ = with_key(path, "explain");
        *paths++ = with_key(path, endings[i % COUNT_OF(endings)]);
    }
}

static const char *transcript(struct answer answer)
{
    return fixture_text("errno %d: %s\nsize %zu\n%s\n%s", answer.code, answer.message, answer.size,
                        answer.notes, answer.bytes);
}

/* A stream counts too, with the bytes that come before its error. */
static const char *observe(uid_t uid, const char *path)
{
    const char *whole = transcript(fixture_read(uid, path));
    return fixture_text("%s\nstreamed: %s", whole, transcript(fixture_stream(uid, path)));
}

/* Says whether there was anything hidden to change. */
static bool try_seed(uint64_t seed, size_t rows)
{
    struct model model;
    const char *paths[MOST_PATHS], *before[MOST_PATHS];
    arena_reset(&fixture.arena);
    model_make(&model, seed, rows);
    model_write_tables(&model);
    unsigned reader = model_random(&model, MODEL_READERS);
    choose_paths(&model, reader, paths);
    fixture_policy(model_policy(&model));
    for (size_t i = 0; i < MOST_PATHS; i++)
        before[i] = observe(MODEL_UID + reader, paths[i]);
    size_t changes = model_disturb(&model, reader);
    model_write_tables(&model);
    for (size_t i = 0; i < MOST_PATHS; i++)
        expect_bytes(observe(MODEL_UID + reader, paths[i]), before[i],
                     fixture_text("seed %ju, reader %u, %s", (uintmax_t)seed, reader, paths[i]));
    return changes > 0;
}

static void try_seeds(uint64_t first, unsigned count, size_t least_rows)
{
    unsigned disturbed = 0;
    for (uint64_t seed = first; seed < first + count; seed++)
        disturbed += try_seed(seed, least_rows + seed % 30);
    cr_assert_gt(disturbed, count / 2);
}

static void try_steps(uint64_t seed, size_t rows)
{
    struct model model;
    const char *before[COUNT_OF(step_paths)];
    size_t served = 0;
    arena_reset(&fixture.arena);
    model_make_keyed(&model, seed, rows);
    model_write_tables(&model);
    unsigned reader = model_random(&model, MODEL_READERS - 1);
    fixture_policy(model_policy(&model));
    for (size_t i = 0; i < COUNT_OF(step_paths); i++) {
        before[i] = observe(MODEL_UID + reader, step_paths[i]);
        served += strstr(before[i], "errno 0:") == before[i];
    }
    cr_assert_gt(served, COUNT_OF(step_paths) / 2, "seed %ju", (uintmax_t)seed);
    model_disturb(&model, reader);
    model_write_tables(&model);
    for (size_t i = 0; i < COUNT_OF(step_paths); i++)
        expect_bytes(
            observe(MODEL_UID + reader, step_paths[i]), before[i],
            fixture_text("seed %ju, reader %u, %s", (uintmax_t)seed, reader, step_paths[i]));
}

Test(promise, holds_for_steps_joins_and_windows)
{
    for (uint64_t seed = 3000; seed < 3020; seed++)
        try_steps(seed, 5 + seed % 40);
}

Test(promise, holds_for_steps_when_memory_is_short)
{
    fixture.options.memory = 1 << 20;
    try_steps(3100, 3000);
}

Test(promise, holds_for_small_tables)
{
    try_seeds(1000, 20, 0);
}

Test(promise, holds_for_larger_tables)
{
    try_seeds(1020, 20, 30);
}

Test(promise, holds_when_blocks_shift)
{
    try_seeds(2000, 1, 10000);
}

Test(promise, holds_when_memory_is_short)
{
    fixture.options.memory = 1 << 20;
    try_seeds(2001, 1, 10000);
}

/* Reads each view over both versions of a table, as a reader who holds nothing. */
static void expect_alike(const char *one, const char *other, const char *path)
{
    fixture_put("t.csv", one);
    const char *before = observe(MODEL_UID, path);
    fixture_put("t.csv", other);
    expect_bytes(observe(MODEL_UID, path), before, path);
}

Test(promise, an_error_does_not_count_hidden_rows)
{
    expect_alike("n,@label\n1,\nx,\n", "n,@label\n1,\ny,s\n2,s\nx,\n", "t.csv?where=n>0");
    expect_error(MODEL_UID, "t.csv?where=n>0", EINVAL, "x");
    expect_alike("n,@label\n1,\n2,,3\n", "n,@label\n1,\n4,s\n2,,3\n", "t.csv");
    expect_error(MODEL_UID, "t.csv", EIO, "fields");
}

Test(promise, a_hidden_cell_does_not_change_a_type)
{
    static const char *const PATHS[] = {"t.csv?describe", "t.csv?agg=count(n)",
                                        "t.csv?where=n is null", "t.csv?where=n!=slip",
                                        "t.csv?union=t.csv&then&where=n is null"};
    for (size_t i = 0; i < COUNT_OF(PATHS); i++)
        expect_alike("n,n@label,@label\n1,,\nNA,,\n2,s,\n",
                     "n,n@label,@label\n1,,\nword,,s\nNA,,\nword,s,\n", PATHS[i]);
}

Test(promise, a_note_does_not_count_hidden_rows)
{
    fixture_policy("tables: {t.csv: {read: {malformed: skip}}}");
    expect_alike("n,@label\n1,\n2\n3,", "n,@label\n7,s\n1,\n8,s\n2\n3,", "t.csv");
    cr_assert_str_not_empty(expect_view(MODEL_UID, "t.csv", "n\n1\n").notes);
}

Test(promise, a_hard_cell_does_not_move_the_limit_of_the_next)
{
    fixture_policy("tables: {t.csv: {rules: [{where: \"s ~ '^(a+)+$'\", label: hr}]}}");
    const char *run = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
    expect_alike(fixture_text("id,s\n1,%sa\n2,%.15s!\n", run, run),
                 fixture_text("id,s\n1,%s!\n2,%.15s!\n", run, run), "t.csv");
    expect_view(MODEL_UID, "t.csv?cols=id", "id\n2\n");
}

Test(promise, the_note_on_a_last_line_does_not_tell_what_it_holds)
{
    fixture_policy("tables: {t.csv: {rules: [{where: age < 18, label: hr}]}}");
    expect_alike("id,age\n1,30\n2,45", "id,age\n1,30\n3,9\n2,", "t.csv");
    expect_alike("id,age\n1,30\n2,4", "id,age\n1,30\n2,old", "t.csv?part=2of2");
    fixture_policy("tables: {t.csv: {rules: [{where: age < 18, label: hr, columns: [age]}]}}");
    expect_alike("id,age\n1,30\n2,45", "id,age\n1,30\n2,4", "t.csv?labels");
}

Test(promise, a_second_header_does_not_count_hidden_rows)
{
    expect_alike("n,@label\nn,@label\n1,\n", "n,@label\n2,s\nn,@label\n3,s\n1,\n", "t.csv");
    expect_alike("n,@label\n@label,n\n", "n,@label\n2,s\n@label,n\ns,3\n", "t.csv");
    expect_error(MODEL_UID, "t.csv", EIO, "another order");
}

/* Without the setting, spellings are settled from every cell, which is outside the promise. */
Test(promise, a_hidden_cell_does_not_change_a_stated_spelling)
{
    fixture_policy("tables: {t.csv: {read: {dates: dmy}}}");
    expect_alike("d,@label\n01/02/2024,\n31/01/2024,s\n", "d,@label\n01/02/2024,\n01/31/2024,s\n",
                 "t.csv?where=d>2024-01-15");
    expect_view(MODEL_UID, "t.csv?where=d>2024-01-15", "d\n01/02/2024\n");
}

Test(promise, a_hidden_name_is_never_suggested)
{
    fixture_put("t.csv", "id,salary\n1,2\n");
    fixture_policy(
        "tables: {t.csv: {public: [id], columns: {salary: {label: hr, hide_name: true}}}}");
    cr_assert_null(
        strstr(expect_error(MODEL_UID, "t.csv?cols=salry", EINVAL, "").message, "salary"));
    cr_assert_null(strstr(fixture_read(MODEL_UID, "t.csv?where=salry>1").message, "salary"));
    cr_assert_null(strstr(fixture_read(MODEL_UID, "t.csv?explain").bytes, "salary"));
}
