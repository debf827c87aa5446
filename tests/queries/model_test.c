/* The engine against the model, on random tables, labels, readers and queries. */
#include "tests/support/model.h"

TestSuite(model, .init = fixture_setup, .fini = fixture_teardown);

enum { QUERIES = 8 };

struct trial {
    unsigned reader;
    struct model_query query;
    const char *context;
    const char *message; /* of its first answer, which all others must repeat */
};

static void check(struct trial *trial, struct answer answer)
{
    if (!trial->message)
        trial->message = answer.message;
    expect_bytes(answer.message, trial->message, trial->context);
    if (trial->query.may_fail && answer.code == EINVAL && strstr(answer.message, "bad"))
        return;
    cr_assert_eq(answer.code, 0, "%s: %s", trial->context, answer.message);
    expect_bytes(answer.bytes, trial->query.bytes, trial->context);
}

/* Gives how many bytes were read from the index's columns. */
static uint64_t try_seed(uint64_t seed, size_t rows)
{
    uint64_t column_bytes = 0;
    struct model model;
    struct trial trials[QUERIES] = {0};
    model_make(&model, seed, rows);
    model_write_tables(&model);
    for (struct trial *trial = trials; trial < trials + QUERIES; trial++) {
        trial->reader = model_random(&model, MODEL_READERS);
        trial->query = model_query(&model, trial->reader);
    }
    const char *policy = model_policy(&model);
    for (struct trial *trial = trials; trial < trials + QUERIES; trial++) {
        trial->context = fixture_text("seed %ju, reader %u, %s under\n%s", (uintmax_t)seed,
                                      trial->reader, trial->query.path, policy);
    }
    /* The first engine builds the index, and the second finds it. */
    for (unsigned round = 0; round < 2; round++) {
        fixture.options.threads = (seed + round) % 2 ? 2 + seed / 2 % 3 : 1;
        fixture_policy(policy);
        for (struct trial *trial = trials; trial < trials + QUERIES; trial++) {
            check(trial, fixture_read(MODEL_UID + trial->reader, trial->query.path));
            struct answer stream = fixture_stream(MODEL_UID + trial->reader, trial->query.path);
            check(trial, stream);
            column_bytes += stream.column_bytes;
        }
    }
    arena_reset(&fixture.arena);
    return column_bytes;
}

Test(model, small_tables)
{
    for (uint64_t seed = 0; seed < 50; seed++)
        try_seed(seed, seed % 40);
}

Test(model, more_small_tables)
{
    for (uint64_t seed = 300; seed < 350; seed++)
        try_seed(seed, 20 + seed % 60);
}

Test(model, tables_of_several_blocks)
{
    for (uint64_t seed = 100; seed < 104; seed++)
        try_seed(seed, 15000);
}

Test(model, tables_with_columns)
{
    uint64_t column_bytes = 0;
    for (uint64_t seed = 400; seed < 402; seed++)
        column_bytes += try_seed(seed, 90000);
    cr_expect_gt(column_bytes, 0);
}

Test(model, results_too_large_for_memory)
{
    fixture.options.memory = 256 << 10;
    for (uint64_t seed = 200; seed < 203; seed++)
        try_seed(seed, 12000);
}
