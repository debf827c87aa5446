#include "base/buf.h"
#include "expr/node.h"
#include "tests/support/cell_fixture.h"

enum { SLOTS = 2, MOST_ROWS = 2500 };

static struct arena arena;
static struct error err;
static struct field fields[SLOTS] = {{"a", .slot = 0}, {"Größe", .slot = 1}};
static const struct schema schema = {fields, .count = SLOTS};
static struct cell table[SLOTS][MOST_ROWS];

static void release(void)
{
    arena_free(&arena);
}

TestSuite(expr, .fini = release);

/* Rows that are not selected get a cell that crashes whoever reads it. */
static int make(const struct producer *producer, struct batch *batch, uint32_t slot,
                struct column *column, struct error *error)
{
    (void)producer, (void)error;
    for (uint32_t row = 0; row < batch->size; row++)
        column->cells[row] = (struct cell){NULL, 1, 0};
    for (uint32_t i = 0; i < batch->count; i++)
        column->cells[batch->rows[i]] = table[slot][batch->rows[i]];
    return 0;
}

static struct batch batch_of(uint32_t size)
{
    static const struct producer producer = {.make = make};
    static const struct producer *const producers[SLOTS] = {&producer, &producer};
    struct batch batch = {.arena = &arena};
    REQUIRE(!batch_begin(&batch, size, producers, SLOTS, &err), "no batch");
    return batch;
}

static struct batch row_of(const char *a, const char *b)
{
    table[0][0] = padded_cell(&arena, a, 0);
    table[1][0] = padded_cell(&arena, b, 0);
    return batch_of(1);
}

static struct expr *parsed(const char *text, bool bad_is_null)
{
    struct expr *expr;
    struct expr_scope scope = {&schema, .bad_is_null = bad_is_null};
    REQUIRE(!expr_parse(&arena, text, &scope, &expr, &err), "%s: %s", text, err.message);
    return expr;
}

/* The cell, or "!" and the message of a fault. */
static const char *computed(const char *text, const char *a, const char *b)
{
    struct batch batch = row_of(a, b);
    struct cell cell;
    cr_assert(!expr_column(parsed(text, false), &batch, &(struct column){.cells = &cell}, &err));
    if (cell_fault(cell))
        return arena_printf(&arena, "!%s", cell_fault(cell)->message);
    return arena_copy(&arena, cell.text, cell.len);
}

