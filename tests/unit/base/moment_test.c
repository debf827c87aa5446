#include <time.h>

#include "base/moment.h"
#include "tests/support/cell_fixture.h"

static const char *reading(struct arena *arena, const char *text, uint32_t flags)
{
    static const char *const names[] = {"", "missing", "bad", "doubt"};
    struct moment moment;
    enum readout readout = moment_read(padded_cell(arena, text, flags), &moment);
    if (readout)
        return names[readout];
    char *written = arena_alloc(arena, MOMENT_TEXT_SIZE);
    moment_format(moment, moment.seconds % DAY_SECONDS == 0, written);
    return written;
}

Test(moment, spellings)
{
    static const char *const one_day[] = {"2024-01-31",
                                          " 2024/1/31 ",
                                          "31/01/2024",
                                          "1/31/2024",
                                          "31.01.2024",
                                          "31 Jan 2024",
                                          "Jan 31, 2024",
                                          "31-JAN-2024",
                                          "31. January 2024",
                                          "31-01-2024",
                                          "2024-01-31T00:00:00.5Z",
                                          "2024-01-30 24:00",
                                          "1/31/2024 12:00 AM",
                                          "2024-01-31T05:30:00+05:30",
                                          "2024-01-30 4 pm -0800"};
    static const char *const bad[] = {"2023-02-29",          "2024-13-01",    "2024-04-31",
                                      "31/01-2024",          "1/2/245",       "2024.01-31x",
                                      "2024-01-31T25:00:00", "2024-01-31 10", "2024-01-31 13:00 PM",
                                      "31 Janu 2024",        "20240132"};
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(one_day); i++)
        cr_expect_str_eq(reading(&arena, one_day[i], 0), "2024-01-31", "%s", one_day[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_str_eq(reading(&arena, bad[i], 0), "bad", "%s", bad[i]);
    cr_expect_str_eq(reading(&arena, "03/04/2024", 0), "doubt");
    cr_expect_str_eq(reading(&arena, "03/03/2024", 0), "2024-03-03");
    cr_expect_str_eq(reading(&arena, "03/04/2024", CELL_DAY_FIRST), "2024-04-03");
    cr_expect_str_eq(reading(&arena, "03/04/2024", CELL_MONTH_FIRST), "2024-03-04");
    cr_expect_str_eq(reading(&arena, "31/01/2024", CELL_MONTH_FIRST), "bad");
    cr_expect_str_eq(reading(&arena, "NaN", 0), "missing");
    arena_free(&arena);
}

Test(moment, the_calendar_agrees_with_libc)
{
    struct arena arena = {0};
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        time_t seconds = ((time_t)random_below(&seed, 1000000) - 350000) * DAY_SECONDS + 1 +
                         random_below(&seed, DAY_SECONDS - 1);
        struct tm parts;
        char text[MOMENT_TEXT_SIZE];
        strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &parts));
        struct moment moment;
        REQUIRE(!moment_read(padded_cell(&arena, text, 0), &moment), "%s", text);
        REQUIRE(moment.seconds == seconds && moment_hour(moment) == parts.tm_hour, "%s", text);
        REQUIRE(moment_weekday(moment) % 7 == parts.tm_wday, "%s", text);
        REQUIRE(!strcmp(reading(&arena, text, 0), text), "%s", text);
    }
    arena_free(&arena);
}
