/* How the decimal mark and the order of dates are settled. */
#include "index/spelling.h"

#include "base/number.h"
#include "tests/support/cell_fixture.h"
#include "tests/support/fixture.h"

enum { ANN = 4001 };

TestSuite(spelling, .init = fixture_setup, .fini = fixture_teardown);

/* Each column is its cells with `|` between them. Gives the flags of the first. */
static uint32_t settled(char separator, const char *first, const char *second)
{
    const char *columns[] = {first, second};
    clues found[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        char *rest = arena_string(&fixture.arena, columns[i]);
        for (const char *text; (text = strsep(&rest, "|"));) {
            struct cell cell = padded_cell(&fixture.arena, text, 0);
            found[i] = clues_of(&cell, 1, found[i]);
        }
    }
    struct layout layout = {.form.dialect = {.separator = separator, .fields = 2}};
    uint32_t flags[2];
    spelling_settle(&layout, &(struct read_settings){0}, found, flags);
    return flags[0];
}

Test(spelling, the_decimal_mark)
{
    enum { COMMA = CELL_DECIMAL_COMMA, DOUBT = CELL_DECIMAL_DOUBT };
    static const struct {
        const char *clues;
        uint32_t flags;
    } cases[] = {
        {"12.5", 0},          {"1,234,567", 0},     {"0,125", COMMA},      {"1234,567", COMMA},
        {"-1.234,5", COMMA},  {" 1,5e3 ", COMMA},   {"12,5|n.v.", COMMA},  {"1.234", DOUBT},
        {"1,2|1,2,3", DOUBT}, {"1.2|1.2.3", DOUBT}, {"31.01.2024", DOUBT}, {"1.|2.", DOUBT},
        {"1.5|1,5", DOUBT},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_eq(settled(';', "1,234", cases[i].clues), cases[i].flags, "%s", cases[i].clues);
    cr_expect_eq(settled(',', "1,234", "1,2|1,2,3"), 0);
    cr_expect_eq(settled(',', "1,500|900", "ok|1,2"), 0);
    cr_expect_eq(settled(';', "1.500|900", "ok|2.1"), DOUBT);
    cr_expect_eq(settled(';', "1.500|12,50|open", "2.1"), DOUBT);
    cr_expect_eq(settled(';', "12,5|NA|", "1.5|beta"), COMMA);
    cr_expect_eq(settled(';', "1|-2|NA", "12,5"), 0);
}

Test(spelling, the_order_of_dates)
{
    cr_expect_eq(settled(',', "03/04/2024|31/01/2024 10:00", "1/31/2024"), CELL_DAY_FIRST);
    cr_expect_eq(settled(',', "03/04/2024| 1-31-2024", ""), CELL_MONTH_FIRST);
    cr_expect_eq(settled(',', "03/04/2024", "31/01/2024"), 0);
    cr_expect_eq(settled(',', "03/04/2024|31/02/2024|99/01/2024", ""), 0);
    cr_expect_eq(settled(',', "31/01/2024|01/31/2024", ""), 0);
    cr_expect_eq(settled(',', "01.02.2024", ""), CELL_DAY_FIRST);
    cr_expect_eq(settled(',', "01.02.2024|01.31.2024", ""), CELL_MONTH_FIRST);
}

static struct cell random_cell(uint64_t *seed)
{
    static const char *const parts[] = {"0",  "1",      "12",   "31",     "234",    "2024",  "2024",
                                        ".",  ".",      ",",    "/",      "-",      " ",     "e",
                                        "NA", "\u00a0", ":",    "03/04/", "31.01.", "1-31-", "$",
                                        "%",  "€",      " EUR", "R$",     "98-01-"};
    const char *text = "";
    for (uint32_t left = 1 + random_below(seed, 4); left; left--)
        text = fixture_text("%s%s", text, RANDOM_ITEM(seed, parts));
    return padded_cell(&fixture.arena, text, 0);
}

Test(spelling, what_is_known_never_changes_the_outcome)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        struct cell cells[] = {random_cell(&seed), random_cell(&seed)};
        REQUIRE(clues_of(cells, 2, 0) == (clues_of(cells, 1, 0) | clues_of(cells + 1, 1, 0)),
                "'%.*s' then '%.*s'", cells[0].len, cells[0].text, cells[1].len, cells[1].text);
        arena_reset(&fixture.arena);
    }
}

