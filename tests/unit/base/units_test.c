/* Sizes and durations. */
#include <criterion/criterion.h>

#include "base/clock.h"
#include "base/units.h"
#include "base/util.h"

Test(units, sizes)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {
        {"1000", 1000},
        {"512MiB", 512 << 20},
        {"64M", 64 << 20},
        {"1GB", 1000000000},
        {"1.5 kib", 1536},
        {"0", 0},
        {"18446744073709551615", UINT64_MAX},
    };
    static const char *const bad[] = {
        "", "M", "-1", "1.", "1 ", "1e3", "1MiBs", "16777216T", "18446744073709551616"};
    uint64_t bytes;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        cr_expect(size_parse(good[i].text, &bytes) && bytes == good[i].bytes, "%s", good[i].text);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_not(size_parse(bad[i], &bytes), "%s", bad[i]);
}

Test(units, durations)
{
    static const struct {
        const char *text;
        int64_t time;
    } good[] = {
        {"50ms", 50 * MILLISECOND},
        {"1.5s", 1500 * MILLISECOND},
        {"2h", 7200 * SECOND},
        {".1s", 100 * MILLISECOND},
        {"0", 0},
        {"9223372036.854775807s", INT64_MAX},
    };
    static const char *const bad[] = {
        "", "5", "s", "-1s", "1x", "9223372036.854775808s", "99999999999999w"};
    int64_t time;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        cr_expect(duration_parse(good[i].text, &time) && time == good[i].time, "%s", good[i].text);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_not(duration_parse(bad[i], &time), "%s", bad[i]);
}
