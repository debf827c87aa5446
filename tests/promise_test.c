/* The promise: what is hidden from a reader changes nothing that the reader gets. */
#include "base/util.h"
#include "tests/model.h"

TestSuite(promise, .init = fixture_setup, .fini = fixture_teardown);

enum { RANDOM_QUERIES = 4 };

static const char *const fixed_keys[] = {
    "", "?part=1of3", "?part=3of3", "?where=c0>5", "?where=c1*2>5&limit=3", "?cols=c9", "?cols=9",
};

enum { MOST_PATHS = 2 * RANDOM_QUERIES + COUNT_OF(fixed_keys) };

static void choose_paths(struct model *model, unsigned reader, const char **paths)
{
    for (size_t i = 0; i < COUNT_OF(fixed_keys); i++)
        *paths++ = fixture_text(MODEL_TABLE "%s", fixed_keys[i]);
    for (size_t i = 0; i < RANDOM_QUERIES; i++) {
        const char *path = *paths++ = model_query(model, reader).path;
        *paths++ = fixture_text("%s%cexplain", path, strchr(path, '?') ? '&' : '?');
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
    model_write_table(&model);
    fixture_policy(model_policy(&model));
    unsigned reader = model_random(&model, MODEL_READERS);
    choose_paths(&model, reader, paths);
    for (size_t i = 0; i < MOST_PATHS; i++)
        before[i] = observe(MODEL_UID + reader, paths[i]);
    size_t changes = model_disturb(&model, reader);
    model_write_table(&model);
    for (size_t i = 0; i < MOST_PATHS; i++)
        expect_bytes(observe(MODEL_UID + reader, paths[i]), before[i],
                     fixture_text("seed %ju, reader %u, %s", (uintmax_t)seed, reader, paths[i]));
    return changes > 0;
}

Test(promise, holds_for_small_tables)
{
    unsigned disturbed = 0;
    for (uint64_t seed = 1000; seed < 1060; seed++)
        disturbed += try_seed(seed, seed % 30);
    cr_assert_geq(disturbed, 30);
}

Test(promise, holds_when_blocks_shift)
{
    unsigned disturbed = 0;
    for (uint64_t seed = 2000; seed < 2004; seed++)
        disturbed += try_seed(seed, 10000);
    cr_assert_geq(disturbed, 2);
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

Test(promise, a_note_does_not_count_hidden_rows)
{
    fixture_policy("tables: {t.csv: {read: {malformed: skip}}}");
    expect_alike("n,@label\n1,\n2\n3,", "n,@label\n7,s\n1,\n8,s\n2\n3,", "t.csv");
    cr_assert_str_not_empty(expect_view(MODEL_UID, "t.csv", "n\n1\n").notes);
}

Test(promise, a_hidden_cell_does_not_settle_how_others_are_read)
{
    expect_alike("d,@label\n01/02/2024,\n31/01/2024,s\n", "d,@label\n01/02/2024,\n01/31/2024,s\n",
                 "t.csv?where=d>2024-01-15");
}

Test(promise, a_hidden_name_is_never_suggested)
{
    fixture_put("t.csv", "id,salary\n1,2\n");
    fixture_policy("tables: {t.csv: {columns: {salary: {label: hr, hide_name: true}}}}");
    cr_assert_null(
        strstr(expect_error(MODEL_UID, "t.csv?cols=salry", EINVAL, "").message, "salary"));
    cr_assert_null(strstr(fixture_read(MODEL_UID, "t.csv?where=salry>1").message, "salary"));
    cr_assert_null(strstr(fixture_read(MODEL_UID, "t.csv?explain").bytes, "salary"));
}
