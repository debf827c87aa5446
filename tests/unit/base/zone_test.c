#include "base/zone.h"
#include "tests/support/cell_fixture.h"

static struct zone zone_for(const char *a, const char *b, const char *c)
{
    struct arena arena = {0};
    struct cell cells[] = {padded_cell(&arena, a, 0), padded_cell(&arena, b, 0),
                           padded_cell(&arena, c, 0)};
    struct zone zone;
    zone_of(cells, COUNT_OF(cells), &zone);
    arena_free(&arena);
    return zone;
}

Test(zone, numbers_are_rounded_outward)
{
    struct zone zone = zone_for("0.1", "NA", "9007199254740993");
    cr_expect(zone.kind == ZONE_NUMBERS && zone.has_missing_words && !zone.has_nulls);
    cr_expect(zone.low.number < 0.1 && zone.low.number > 0.0999);
    cr_expect(zone.high.number > 9007199254740992.0);
}

Test(zone, one_misfit_changes_the_kind)
{
    struct zone zone = zone_for("1970-01-02", "", "1970-01-01 00:01");
    cr_expect(zone.kind == ZONE_TIMES && zone.has_nulls);
    cr_expect(zone.low.seconds == 60 && zone.high.seconds == 86400);
    zone = zone_for("1", "2", "about 7, or a little more");
    cr_expect(zone.kind == ZONE_TEXT && !zone.has_missing_words);
    cr_expect_str_eq((const char *)zone.low.prefix, "1");
    cr_expect_arr_eq(zone.high.prefix, "about 7, or a li", 16);
    cr_expect_eq(zone_for("2024-01-01", "03/04/2024", "").kind, ZONE_TEXT);
    cr_expect_eq(zone_for("", "", "").kind, ZONE_NULLS);
}

Test(zone, a_fault_leaves_nothing_known)
{
    static const struct fault fault = {EINVAL, .message = "unreadable"};
    struct cell cells[] = {EMPTY_CELL, cell_of_fault(&fault)};
    struct zone zone;
    zone_of(cells, COUNT_OF(cells), &zone);
    cr_expect_eq(zone.kind, ZONE_UNKNOWN);
}
