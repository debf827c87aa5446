/* Vectors give what the row evaluator gives, on seeded random cells and expressions. */
#include "base/util.h"
#include "base/vector.h"
#include "expr/evaluate.h"
#include "tests/support/cell_fixture.h"

enum { SLOTS = 2, ROWS = 40, ENTRIES = 6, SEEDS = 6000 };

static struct arena arena;
static struct error err;
static uint64_t state;
static struct field fields[SLOTS] = {{"a", .slot = 0}, {"b", .slot = 1}};
static struct cell entries[SLOTS][ENTRIES], cells[SLOTS][ROWS];
static struct interner *interners[SLOTS];

static void release(void)
{
    arena_free(&arena);
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        interner_free(interners[slot]);
}

TestSuite(vectors, .fini = release);

static size_t below(size_t bound)
{
    return random_below(&state, bound);
}

#define PICK(words) (words)[below(COUNT_OF(words))]

static const char *random_cell(bool may_be_odd)
{
    static const char *const USUAL[] = {"0", "1",    "-1",  "7",  "1.5",      "1.50", "-0.25",
                                        "",  "NA",   "007", "-0", "20240131", ".5",   "12345678.9",
                                        " ", "#N/A", "-",   "40", "0.000001", "100"};
    static const char *const ODD[] = {"999999999999999999",
                                      "-99999999999999999",
                                      "0.00000000000001",
                                      "1e3",
                                      "$5",
                                      "9%",
                                      "x",
                                      "inf",
                                      "2024-01-31",
                                      "true",
                                      " 4"};
    return may_be_odd && !below(4) ? PICK(ODD) : PICK(USUAL);
}

/* For a column of one scale. */
static const char *even_cell(const char *fraction)
{
    size_t size = below(below(9) ? 5 : INT32_MAX);
    return arena_printf(&arena, "%s%zu%s", below(3) ? "" : "-", size, fraction);
}

static const char *random_number(int depth)
{
    static const char *const LEAVES[] = {"a", "b", "a", "b", "2", "0.5", "1.50", "20240131", "1e3"};
    static const char *const FORMS[] = {"(%s+%s)", "(%s-%s)", "(%s*%s)",
                                        "(-%s)",   "(%s*%s)", "(%s/%s)"};
    if (!depth || !below(3))
        return PICK(LEAVES);
    const char *left = random_number(depth - 1), *right = random_number(depth - 1);
    return arena_printf(&arena, PICK(FORMS), left, right);
}

static const char *random_condition(void)
{
    static const char *const FORMS[] = {"%s<%s",
                                        "%s<=%s",
                                        "%s=%s",
                                        "%s!=%s",
                                        "not %s>=%s",
                                        "%s between %s and %s",
                                        "%s not between %s and %s",
                                        "%s>%s and b<%s",
                                        "left(a,1)='1' or a is null",
                                        "a in ('NA',7)"};
    const char *x = random_number(2), *y = random_number(1), *z = random_number(1);
    return arena_printf(&arena, PICK(FORMS), x, y, z);
}

static int make_cells(const struct producer *producer, struct batch *batch, uint32_t slot,
                      struct column *column, struct error *error)
{
    (void)producer, (void)error;
    for (uint32_t i = 0; i < batch->count; i++)
        column->cells[batch->rows[i]] = cells[slot][batch->rows[i]];
    return 0;
}

static int make_numbers(const struct producer *producer, struct batch *batch, uint32_t slot,
                        const struct numbers **made, struct error *error)
{
    (void)producer;
    struct numbers *numbers;
    bool has_all = !numbers_new(batch, &numbers, error);
    for (uint32_t row = 0; has_all && row < ROWS; row++)
        has_all = numbers_take(cells[slot][row], &numbers->units[row], &numbers->scales[row]);
    if (has_all && !memcmp(numbers->scales, numbers->scales + 1, ROWS - 1))
        numbers->scale = numbers->scales[0];
    *made = has_all ? numbers : NULL;
    return 0;
}

static int make_dictionary(const struct producer *producer, struct batch *batch, uint32_t slot,
                           const struct dictionary **made, struct error *error)
{
    (void)producer, (void)error;
    struct dictionary *dictionary = dictionary_new(batch, interners[slot]);
    for (uint32_t row = 0; row < ROWS; row++)
        interner_add(interners[slot], cells[slot][row], &dictionary->codes[row]);
    dictionary->count = interner_count(interners[slot]);
    *made = dictionary;
    return 0;
}

