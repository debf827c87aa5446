/* The index's shortcuts against the long way: zones and clues from a few cells, labels from bits,
 * and lookups through Bloom filters. */
#include "index/stats.h"
#include "tests/support/fixture.h"

TestSuite(stats, .init = fixture_setup, .fini = fixture_teardown);

static unsigned draw(unsigned *seed, unsigned below)
{
    return (unsigned)rand_r(seed) % below;
}

enum { STYLES = 11 };

static const char *random_cell(unsigned *seed, unsigned style)
{
    static const char *const ODD[] = {"",
                                      "NA",
                                      "-5",
                                      "1.234",
                                      "0.125",
                                      "3.",
                                      ".5",
                                      "1,5",
                                      "007",
                                      "123456789012",
                                      "2023-02-30",
                                      "2024-12-31",
                                      "31/01/2024",
                                      "none",
                                      "Jan 5 2024",
                                      "9z",
                                      " x",
                                      "a\"b",
                                      "aaaaaaaaaaaaaa\"z",
                                      "aaaaaaaaaaaaaa\"a",
                                      "\xC3\xA9",
                                      "1e5",
                                      "3fa8",
                                      "0000-01-01"};
    unsigned a = draw(seed, 100000), b = draw(seed, 100);
    switch (draw(seed, 25) ? style : STYLES) {
    case 0:
        return fixture_text("%u", a);
    case 1:
        return fixture_text("%u.%02u", a, b);
    case 2:
        return fixture_text("%u,%u", a % 500, b % 10);
    case 3:
        return fixture_text("%u-%02u-%02u", 1990 + a % 40, 1 + b % 12, 1 + a % 28);
    case 4:
        return fixture_text("%c%.*s%u", "aAz"[b % 3], (int)(b % 18), "aaaaaaaaaaaaaaaaaa", a);
    case 5:
        return b % 2 ? "NA" : "none";
    case 6:
        return fixture_text("2024-%02u-%02u%c%02u:%02u:%02u%s", 1 + b % 12, 1 + a % 30, "T "[a % 2],
                            a % 499 ? b % 24 : 24 + b % 3, a % 61, a / 61 % 61, b ? "" : "Z");
    case 7:
        return fixture_text("2024-03-01T%02u:00:%02u.%02u%s", a % 24, b % 60, a % 101,
                            b > 2 ? "+0200"
                            : b   ? "-0900"
                                  : "+02:0");
    case 8:
        return fixture_text("%s%u", (const char *[]){"\xC3\xA9", "\xE6\x9D\xB1", "b"}[b % 3], a);
    case 9:
        return fixture_text("2024-03-01 %02u:%02u:00 %s", 1 + a % 12, b % 60, b % 3 ? "AM" : "PM");
    case 10:
        return fixture_text("2024-03-%02u %02u:00:00.%up.m.", 1 + b % 9, 1 + a % 13, b % 10);
    default:
        return ODD[draw(seed, sizeof ODD / sizeof *ODD)];
    }
}

static struct text random_block(unsigned *seed)
{
    struct buf text = {0};
    const unsigned styles[] = {draw(seed, STYLES), draw(seed, STYLES)};
    const bool has_gaps = draw(seed, 3) == 0;
    const bool quotes_all = draw(seed, 3) == 0, has_cr = draw(seed, 3) == 0;
    for (unsigned cell = 0, cells = 2 * (1 + draw(seed, 50)); cell < cells; cell++) {
        const char *value = has_gaps && draw(seed, 2) ? "" : random_cell(seed, styles[cell % 2]);
        const char *quote = quotes_all || strpbrk(value, ",\"") ? "\"" : "";
        buf_add_string(&text, quote);
        for (; *value; value++)
            buf_add(&text, *value == '"' ? "\"\"" : value, 1 + (*value == '"'));
        buf_printf(&text, "%s%s", quote, cell % 2 == 0 ? "," : has_cr ? "\r\n" : "\n");
    }
    struct text block = {arena_copy(&fixture.arena, text.data, text.len), text.len};
    buf_free(&text);
    return block;
}

static bool same_zone(struct zone a, struct zone b)
{
    return a.kind == b.kind && a.has_nulls == b.has_nulls &&
           a.has_missing_words == b.has_missing_words && !memcmp(a.low.prefix, b.low.prefix, 16) &&
           !memcmp(a.high.prefix, b.high.prefix, 16);
}

Test(stats, a_few_cells_give_the_zone_and_clues_of_all)
{
    struct table table = {.layout = {{.dialect = {',', .fields = 2}}, (const char *[]){"a", "b"}}};
    for (unsigned round = 0; round < 8000; round++, arena_reset(&fixture.arena)) {
        unsigned seed = round;
        struct raw_table raw;
        struct raw_block block = {.batch.arena = &fixture.arena};
        struct stats stats;
        struct error err;
        uint32_t line, flags = draw(&seed, 3) ? 0 : CELL_DECIMAL_COMMA;
        table.spellings = (uint32_t[]){flags, flags};
        const clues known =
            draw(&seed, 4) ? clues_of(&(struct cell){fixture_text("word"), 4, 0}, 1, 0) : 0;
        clues found[] = {known, known};
        const struct table_spec spec = {0};
        cr_assert(!raw_table_bind(&raw, &fixture.arena, &table, &spec, NULL, &err) &&
                  !raw_split(&block, &raw, random_block(&seed), 0, &line, &err) &&
                  !stats_gather(&stats, &block, NULL, found, &err));
        for (uint32_t field = 0; field < 2; field++) {
            const struct column *column;
            struct zone wanted, got;
            cr_assert_eq(batch_column(&block.batch, field, &column, &err), 0);
            zone_of(column->cells, block.batch.count, &wanted);
            stats_zone(&stats, field, &got);
            if (!same_zone(got, wanted) ||
                found[field] != clues_of(column->cells, block.batch.count, known))
                cr_assert_fail("seed %u, field %u", round, field);
        }
    }
}

