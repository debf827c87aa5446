/* A chunk gives back every cell as it was written. */
#include "index/chunk.h"

#include "base/util.h"
#include "tests/support/cell_fixture.h"

enum { MOST_ROWS = 700, SEEDS = 1500 };

static struct arena arena;
static uint64_t state;

static void release(void)
{
    arena_free(&arena);
}

TestSuite(chunk, .fini = release);

static long below(long bound)
{
    long high = random_below(&state, INT32_MAX);
    return (high << 31 | random_below(&state, INT32_MAX)) % bound;
}

static const char *usual_cell(long kind, long range)
{
    long a = below(range), b = below(12), c = below(28), d = below(60);
    switch (kind) {
    case 0:
        return arena_printf(&arena, "%ld", a - range / 2);
    case 1:
        return arena_printf(&arena, "%s%ld.%0*ld", b ? "" : "-", a, 1 + (int)b % 4, c % 10);
    case 2:
        return arena_printf(&arena, "%ld,%02ld", a, d);
    case 3:
        return arena_printf(&arena, "%04ld-%02ld-%02ld", a % 9999 + 1, b + 1, c + 1);
    case 4:
    case 5:
        return arena_printf(&arena, "%04ld-%02ld-%02ld%c%02ld:%02ld:%02ld%s", 1960 + a % 99, b + 1,
                            c + 1, kind == 4 ? 'T' : ' ', c % 24, d, 59 - d, kind == 4 ? "Z" : "");
    default:
        return arena_printf(&arena, "word %ld", a % 9);
    }
}

static struct cell random_cell(long kind, long range, long odd_in_100, uint32_t spelling)
{
    static const char *const ODD[] = {"007",
                                      "1.50",
                                      "+3",
                                      " 4",
                                      "1e3",
                                      "-0",
                                      "-0.0",
                                      ".5",
                                      "5.",
                                      "",
                                      "NA",
                                      "1,200",
                                      "a\"b",
                                      "\n",
                                      "2024-1-5",
                                      "2024-02-30",
                                      "99999999999999999999",
                                      "2024-01-31T24:00:00Z",
                                      "0000-01-01",
                                      "2024-01-31 23:59:60",
                                      "2024-01-31T10:00:00+01:00",
                                      "2024-01-31T10:00:00.5"};
    bool is_odd = below(100) < odd_in_100;
    const char *text = is_odd ? ODD[below(COUNT_OF(ODD))] : usual_cell(kind, range);
    return padded_cell(&arena, text, spelling | (strcmp(text, "NA") ? 0 : CELL_MISSING));
}

static void expect_numbers(const struct chunk *chunk, const struct cell *cells, uint32_t count)
{
    int64_t units[MOST_ROWS], wanted_units;
    uint8_t scales[MOST_ROWS], wanted_scale;
    for (uint32_t row = 0; chunk_has_numbers(chunk) && row < count; row++) {
        bool has = chunk_numbers(chunk, &row, 1, &(struct numbers){units, scales, NO_NUMBER});
        REQUIRE(has == numbers_take(cells[row], &wanted_units, &wanted_scale) &&
                    (!has || (units[row] == wanted_units && scales[row] == wanted_scale)),
                "%.*s", (int)cells[row].len, cells[row].text);
    }
}

Test(chunk, keeps_cells_as_written)
{
    static const long RANGES[] = {1, 9, 100000, 999999999999, 999999999999999999};
    static struct cell cells[MOST_ROWS], got[MOST_ROWS];
    static uint32_t rows[MOST_ROWS];
    unsigned stored = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++, arena_reset(&arena)) {
        state = seed;
        uint32_t count = 1 + (uint32_t)below(MOST_ROWS);
        long kind = below(7), range = RANGES[below(COUNT_OF(RANGES))], odd = below(3) * 10;
        uint32_t spelling = kind == 2 ? CELL_DECIMAL_COMMA : below(9) ? 0 : CELL_DECIMAL_DOUBT;
        for (uint32_t row = 0; row < count; row++)
            cells[rows[row] = row] = random_cell(kind, range, odd, spelling);
        struct buf bytes = {0};
        struct error err;
        REQUIRE(!chunk_encode(cells, count, seed % 2, &arena, &bytes, &err), "%s", err.message);
        const char *copy = bytes.len ? arena_copy(&arena, bytes.data, bytes.len) : NULL;
        buf_free(&bytes);
        REQUIRE(copy || seed % 2 == 0, "seed %ju has no chunk", (uintmax_t)seed);
        if (!copy)
            continue;
        stored++;
        struct chunk chunk;
        REQUIRE(!chunk_open(&chunk, copy, count, spelling, &arena, &err), "%s", err.message);
        REQUIRE(!chunk_cells(&chunk, rows, count, &arena, got, &err), "%s", err.message);
        for (uint32_t row = 0; row < count; row++)
            REQUIRE(
                text_equal(cell_text(got[row]), cell_text(cells[row])) &&
                    (got[row].flags & ~CELL_BARE) == cells[row].flags &&
                    !((got[row].flags & CELL_BARE) && memchr(got[row].text, ',', got[row].len)) &&
                    chunk_code(&chunk, row) < chunk.head.limit,
                "seed %ju: '%.*s' for '%.*s'", (uintmax_t)seed, (int)got[row].len, got[row].text,
                (int)cells[row].len, cells[row].text);
        expect_numbers(&chunk, cells, count);
    }
    cr_expect_gt(stored, SEEDS * 2 / 3);
}

Test(chunk, takes_as_many_bits_as_its_range_needs)
{
    static struct cell cells[MOST_ROWS];
    for (int row = 0; row < MOST_ROWS; row++)
        cells[row] = padded_cell(&arena, arena_printf(&arena, "%d.25", 5000000 + row % 10), 0);
    struct buf bytes = {0};
    struct error err;
    cr_assert_eq(chunk_encode(cells, MOST_ROWS, false, &arena, &bytes, &err), 0);
    struct chunk chunk;
    cr_assert_eq(chunk_open(&chunk, bytes.data, MOST_ROWS, 0, &arena, &err), 0);
    cr_expect_eq(chunk.head.width, 10); /* for 900 hundredths */
    buf_free(&bytes);
}