static struct batch random_batch(uint64_t seed)
{
    static const struct producer KINDS[] = {{.make = make_cells},
                                            {make_cells, .make_numbers = make_numbers},
                                            {make_cells, .make_dictionary = make_dictionary}};
    static const struct producer *producers[SLOTS];
    arena_reset(&arena);
    state = seed;
    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        producers[slot] = &PICK(KINDS);
        interner_free(interners[slot]);
        interners[slot] = producers[slot]->make_dictionary ? interner_new(NULL) : NULL;
        const char *fraction = below(2) ? NULL : below(2) ? "" : ".50";
        uint32_t flags = below(8) ? 0 : below(2) ? CELL_DECIMAL_COMMA : CELL_TEXT;
        for (uint32_t i = 0; i < ENTRIES; i++)
            entries[slot][i] = padded_cell(
                &arena, fraction ? even_cell(fraction) : random_cell(seed % 3 == 0), flags);
        for (uint32_t row = 0; row < ROWS; row++)
            cells[slot][row] = entries[slot][below(ENTRIES)];
    }
    struct batch batch = {.arena = &arena};
    REQUIRE(!batch_begin(&batch, ROWS, producers, SLOTS, &err), "no batch");
    return batch;
}

static const struct column COLUMNS[SLOTS] = {{.cells = cells[0]}, {.cells = cells[1]}};

static struct expr *parsed(const char *text, bool bad_is_null)
{
    struct expr *expr;
    struct expr_scope scope = {&(struct schema){fields, .count = SLOTS},
                               .bad_is_null = bad_is_null};
    REQUIRE(!expr_parse(&arena, text, &scope, &expr, &err), "%s: %s", text, err.message);
    return expr;
}

Test(vectors, filter_as_the_row_evaluator_does)
{
    unsigned by_vectors = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct batch batch = random_batch(seed);
        const char *text = random_condition();
        struct expr *expr = parsed(text, seed % 2);
        REQUIRE(!expr_filter(expr, &batch, &err), "%s", err.message);
        by_vectors += batch.columns[0].numbers || batch.columns[0].dictionary;
        struct evaluator oracle = {.space.bad_is_null = expr->bad_is_null, .columns = COLUMNS};
        for (uint32_t kept = 0; oracle.row < ROWS; oracle.row++) {
            unsigned truths = evaluate_condition(&oracle, expr->root).truths;
            bool is_kept = kept < batch.count && batch.rows[kept] == oracle.row;
            bool is_doubted = is_kept && batch.deferred_errors && batch.deferred_errors[oracle.row];
            kept += is_kept;
            REQUIRE(is_kept == (truths & MAY_BE_TRUE) && is_doubted == (is_kept && truths > 1),
                    "seed %ju, row %u: %s", (uintmax_t)seed, oracle.row, text);
        }
        evaluator_free(&oracle);
    }
    cr_expect_gt(by_vectors, SEEDS / 4);
}

Test(vectors, compute_as_the_row_evaluator_does)
{
    unsigned with_numbers = 0, with_dictionaries = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct batch batch = random_batch(seed);
        const char *text = seed % 5 ? random_number(3) : "concat(left(a,2),a*2)";
        struct expr *expr = parsed(text, seed % 2);
        const struct numbers *numbers = NULL;
        const struct dictionary *dictionary;
        REQUIRE((!expr_is_arithmetic(expr) || !expr_numbers(expr, &batch, &numbers, &err)) &&
                    !expr_dictionary(expr, &batch, &dictionary, &err),
                "%s", err.message);
        with_numbers += numbers != NULL;
        with_dictionaries += dictionary != NULL;
        struct evaluator oracle = {.space.bad_is_null = expr->bad_is_null, .columns = COLUMNS};
        for (uint32_t row = 0; row < ROWS; oracle.row = ++row) {
            struct cell wanted = value_cell(&oracle.space, evaluate(&oracle, expr->root));
            char room[SHORT_TEXT_SIZE], *end = room + sizeof room, *start = end;
            if (numbers && numbers->scales[row] != NO_NUMBER)
                start = numbers_write(numbers->units[row], numbers->scales[row], '.', end);
            REQUIRE(!numbers || text_equal(cell_text(wanted), (struct text){start, end - start}),
                    "seed %ju, row %u: %s", (uintmax_t)seed, row, text);
            struct cell got = dictionary ? dictionary->entries[dictionary->codes[row]] : wanted;
            REQUIRE(text_equal(cell_text(got), cell_text(wanted)) &&
                        (!got.len || got.flags == wanted.flags),
                    "seed %ju, row %u: %s", (uintmax_t)seed, row, text);
        }
        evaluator_free(&oracle);
    }
    cr_expect(with_numbers > SEEDS / 10 && with_dictionaries > SEEDS / 20);
}