/* Each block is many random ones end to end, so that its classes are large enough. */
Test(stats, a_class_has_the_zone_of_its_own_cells)
{
    struct table table = {.layout = {{.dialect = {',', .fields = 2}}, (const char *[]){"a", "b"}},
                          .spellings = (uint32_t[]){0, 0}};
    struct row_rule rule = {.where = "coalesce(length(a), 0) = 0 or a ~ '[0-4]'", .label = "x"};
    const struct table_spec spec = {.rules = &rule, .rule_count = 1};
    unsigned classes = 0;
    for (unsigned round = 0; round < 300; round++, arena_reset(&fixture.arena)) {
        unsigned seed = round;
        struct text once = random_block(&seed);
        struct buf text = {0};
        for (int copy = 0; copy < 400; copy++)
            buf_add(&text, once.data, once.len);
        struct raw_table raw;
        struct raw_block block = {.batch.arena = &fixture.arena};
        struct label_pool *pool;
        struct stats stats;
        struct error err;
        uint32_t line;
        const clues known = clues_of(&(struct cell){fixture_text("word"), 4, 0}, 1, 0);
        cr_assert(
            !label_pool_open(1 << 20, &pool, &err) &&
                !raw_table_bind(&raw, &fixture.arena, &table, &spec, NULL, &err) &&
                !raw_split(&block, &raw, (struct text){text.data, text.len}, 0, &line, &err) &&
                !stats_gather(&stats, &block, pool, (clues[]){known, known}, &err),
            "%s", err.message);
        for (uint32_t number = 0; number < 2 * stats.class_count; number++, classes++) {
            const uint32_t count = stats.uses[number / 2].rows,
                           *rows = stats.class_rows[number / 2];
            struct cell *cells = ARENA_NEW(&fixture.arena, struct cell, block.batch.size);
            raw_cells(&block, number % 2, rows, count, cells);
            for (uint32_t i = 0; i < count; i++)
                cells[i] = cells[rows[i]];
            struct stats own = stats_of_class(stats, number / 2);
            struct zone wanted, got;
            zone_of(cells, count, &wanted);
            stats_zone(&own, number % 2, &got);
            if (!same_zone(got, wanted))
                cr_assert_fail("seed %u, class %u, field %u", round, number / 2, number % 2);
        }
        label_pool_close(pool);
        buf_free(&text);
    }
    cr_expect_gt(classes, 300);
}

/* `shift` changes the keys that have the label b. */
static void put_keyed(const char *label_heading, unsigned rows, unsigned shift)
{
    static const char *const LABELS[] = {"", "a", "b", "a&b", "a|b"};
    struct buf text = {0};
    buf_printf(&text, "n,key,padding%s\n", label_heading);
    for (unsigned n = 0; n < rows; n++)
        buf_printf(&text, "%u,k%08x,%060d%s%s\n", n, n * 2654435761U + (n % 5 / 2 == 1 ? shift : 0),
                   0, *label_heading ? "," : "", *label_heading ? LABELS[n % 5] : "");
    fixture_put("t.csv", buf_string(&text));
    buf_free(&text);
}

Test(stats, a_lookup_by_a_key_in_no_order_reads_few_blocks)
{
    put_keyed("", 80000, 0);
    uint64_t all = expect_view(0, "t.csv?where=n<0 or length(key)=1&cols=n", "n\n").blocks_read;
    for (unsigned n = 7; n < 80000; n += 9973) {
        struct answer answer = expect_view(
            0, fixture_text("t.csv?where=key in ('k%08x','kx')&cols=n", n * 2654435761U),
            fixture_text("n\n%u\n", n));
        cr_assert_leq(answer.blocks_read, all / 4);
    }
    fixture_append("t.csv", "80000,k0000new,0\n");
    cr_assert_leq(expect_view(0, "t.csv?where=key=k0000new&cols=n", "n\n80000\n").blocks_read,
                  all / 4);
    cr_assert_leq(expect_view(0, "t.csv?where=key=k00000000&cols=n", "n\n0\n").blocks_read,
                  all / 4);
}

Test(stats, no_bloom_speaks_of_hidden_keys)
{
    fixture_policy("users: {4001: [a]}\ntables: {'*': {}}\n");
    const char *const headings[] = {",@label", ",key@label"};
    for (size_t i = 0; i < 2; i++) {
        const char *path = fixture_text("t.csv?where=key=k%08x&cols=n", 2 * 2654435761U);
        put_keyed(headings[i], 60000, 0);
        uint64_t with_it = expect_view(4001, path, "n\n").blocks_read;
        put_keyed(headings[i], 60000, 1);
        cr_assert_eq(expect_view(4001, path, "n\n").blocks_read, with_it);
        expect_view(4001, "t.csv?where=key is not null&agg=count(),sum(mod(n,5))",
                    "count(),\"sum(mod(n,5))\"\n36000,60000\n");
    }
}
