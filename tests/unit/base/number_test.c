#include "base/number.h"
#include "tests/support/cell_fixture.h"

static struct arena arena;

static void release(void)
{
    arena_free(&arena);
}

TestSuite(number, .fini = release);

static struct number number(const char *text)
{
    struct number read;
    cr_assert_eq(number_read(padded_cell(&arena, text, 0), &read), READOUT_OK, "%s", text);
    return read;
}

static const char *plain(struct number value)
{
    char *text = arena_alloc(&arena, NUMBER_TEXT_SIZE);
    return number_format(&value, text) ? text : "too long";
}

Test(number, spellings)
{
    enum { COMMA = CELL_DECIMAL_COMMA, DOUBT = CELL_DECIMAL_DOUBT };
    static const struct {
        const char *text, *want;
        uint32_t flags;
    } cases[] = {
        {"004.10", "4.10", 0},
        {" +7 ", "7", 0},
        {"\u22125", "-5", 0},
        {"-.5", "-0.5", 0},
        {"5.", "5", 0},
        {"1.5e3", "1500", 0},
        {"25E-3", "0.025", 0},
        {"1,234.5", "1234.5", 0},
        {"12,34,567", "1234567", 0},
        {"1'234", "1234", 0},
        {"1.234,5", "1234.5", COMMA},
        {"1\u202f234,5", "1234.5", COMMA},
        {"1,5", "1.5", DOUBT},
        {"0.125", "0.125", DOUBT},
        {"1.234.567", "1234567", DOUBT},
        {"1.234", "doubt", DOUBT},
        {"1,234", "doubt", DOUBT},
        {"1.5", "bad", COMMA},
        {"1,5", "bad", 0},
        {"1,23,456,789", "bad", 0},
        {"123,45,678", "bad", 0},
        {"1,234 567", "bad", 0},
        {".", "bad", 0},
        {"1e", "bad", 0},
        {"-", "missing", 0},
        {" N/a", "missing", 0},
        {"9", "missing", CELL_MISSING},
    };
    static const char *const names[] = {"", "missing", "bad", "doubt"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct number read;
        enum readout got = number_read(padded_cell(&arena, cases[i].text, cases[i].flags), &read);
        cr_expect_str_eq(got ? names[got] : plain(read), cases[i].want, "%s", cases[i].text);
    }
}

Test(number, the_short_reader_agrees_with_the_full_one)
{
    static const uint32_t flags[] = {0, CELL_DECIMAL_COMMA, CELL_DECIMAL_DOUBT};
    static const char bytes[] = "00112345678999..,-/:\xb1";
    uint64_t seed = 1;
    for (int round = 0; round < 100000; round++) {
        char text[24] = {0};
        for (uint32_t i = random_below(&seed, round % 4 ? 9 : 21); i--;)
            text[i] = bytes[random_below(&seed, sizeof bytes - 1)];
        struct cell cell = padded_cell(&arena, text, RANDOM_ITEM(&seed, flags));
        struct number fast;
        struct number full;
        enum readout readout = number_read(cell, &fast);
        REQUIRE(readout == number_read_any(cell, &full), "%s", text);
        REQUIRE(readout || (fast.units == full.units && fast.scale == full.scale), "%s", text);
    }
}

#define LONG "1234567890123456789012345678901234567890123456789012345678901234567890"
#define NINES "99999999999999999999999999999999999999"

Test(number, order_is_exact_at_any_length)
{
    static const char *const rising[] = {
        "-7E999",           "-" LONG "1",       "-" LONG "0", "-1.5",      "0",     "1e-999", "0.1",
        "9007199254740992", "9007199254740993", LONG,         LONG ".001", "7E999", "8E999"};
    for (size_t i = 0; i < COUNT_OF(rising); i++) {
        for (size_t j = 0; j < COUNT_OF(rising); j++) {
            struct number a = number(rising[i]);
            struct number b = number(rising[j]);
            int order = number_compare(&a, &b);
            cr_expect((order < 0) == (i < j) && (order > 0) == (i > j), "%zu, %zu", i, j);
        }
    }
}

Test(number, arithmetic)
{
    static const struct {
        bool (*operation)(const struct number *, const struct number *, struct number *);
        const char *a, *b, *want;
    } cases[] = {
        {number_add, "0.10", "0.40", "0.50"},
        {number_add, NINES, "1", "too long"},
        {number_add, NINES, NINES, "too long"},
        {number_add, "7E999", "1", "too long"},
        {number_add, "1e3", "-1000.5", "-0.5"},
        {number_multiply, "3", "0.10", "0.30"},
        {number_multiply, NINES, NINES, "too long"},
        {number_divide, "2", "-3", "-0.666666666666667"},
        {number_divide, "30.00", "2", "15"},
        {number_divide, "0.00", "2", "0"},
        {number_divide, "1", "3e20", "0.00000000000000000000333333333333333"},
        {number_divide, "12345678901234567890", "1", "12345678901234600000"},
        {number_divide, "77777777777777777777777777777777777777", NINES, "0.777777777777778"},
        {number_remainder, "-7.5", "2", "-1.5"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct number a = number(cases[i].a);
        struct number b = number(cases[i].b);
        cr_expect_str_eq(cases[i].operation(&a, &b, &a) ? plain(a) : "too long", cases[i].want);
    }
}