Test(expr, values)
{
    static const char *const cases[][4] = {
        {"a = 417", "00417", "", "true"},
        {"a = '417'", "00417", "", "false"},
        {"a < '40'", "5", "", "true"},
        {"text(a) < '40'", "5", "", "false"},
        {"a < GRÖßE", "9", "10", "true"},
        {"a < größe", "9", "10x", "!'10x' in column 'Größe' is not a number"},
        {"a = NA", "NA", "", "true"},
        {"a < 1", "NA", "", ""},
        {"a = 12ab", "12ab", "", "true"},
        {"a in (IN, OR) or a = AND", "OR", "", "true"},
        {"a != ''", "x", "", "true"},
        {"a not in (1, größe)", "2", "", ""},
        {"a not between -1 and 1e1", "11", "", "true"},
        {"a >= 2024-02-01", "1 Feb 2024", "", "true"},
        {"a = '2025-03-01T10:15:00Z'", "2025-03-01 11:15+01", "", "true"},
        {"a < 2025-03-01 10:15 and 1=1", "2025-03-01", "", "true"},
        {"a !~ '^.é$'", "üé", "", "false"},
        {"a ~ größe", "abc", "b.$", "true"},
        {"a + 2 * -größe", "0.10", "3", "-5.90"},
        {"1 / a", "0", "", ""},
        {"concat(upper(a), größe, 1+1, 'it''s')", "é", "", "É2it's"},
        {"concat(left(a,2), right(a,1), substr(a,2,2), length(a))", "añob", "", "añbño4"},
        {"replace(trim(a), 'a', '')", " banana ", "", "bnn"},
        {"code(a)", "€", "", "8364"},
        {"round(a)", "-2.5", "", "-3"},
        {"round(a, -2)", "1250", "", "1300"},
        {"floor(a)", "-2.1", "", "-3"},
        {"mod(abs(a), 3)", "-7", "", "1"},
        {"coalesce(größe, a)", "x", "", "x"},
        {"if(a > 1, 'y', 'n')", "", "", "n"},
        {"concat(year(a),month(a),day(a),hour(a),weekday(a))", "2025-03-02 9:00", "", "20253297"},
        {"bucket(a, '15m')", "2025-03-01T10:29:59", "", "2025-03-01T10:15:00"},
        {"bucket(a, '1w')", "2025-03-02", "", "2025-02-24"},
        {"bucket(a, '3mo')", "1969-12-31", "", "1969-10-01"},
        {"a < 5 and größe != b", "junk", "b", "false"},
        {"a < 5 or größe = b", "junk", "b", "true"},
        {"a + größe", "junk", "", ""},
        {"if(a < 5, 1, 1)", "junk", "", "1"},
        {"a < 5", "about 7", "", "!'about 7' in column 'a' is not a number"},
        {"a * a", "1e20", "", "!arithmetic is limited to 38 digits and 100 decimal places"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *got = computed(cases[i][0], cases[i][1], cases[i][2]);
        cr_expect_str_eq(got, cases[i][3], "%s gave %s", cases[i][0], got);
    }
    cr_expect(strstr(computed("a > 2024-01-01", "03/04/2024", ""), "`dates`"));
}

static int refusal(const char *text)
{
    struct expr *expr;
    return expr_parse_condition(&arena, text, &(struct expr_scope){.schema = &schema}, &expr, &err);
}

Test(expr, mistakes_are_named)
{
    static const char *const cases[][2] = {
        {"gröse < 1", "did you mean 'Größe'"},
        {"lenght(a) = 1", "did you mean 'length'"},
        {"a like 'x'", "contains"},
        {"a not like 'x'", "contains"},
        {"a <", "ends"},
        {"", "ends"},
        {"a = 'x", "closing quote"},
        {"a ~ '('", "regular expression"},
        {"a = B-1", "quotes"},
        {"a > 31/01/2024", "2024-01-31"},
        {"a > 2024-02", "2024-01-31"},
        {"a = New York", "York"},
        {"a = 2023-02-29", "not a date"},
        {"a + 1", "condition"},
        {"1 < a < 3", "'<'"},
        {"left(a) = 1", "2 arguments"},
        {"year() = 1", "1 argument"},
        {"a = '\xff'", "UTF-8"},
        {"bucket(a, '5x') = 1", "'5x'"},
        {"a = \u2018x\u2019", "quotes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_expect_eq(refusal(cases[i][0]), EINVAL, "%s", cases[i][0]);
        cr_expect(strstr(err.message, cases[i][1]), "%s: %s", cases[i][0], err.message);
    }
    struct expr *expr;
    struct expr_scope policy = {&schema, .in_policy = true};
    cr_expect_eq(expr_parse(&arena, "a = EU", &policy, &expr, &err), EINVAL);
}

static const char *nested(const char *before, const char *middle, const char *after, int times)
{
    struct buf text = {0};
    for (int i = 0; i <= 2 * times; i++)
        buf_add_string(&text, i < times ? before : i == times ? middle : after);
    const char *copy = arena_string(&arena, buf_string(&text));
    buf_free(&text);
    return copy;
}

Test(expr, limits)
{
    cr_expect_eq(refusal(nested("(", "a=1", ")", 64)), 0);
    cr_expect_eq(refusal(nested("(", "a=1", ")", 65)), E2BIG);
    cr_expect_eq(refusal(nested("not ", "a=1", "", 50000)), E2BIG);
    cr_expect_eq(refusal(nested("- ", "a=1", "", 50000)), E2BIG);
    cr_expect_eq(refusal(nested("a+", "a=1", "", 50000)), E2BIG);
    cr_expect_str_eq(computed(nested("a+", "a", "", 500), "1", ""), "501");
    const char *many = nested("x", "", "", 5000);
    cr_expect(strstr(computed("replace(a, 'x', a)", many, ""), "16 MiB"));
}

Test(expr, a_match_limit_is_a_doubt_even_with_bad_null)
{
    for (uint32_t row = 0; row < 1000; row++)
        table[0][row] = padded_cell(&arena, nested("a", "b", "", 60), 0);
    struct batch batch = batch_of(1000);
    cr_assert(!expr_filter(parsed("a ~ '^(a+)+$'", true), &batch, &err));
    cr_assert_eq(batch.count, 1000);
    cr_expect_eq(batch.deferred_errors[999]->code, E2BIG);
}

Test(expr, rules_fail_closed)
{
    static const struct {
        const char *text, *cell;
        enum rule_verdict want;
    } cases[] = {
        {"a = 'EU'", " eu\u00a0", RULE_APPLIES},
        {"a != 'EU'", "eu", RULE_APPLIES},
        {"a = 'EU'", "US", RULE_PASSES},
        {"a = 'EU'", "", RULE_APPLIES},
        {"a = 'EU'", " ", RULE_APPLIES},
        {"a = 'EU'", "\u200d", RULE_APPLIES},
        {"a < 18", "NA", RULE_APPLIES},
        {"not a >= 18", "", RULE_APPLIES},
        {"a is not null and a < 18", "", RULE_PASSES},
        {"a is null", "''", RULE_APPLIES},
        {"a = 'Zürich'", "Zu\u0308rich", RULE_APPLIES},
        {"a = 'Zu\u0308rich'", "ZÜRICH", RULE_APPLIES},
        {"a = 'Zürich'", "Zurich", RULE_PASSES},
        {"a != 'Zürich'", "Zürich", RULE_PASSES},
        {"a in ('x', 'Straße')", "STRASSE", RULE_APPLIES},
        {"a = 'İzmir'", "IZMIR", RULE_APPLIES},
        {"a = 'ISPARTA'", "ısparta", RULE_APPLIES},
        {"a = 'EU'", "\uff25\u00ad\uff35\u200e", RULE_APPLIES},
        {"a = 'EU'", "E\x7fU\x1a", RULE_APPLIES},
        {"a = 'EU'", "EU\u2028", RULE_APPLIES},
        {"a ~ '^EU$'", "\u2029EU\u1680", RULE_APPLIES},
        {"a = 'E U'", "E\u2800U", RULE_APPLIES},
        {"a = 'EU'", " \"EU\"", RULE_APPLIES},
        {"a = 'EU'", "“ eu ”", RULE_APPLIES},
        {"a = '\"EU\"'", "EU", RULE_APPLIES},
        {"a = 'EU'", "\"US\"", RULE_PASSES},
        {"a > 'y'", "'z'", RULE_APPLIES},
        {"a between 'ü' and 'üz'", "u\u0308b", RULE_APPLIES},
        {"starts_with(a, 'psy')", "'P\u200bsych'", RULE_APPLIES},
        {"ends_with(a, 'é')", "CAFE\u0301", RULE_APPLIES},
        {"contains(a, '\u200b')", "plain", RULE_PASSES},
        {"left(a, 3) = 'Zür'", "Zu\u0308rich", RULE_APPLIES},
        {"length(a) = 2", "\"u\u0308b\"", RULE_APPLIES},
        {"a ~ '^Z.rich$'", "\"Zu\u0308rich\"", RULE_APPLIES},
        {"a ~ '^Zu\u0308rich\\W'", "ZÜRICH!", RULE_APPLIES},
        {"a ~ 'straße'", "STRASSE", RULE_APPLIES},
        {"a ~ 'strasse'", "Straße", RULE_APPLIES},
        {"a ~ concat('ß', left(a, 0))", "SS", RULE_APPLIES},
        {"a ~ 'x\uff0a'", "y", RULE_PASSES},
        {"a ~ '[À-ß]'", "y", RULE_PASSES},
        {"a !~ '^\\p{Lu}'", "Émile", RULE_PASSES},
        {"a < 18", "young", RULE_APPLIES},
        {"a ~ '^É$'", " é", RULE_APPLIES},
        {"left(a, 2) = 'EU'", " eur", RULE_APPLIES},
        {"contains(a, 'x ')", "X ", RULE_APPLIES},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct batch batch = row_of(cases[i].cell, "");
        uint8_t verdict;
        cr_assert(!expr_rule(parsed(cases[i].text, false), &batch, &verdict, &err));
        cr_expect_eq(verdict, cases[i].want, "%s on '%s'", cases[i].text, cases[i].cell);
    }
}

static uint8_t last_verdict(const char *rule, const char *earlier, const char *cell)
{
    uint8_t verdicts[2];
    table[0][0] = padded_cell(&arena, earlier, 0);
    table[0][1] = padded_cell(&arena, cell, 0);
    struct batch batch = batch_of(2);
    cr_assert(!expr_rule(parsed(rule, false), &batch, verdicts, &err));
    return verdicts[1];
}

Test(expr, a_limit_depends_on_its_cell_alone)
{
    const char *hard = nested("a", "!", "", 40), *fair = nested("a", "!", "", 15);
    cr_expect_eq(last_verdict("a ~ '^(a+)+$'", "ok", hard), RULE_APPLIES);
    cr_expect_eq(last_verdict("a ~ '^(a+)+$'", hard, fair), RULE_PASSES);
    const char *greedy = nested("upper(", "a", ")", 8), *huge = nested("x", "", "", 12 << 20);
    greedy = arena_printf(&arena, "%s = 'y'", greedy);
    cr_expect_eq(last_verdict(greedy, "x", huge), RULE_APPLIES);
    cr_expect_eq(last_verdict(greedy, huge, "x"), RULE_PASSES);
}

Test(expr, a_heap_of_accents_is_unreadable_to_a_rule)
{
    cr_expect_eq(last_verdict("a = 'é'", "", nested("\u0301\u0316", "", "", 500000)), RULE_APPLIES);
    cr_expect_eq(last_verdict("a = 'é'", "", nested("e\u0301\u0316", "", "", 500000)), RULE_PASSES);
}

static const char *const NUMBERS[] = {"0",
                                      "-1",
                                      "5",
                                      "5.0",
                                      "4.99",
                                      "-0.5",
                                      "-.5",
                                      "99999999",
                                      "1.234",
                                      "1234",
                                      "123456789.25",
                                      "1e3",
                                      "7E999",
                                      "-7E999",
                                      "1e-30",
                                      "9007199254740993",
                                      "9007199254740992"};
static const char *const TIMES[] = {"2024-01-31", "2024-01-31T00:00:00.5", "2024-04-03",
                                    "2024-03-04 00:00:00", "1969-12-31T23:59:59Z"};
static const char *const WORDS[] = {"EU",
                                    "eu",
                                    " EU",
                                    "E",
                                    "ES",
                                    "EU ",
                                    "-",
                                    ".",
                                    "-.",
                                    "1.2.3",
                                    "1-",
                                    "é",
                                    "É",
                                    "k",
                                    "\u212a",
                                    "NA",
                                    "e\u0301",
                                    "\"EU\"",
                                    "\"\"",
                                    "E\u200bU",
                                    "E\001U",
                                    "EU\x7f",
                                    "\u00ad",
                                    "\uff25S",
                                    "ß",
                                    "ss",
                                    "a long te\u00adxt, past 16 bytes",
                                    " ",
                                    "",
                                    "1,234",
                                    "03/04/2024",
                                    "a long text, past 16 bytes",
                                    "A long text, past 16 bytes",
                                    "a long text, past 16 B",
                                    "16"};

static const char *random_text(uint64_t *seed, uint32_t kind)
{
    if (kind > 2)
        kind = random_below(seed, 3);
    return kind == 0   ? RANDOM_ITEM(seed, NUMBERS)
           : kind == 1 ? RANDOM_ITEM(seed, TIMES)
                       : RANDOM_ITEM(seed, WORDS);
}

static const char *random_test(uint64_t *seed)
{
    static const char *const operators[] = {"=", "=", "!=", "<", "<=", ">", ">="};
    static const char *const calls[] = {"contains", "starts_with", "ends_with"};
    const char *column = RANDOM_ITEM(seed, fields).name;
    uint32_t kind = random_below(seed, 3);
    const char *format = kind == 2 || !random_below(seed, 3) ? "'%s'" : "%s";
    const char *x = arena_printf(&arena, format, random_text(seed, kind));
    const char *y = arena_printf(&arena, format, random_text(seed, kind));
    switch (random_below(seed, 8)) {
    case 0:
        return arena_printf(&arena, "%s in (%s, %s)", column, x, y);
    case 1:
        return arena_printf(&arena, "%s between %s and %s", column, x, y);
    case 2:
        return arena_printf(&arena, "%s is null", column);
    case 3:
        return arena_printf(&arena, "%s(%s, '%s')", RANDOM_ITEM(seed, calls), column,
                            random_text(seed, kind));
    case 4:
        return arena_printf(&arena, "%s ~ '^%s'", column, random_text(seed, 2));
    case 5:
        return arena_printf(&arena, "%s %s %s", x, RANDOM_ITEM(seed, operators), column);
    default:
        return arena_printf(&arena, "%s %s %s", column, RANDOM_ITEM(seed, operators), x);
    }
}

static const char *random_condition(uint64_t *seed, int depth)
{
    uint32_t shape = depth ? random_below(seed, 5) : 4;
    if (shape > 2)
        return random_test(seed);
    const char *first = random_condition(seed, depth - 1);
    if (shape == 2)
        return arena_printf(&arena, "not %s", first);
    return arena_printf(&arena, "(%s %s %s)", first, shape ? "and" : "or",
                        random_condition(seed, depth - 1));
}

static void fill_table(uint64_t *seed, uint32_t size)
{
    static const struct fault fault = {E2BIG, .message = "past a limit"};
    static const uint32_t spellings[] = {0, 0, CELL_DECIMAL_COMMA | CELL_DAY_FIRST,
                                         CELL_DECIMAL_DOUBT | CELL_MONTH_FIRST};
    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        uint32_t kind = random_below(seed, 4);
        uint32_t flags = RANDOM_ITEM(seed, spellings);
        for (uint32_t row = 0; row < size; row++) {
            uint32_t odd = random_below(seed, 40);
            struct cell cell = padded_cell(&arena, random_text(seed, odd < 4 ? 2 : kind),
                                           flags | (odd == 4 ? CELL_MISSING : 0));
            table[slot][row] = odd == 5 ? cell_of_fault(&fault) : cell;
        }
    }
}

static void drop_probes(struct node *node)
{
    node->probe = NULL;
    for (uint32_t i = 0; i < node->count; i++)
        drop_probes(node->operands[i]);
}

/* For each row: its verdict, and whether a filter keeps it, and with a deferred error. */
static uint32_t outcomes(const struct expr *expr, uint32_t size, uint8_t *marks)
{
    struct batch batch = batch_of(size);
    REQUIRE(!expr_rule(expr, &batch, marks, &err) && batch.count == size, "%s", err.message);
    batch = batch_of(size);
    REQUIRE(!expr_filter(expr, &batch, &err), "%s", err.message);
    for (uint32_t i = 0; i < batch.count; i++)
        marks[batch.rows[i]] |=
            batch.deferred_errors && batch.deferred_errors[batch.rows[i]] ? 8 : 4;
    return batch.count;
}

static struct zone zones[SLOTS];

static const struct zone *zone_at(const struct zone_source *source, uint32_t slot)
{
    (void)source;
    return &zones[slot];
}

Test(expr, probes_and_zones_agree_with_the_row_evaluator)
{
    uint64_t seed = 3;
    unsigned skipped = 0;
    for (int round = 0; round < 8000; round++) {
        arena_reset(&arena);
        uint32_t size = round % 1000 ? 1 + random_below(&seed, 10) : MOST_ROWS;
        fill_table(&seed, size);
        const char *text = random_condition(&seed, round % 3);
        struct expr *expr = parsed(text, round % 5 == 0);
        for (uint32_t slot = 0; slot < SLOTS; slot++)
            zone_of(table[slot], size, &zones[slot]);
        bool may_pass = expr_may_pass(expr, &(struct zone_source){.zone_at = zone_at});
        uint8_t fast[MOST_ROWS];
        uint8_t slow[MOST_ROWS];
        REQUIRE(!outcomes(expr, size, fast) || may_pass, "round %d: %s", round, text);
        drop_probes((struct node *)expr->root);
        outcomes(expr, size, slow);
        REQUIRE(!memcmp(fast, slow, size), "round %d: %s", round, text);
        skipped += !may_pass;
    }
    cr_expect_gt(skipped, 400);
}

Test(expr, classes_mean_the_same_with_and_without_machine_code)
{
    static const char *const sources[] = {
        "\\w",           "\\W",           "\\d",       "\\s",       "\\h",
        "\\v",           "\\R",           "\\X",       "\\b.",      "^\\N$",
        "\\p{Lu}",       "[\\x80-\\xff]", "\\x{212A}", "[^\\w\\s]", "[[:lower:]\\d]",
        "[[:punct:]\\d]"};
    struct matcher matcher = {0};
    for (size_t i = 0; i < 2 * sizeof sources / sizeof *sources; i++) {
        const struct pattern *fast, *plain;
        struct text source = text_of(sources[i / 2]);
        unsigned options = i % 2 ? PATTERN_CASELESS : 0;
        cr_assert(!pattern_compile(&arena, source, options | PATTERN_JIT, &fast, &err) &&
                  !pattern_compile(&arena, source, options, &plain, &err));
        for (uint32_t point = 1; point < 0x180; point++) {
            char bytes[64] = {0};
            struct text subject = {bytes, utf8_put(bytes, point)};
            if (pattern_match(fast, &matcher, subject) != pattern_match(plain, &matcher, subject))
                cr_assert_fail("%s on U+%04X", sources[i / 2], point);
        }
    }
    matcher_free(&matcher);
}