Test(spelling, a_clue_is_a_cell_with_one_reading)
{
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        struct cell cell = random_cell(&seed);
        const char *text = arena_copy(&fixture.arena, cell.text, cell.len);
        struct number number;
        bool with_point = number_read_any(cell, &number) == READOUT_OK;
        cell.flags = CELL_DECIMAL_COMMA;
        bool with_comma = number_read_any(cell, &number) == READOUT_OK;
        uint32_t due = with_point == with_comma ? CELL_DECIMAL_DOUBT : with_comma ? cell.flags : 0;
        REQUIRE(text_ends_with(text_trim(text_of(text)), ".") || settled(';', "1,234", text) == due,
                "'%s'", text);
        arena_reset(&fixture.arena);
    }
}

Test(spelling, decimal_commas_compare_as_numbers)
{
    fixture_put("t.csv", "id;n\n1;\n2;2,5\n3;10,25\n4;-3,5\n5;1.234\n6;2,49\n7;3\n8;0,5\n9;2,50\n");
    expect_view(ANN, "t.csv?where=n>=2.5&cols=id", "id\n2\n3\n5\n7\n9\n");
    expect_view(ANN, "t.csv?where=n=1234", "id,n\n5,1.234\n");
    expect_view(ANN, "t.csv?where=n<0", "id,n\n4,\"-3,5\"\n");
}

Test(spelling, doubt_names_its_setting)
{
    fixture_put("t.csv", "id;n;day\n1;1.234;03/04/2024\n2;5;04/03/2024\n");
    expect_error(ANN, "t.csv?where=n>100", EINVAL, "decimal");
    expect_error(ANN, "t.csv?where=day>=2024-04-01", EINVAL, "dates");
    fixture_policy("tables: {t.csv: {read: {decimal: ',', dates: mdy}}}");
    expect_view(ANN, "t.csv?where=n>100&cols=id", "id\n1\n");
    expect_view(ANN, "t.csv?where=day>=2024-04-01&cols=id", "id\n2\n");
}

/* Several blocks in which nothing settles anything. */
static void put_doubtful_rows(void)
{
    struct buf rows = {0};
    buf_add_string(&rows, "id;n;day\n1;9.000;01/12/2024\n");
    while (rows.len < 800000)
        buf_add_string(&rows, "0;1.234;03/04/2024\n");
    fixture_put("t.csv", buf_string(&rows));
    buf_free(&rows);
}

static void expect_settled_rows(void)
{
    expect_view(ANN, "t.csv?where=n>5000&cols=id", "id\n1\n");
    expect_view(ANN, "t.csv?where=day>=2024-12-01&cols=id", "id\n1\n");
}

Test(spelling, a_clue_in_the_last_block)
{
    put_doubtful_rows();
    fixture_append("t.csv", "2;0,5;31/01/2024\n");
    expect_settled_rows();
    fixture_stop();
    expect_settled_rows();
}

Test(spelling, a_clue_in_an_append)
{
    put_doubtful_rows();
    expect_error(ANN, "t.csv?where=n>5000", EINVAL, "decimal");
    fixture_append("t.csv", "2;0,5;31/01/2024\n");
    expect_settled_rows();
    fixture_append("t.csv", "3;0.5;01/31/2024\n");
    expect_error(ANN, "t.csv?where=n>5000", EINVAL, "decimal");
    expect_error(ANN, "t.csv?where=day>=2024-12-01", EINVAL, "dates");
}

Test(spelling, rules_follow_a_late_clue)
{
    put_doubtful_rows();
    fixture_append("t.csv", "2;0,5;31/01/2024\n");
    fixture_policy("tables: {t.csv: {rules: [{where: n > 1000, label: big}]}}");
    expect_view(ANN, "t.csv?cols=id", "id\n2\n");
}
