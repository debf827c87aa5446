/* Joins that are open together share their keys, as far as their records are the same. */
#include "tests/support/fixture.h"

enum { ANN = 4001, BEN = 4002, KEYS = 30000, PARTS = 32 };

/* Over a few blocks. The last name is the caller's, and Ben cannot see the row before it. */
static void put_names(const char *path, unsigned keys, const char *last)
{
    struct buf rows = {0};
    buf_add_string(&rows, "k,name,@label\n");
    for (unsigned k = 0; k < keys; k++)
        buf_printf(&rows, "%u,%s,%s\n", k, k == keys - 1 ? last : "a name that is fairly long",
                   k == keys - 2 ? "a" : "");
    fixture_put(path, buf_string(&rows));
    buf_free(&rows);
}

static void setup(void)
{
    fixture_setup();
    fixture.options.memory = 8 << 20;
    fixture_policy("users: {4001: [a], 4002: []}\ntables: {'*': {public: '*'}}\n");
    put_names("names.csv", KEYS, "last");
    fixture_put("few.csv", "k\n0\n29998\n29999\n");
}

TestSuite(join_sharing, .init = setup, .fini = fixture_teardown, .timeout = 120);

/* It stays open, with its keys, until the end of the test. */
static void hold_open(const char *view, const char *first_bytes)
{
    struct answer answer = fixture_sip(fixture_follow(ANN, view));
    cr_assert_eq(answer.code, 0, "%s: %s", view, answer.message);
    cr_assert_eq(strncmp(answer.bytes, first_bytes, strlen(first_bytes)), 0, "%s", answer.bytes);
}

static void open_parts(const char *kind)
{
    struct following *parts[PARTS];
    size_t rows = 0;
    for (unsigned round = 0; round < 2; round++) {
        for (unsigned i = 0; i < PARTS; i++) {
            if (!round)
                parts[i] = fixture_follow(
                    ANN, fixture_text("names.csv?part=%uof%d&%s=names.csv(k)&header=0&stream",
                                      i + 1, PARTS, kind));
            struct answer answer = round ? fixture_await(parts[i], 0) : fixture_sip(parts[i]);
            cr_assert_eq(answer.code, 0, "%s, part %u: %s", kind, i + 1, answer.message);
            for (const char *at = answer.bytes; *at; at++)
                rows += *at == '\n';
        }
    }
    cr_assert_eq(rows, KEYS);
    for (unsigned i = 0; i < PARTS; i++)
        fixture_unfollow(parts[i]);
}

Test(join_sharing, one_reader_has_all_the_parts_open_in_the_memory_of_one)
{
    const char *const kinds[] = {"join", "inner", "left", "semi"};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        open_parts(kinds[i]);
}

#define FIRST "0,a name that is fairly long\n"
#define HIDDEN "29998,a name that is fairly long\n"

Test(join_sharing, records_that_differ_late_are_not_shared)
{
    fixture.options.memory = 12 << 20;
    hold_open("few.csv?inner=names.csv(k)&header=0&stream", FIRST);
    expect_view(BEN, "few.csv?inner=names.csv(k)&header=0", FIRST "29999,last\n");
    put_names("names.csv", KEYS, "changed");
    expect_view(ANN, "few.csv?inner=names.csv(k)&header=0", FIRST HIDDEN "29999,changed\n");
    put_names("names.csv", KEYS / 2, "sooner");
    expect_view(ANN, "few.csv?inner=names.csv(k)&header=0", FIRST);
}

Test(join_sharing, spilled_records_are_copied_too)
{
    fixture.options.memory = 7 << 20;
    hold_open("few.csv?join=names.csv(k)&header=0&stream", FIRST);
    put_names("names.csv", KEYS, "changed");
    expect_view(ANN, "few.csv?join=names.csv(k)&header=0", FIRST HIDDEN "29999,changed\n");
}

Test(join_sharing, a_repeated_key_is_found_beside_joins_that_have_none)
{
    hold_open("few.csv?join=names.csv(k)&header=0&stream", FIRST);
    fixture_append("names.csv", "7,again,\n");
    expect_error(ANN, "few.csv?join=names.csv(k)", EINVAL, "'7' comes twice");
}

Test(join_sharing, one_that_cannot_fit_names_the_option)
{
    fixture.options.memory = 2 << 20;
    expect_error(ANN, "few.csv?inner=names.csv(k)", E2BIG, "--memory is too small");
}
