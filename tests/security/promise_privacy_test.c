/* The promise, for what lies beneath a mask, outside a purpose, or without consent. */
#include "base/util.h"
#include "tests/support/model.h"

TestSuite(promise_privacy, .init = fixture_setup, .fini = fixture_teardown);

enum { SUBJECTS = 12, QUERIES = 24 };

static const char POLICY[] =
    "users: {4000: [a]}\n"
    "purposes: {asked: {allow: a}, owed: {allow: a, basis: contract}}\n"
    "tables:\n"
    "  t.csv:\n"
    "    public: '*'\n"
    "    columns: {age: {label: pii, mask: 'floor(age / 10) * 10'}}\n"
    "    subject: id\n"
    "    consents: consents.csv\n"
    "    purposes:\n"
    "      asked: {columns: [n, zip, age], optional: [extra], mask: {zip: 'left(zip, 2)'}}\n"
    "      owed: {columns: [n, zip, age], mask: {zip: 'left(zip, 2)'}}\n"
    "views:\n"
    "  all.csv: {from: 't.csv?purpose=asked', auths: [a], label: ''}\n"
    "  few.csv: {from: 't.csv?purpose=asked&group=zip&agg=sum(extra),max(age)', auths: [a],"
    " label: '', min_group: 2}\n";

static unsigned draw(uint64_t *state, unsigned bound)
{
    return (unsigned)(model_mix(++*state) % bound);
}

#define ONE_OF(state, list) (list)[draw(state, COUNT_OF(list))]

/* Subjects go in threes: with the optional column, without it, and withdrawn. */
static void put_consents(void)
{
    fixture_put("consents.csv", "subject,purpose,optional,until\n");
    for (unsigned i = 0; i < SUBJECTS; i++)
        fixture_append("consents.csv",
                       fixture_text("s%02u,asked,extra,\ns%02u,asked,%s,%s\n", i, i,
                                    i % 3 == 1 ? "" : "extra", i % 3 == 2 ? "2000-01-01" : ""));
}

struct world {
    uint64_t shown, hidden; /* the random states of what the reader sees, and of the rest */
    unsigned rows;
    bool by_consent, same_length;
    bool is_tame; /* what is hidden would let a zone map skip blocks */
};

/* Numbers rise, so that zone maps have something to tell. */
static void add_row(struct buf *csv, struct world *world, unsigned subject, unsigned rise)
{
    uint64_t *hidden = &world->hidden;
    uint64_t *row = world->by_consent && subject % 3 == 2 ? hidden : &world->shown;
    uint64_t *extra = world->by_consent && subject % 3 == 0 ? row : hidden;
    buf_printf(csv, "s%02u,%u,", subject,
               10 + (row == hidden && !world->is_tame ? draw(row, 90) : rise));
    buf_printf(csv, "%u", 10 + rise / 2 + draw(row, 3));
    bool is_number = world->is_tame || draw(hidden, 9);
    buf_printf(csv, "%s,", is_number ? fixture_text("%03u", draw(hidden, 1000)) : "x y");
    if (draw(row, 9)) {
        buf_printf(csv, "%u", 1 + rise / 10);
        buf_printf(csv, "%u,", draw(hidden, 10));
    } else {
        buf_printf(csv, "?%c,", 'a' + draw(hidden, 26)); /* the mask fails */
    }
    buf_printf(csv, "%u,", 10 + draw(extra, 90));
    buf_printf(csv, "%s\n", draw(hidden, 2) ? "17" : "no");
}

static void put_table(struct world world)
{
    struct buf csv = {0};
    buf_add_string(&csv, "id,n,zip,age,extra,other\n");
    for (unsigned i = 0; i < world.rows; i++) {
        add_row(&csv, &world, draw(&world.shown, SUBJECTS), i * 90 / world.rows);
        if (world.by_consent && !world.same_length && draw(&world.hidden, 3) == 0)
            add_row(&csv, &world, 2 + 3 * draw(&world.hidden, SUBJECTS), 0);
    }
    fixture_put("t.csv", buf_string(&csv));
    buf_free(&csv);
}

