/* The types of columns, and the merging of profiles. */
#include <criterion/criterion.h>

#include "base/arena.h"
#include "base/profile.h"
#include "base/util.h"

static struct arena arena;

static void free_arena(void)
{
    arena_free(&arena);
}

TestSuite(profile, .fini = free_arena);

/* The cells have bars between them. */
static const char *const CASES[][2] = {{"1|-20||NA|0", "integer"},
                                       {"9223372036854775807|-9223372036854775808", "integer"},
                                       {"1,234|5", "integer"},
                                       {"1|2.50|-0.125", "decimal"},
                                       {"9223372036854775808|1", "decimal"},
                                       {"900000000000000000|0.001|-5", "decimal"},
                                       {"1e3|2.5", "float"},
                                       {"1e3|9007199254740993", "text"},
                                       {"true|FALSE|NA", "boolean"},
                                       {"true|1", "text"},
                                       {"2024-02-29|1969-01-01", "date"},
                                       {"2024-02-30", "text"},
                                       {"2024-02-29|2024-01-01 10:00", "time"},
                                       {"2024-01-01T10:00:00Z|2024-01-01T10:00:00+02:00", "time"},
                                       {"2024-01-01T10:00:00Z|2024-01-01T10:00:00", "text"},
                                       {"10:00", "text"},
                                       {"Jan-2024", "text"},
                                       {"1|007", "text"},
                                       {"00.5", "text"},
                                       {"+49", "text"},
                                       {"$5", "text"},
                                       {"5%", "text"},
                                       {"1|NA|x|2", "text"},
                                       {"1|2024-01-01", "text"},
                                       {"", "text"},
                                       {"NA", "text"}};

static uint32_t split(const char *list, struct cell *cells)
{
    uint32_t count = 0;
    for (char *rest = arena_string(&arena, list), *text; (text = strsep(&rest, "|"));)
        cells[count++] = (struct cell){text, (uint32_t)strlen(text), 0};
    return count;
}

static struct profile profile_of(const char *list)
{
    struct cell cells[8];
    struct profile profile = {0};
    profile_add(&profile, cells, (uint32_t[]){0, 1, 2, 3, 4, 5, 6, 7}, split(list, cells));
    return profile;
}

static const char *kind_of(const char *list, enum column_kind declared)
{
    const struct profile profile = profile_of(list);
    return column_kind_name(profile_type(&profile, (struct column_type){.kind = declared}).kind);
}

Test(profile, a_type_is_one_that_loses_nothing)
{
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        cr_expect_str_eq(kind_of(CASES[i][0], COLUMN_UNTYPED), CASES[i][1], "%s", CASES[i][0]);
}

Test(profile, a_declared_type_holds_where_the_cells_fit_it)
{
    cr_expect_str_eq(kind_of("1|2", COLUMN_TEXT), "text");
    cr_expect_str_eq(kind_of("1.5", COLUMN_FLOAT), "float");
    cr_expect_str_eq(kind_of("1", COLUMN_DECIMAL), "decimal");
    cr_expect_str_eq(kind_of("", COLUMN_DATE), "date");
    cr_expect_str_eq(kind_of("***", COLUMN_INTEGER), "text");
}

/* All that a file may state. */
static const char *summary(const struct profile *profile)
{
    const struct column_type type = profile_type(profile, (struct column_type){0});
    union typed low = {0}, high = {0};
    if (type.kind != COLUMN_TEXT)
        profile_range(profile, type, &low, &high);
    return arena_printf(&arena,
                        "%s(%d,%d,%d) %ju values, %ju bytes, %jd to %jd, '%.16s' to '%.16s'",
                        column_kind_name(type.kind), type.scale, type.has_zone, type.is_wide,
                        (uintmax_t)profile_count(profile, type), (uintmax_t)profile->bytes,
                        (intmax_t)low.units, (intmax_t)high.units, profile->least, profile->most);
}

Test(profile, counts_and_ranges)
{
    const struct profile profile = profile_of("1|NA||-2.5|30.25");
    cr_expect_str_eq(summary(&profile),
                     "decimal(2,0,0) 3 values, 12 bytes, -250 to 3025, '-2.5' to 'NA'");
}

Test(profile, any_parts_merge_to_the_same_in_any_order)
{
    for (size_t i = 0; i < COUNT_OF(CASES) * COUNT_OF(CASES); i++) {
        const char *list = arena_printf(&arena, "%s|%s", CASES[i / COUNT_OF(CASES)][0],
                                        CASES[i % COUNT_OF(CASES)][0]);
        struct cell cells[16];
        const uint32_t count = split(list, cells);
        const char *first = NULL;
        for (uint32_t choice = 0; choice < 1U << count; choice += 1 + choice / 8) {
            struct profile parts[2] = {{0}};
            for (uint32_t row = 0; row < count; row++)
                profile_add(&parts[choice >> row & 1], cells, &row, 1);
            profile_merge(&parts[1], &parts[0]);
            first = first ? first : summary(&parts[1]);
            cr_assert_str_eq(summary(&parts[1]), first, "%s, parted by %u", list, choice);
        }
    }
}