static const char *random_key(uint64_t *state, unsigned kind)
{
    static const char *const COLUMNS[] = {"id", "n", "zip", "age", "extra", "other"};
    static const char *const TESTS[] = {"=", "<", ">", ">=", "!="};
    static const char *const AGGREGATES[] = {"sum", "min", "max", "median", "count_distinct"};
    static const char *const ENDINGS[] = {"explain", "format=jsonl", "every=3", "sample=0.5",
                                          "limit=5"};
    const char *one = ONE_OF(state, COLUMNS), *other = ONE_OF(state, COLUMNS);
    unsigned number = draw(state, 100);
    switch (kind) {
    case 0:
        return fixture_text("where=%s%s%u", one, ONE_OF(state, TESTS), number);
    case 1:
        return fixture_text("part=%uof3", 1 + number % 3);
    case 2:
        return fixture_text("sort=-%s", one);
    case 3:
        return fixture_text("group=%s&agg=count(),%s(%s)", one, ONE_OF(state, AGGREGATES), other);
    case 4:
        return number % 2 ? fixture_text("let=y=year(%s)", one)
                          : fixture_text("join=few.csv(%s=zip)", one);
    default:
        return ONE_OF(state, ENDINGS);
    }
}

static const char *random_path(uint64_t *state, const char *table, bool by_consent)
{
    const char *path = by_consent && draw(state, 4) == 0 ? "all.csv?offset=0" : table;
    for (unsigned kind = 0; kind < 6; kind++)
        if ((by_consent || kind != 4) && draw(state, kind ? 4 : 2) == 0)
            path = fixture_text("%s&%s", path, random_key(state, kind));
    return path;
}

/* How far threads read ahead of a limit or an error is a matter of timing. */
static const char *observe(const char *path, bool counts_blocks, unsigned *served)
{
    struct answer answer = fixture_read(MODEL_UID, path);
    *served += answer.code == 0;
    if (!counts_blocks || answer.code || strstr(path, "limit") || strstr(path, "part"))
        answer.blocks_read = answer.blocks_skipped = 0;
    return fixture_text("errno %d: %s\nblocks %ju, %ju\n%s\n%s", answer.code, answer.message,
                        (uintmax_t)answer.blocks_read, (uintmax_t)answer.blocks_skipped,
                        answer.notes, answer.bytes);
}

static void try_world(uint64_t seed, struct world world)
{
    const char *paths[QUERIES], *before[QUERIES];
    unsigned served = 0;
    uint64_t state = seed << 40;
    world.shown = state + (1ULL << 32);
    const char *table = world.by_consent ? "t.csv?purpose=asked" : "t.csv?purpose=owed";
    paths[0] = fixture_text("%s&where=n>95", table);
    paths[1] = fixture_text("%s&where=zip<12", table);
    for (size_t i = 2; i < QUERIES; i++)
        paths[i] = random_path(&state, table, world.by_consent);
    put_consents();
    fixture_policy(POLICY);
    for (uint64_t version = 0; version < 2; version++) {
        world.hidden = world.shown + ((version + 1) << 32);
        world.is_tame = version == 0;
        put_table(world);
        for (size_t i = 0; i < QUERIES; i++) {
            const char *got = observe(paths[i], world.same_length, &served);
            if (version)
                expect_bytes(got, before[i],
                             fixture_text("seed %ju, %s", (uintmax_t)seed, paths[i]));
            before[i] = got;
        }
    }
    cr_assert_gt(served, QUERIES);
}

Test(promise_privacy, holds_for_small_tables)
{
    for (unsigned seed = 1; seed <= 10; seed++)
        try_world(seed, (struct world){.rows = 8 * seed, .by_consent = seed % 4});
}

Test(promise_privacy, holds_when_blocks_shift)
{
    try_world(20, (struct world){.rows = 11000, .by_consent = true});
}

Test(promise_privacy, blocks_read_do_not_tell_of_those_without_consent)
{
    try_world(21, (struct world){.rows = 12000, .by_consent = true, .same_length = true});
}

Test(promise_privacy, blocks_read_do_not_tell_what_a_mask_covers)
{
    try_world(22, (struct world){.rows = 12000, .same_length = true});
    cr_assert_gt(fixture_read(MODEL_UID, "t.csv?purpose=owed&where=n<12").blocks_skipped, 0);
}
