/* Scalar functions against the C library, on seeded random arguments. */
#include <math.h>
#include <regex.h>
#include <time.h>

#include "expr/evaluate.h"
#include "tests/support/cell_fixture.h"

enum { ROUNDS = 1000 };

static struct arena arena;
static uint64_t state = 1;

static void release(void)
{
    arena_free(&arena);
}

TestSuite(scalars, .fini = release, .timeout = 120);

#define TEXT(...) arena_printf(&arena, __VA_ARGS__)

static int between(int low, int high)
{
    return low + (int)random_below(&state, (size_t)high - low + 1);
}

/* The expression's cell, for a row with the columns a and b; or "!" for a fault. */
static const char *computed(const char *text, const char *a, const char *b)
{
    struct schema schema = {(struct field[]){{"a", .slot = 0}, {"b", .slot = 1}}, .count = 2};
    struct cell cells[] = {padded_cell(&arena, a, 0), padded_cell(&arena, b, 0)};
    struct evaluator evaluator = {.columns =
                                      (struct column[]){{.cells = cells}, {.cells = cells + 1}}};
    struct expr *expr;
    struct error err;
    REQUIRE(!expr_parse(&arena, text, &(struct expr_scope){.schema = &schema}, &expr, &err),
            "%s: %s", text, err.message);
    struct cell cell = value_cell(&evaluator.space, evaluate(&evaluator, expr->root));
    const char *result = cell_fault(cell) ? "!" : arena_copy(&arena, cell.text, cell.len);
    evaluator_free(&evaluator);
    return result;
}

static void expect(const char *text, const char *a, const char *b, const char *wanted)
{
    const char *got = computed(text, a, b);
    REQUIRE(strcmp(got, wanted) == 0, "%s of '%s', '%s' is '%s', not '%s'", text, a, b, got,
            wanted);
}

/* To 15 significant digits. What is not finite must be null. */
static void expect_near(const char *text, const char *a, const char *b, long double wanted)
{
    const char *got = computed(text, a, b);
    REQUIRE(isfinite(wanted) ? *got && fabsl(strtold(got, NULL) - wanted) <= fabsl(wanted) * 6e-15L
                             : !*got,
            "%s of %s, %s is '%s', not %.18Lg", text, a, b, got, wanted);
}

static const char *random_number(int most, int places)
{
    const int units = between(-most, most);
    return TEXT("%de-%d", units, between(0, places));
}

Test(scalars, numbers)
{
    for (int i = 0; i < ROUNDS; i++) {
        const char *a = random_number(i % 2 ? 99999 : 12, 3), *b = random_number(7, 1);
        const long double x = strtold(a, NULL), y = strtold(b, NULL);
        expect_near("div(a,b)", a, b, x / y);
        expect_near("ceil(a)", a, b, ceill(x));
        expect_near("sqrt(a)", a, b, sqrtl(x));
        expect_near("ln(a)", a, b, logl(x));
        expect_near("pow(a,b)", a, b, powl(x, y));
        expect_near("number(a)", TEXT("$%.3Lf", x), b, x);
    }
}

Test(scalars, powers_beside_infinity)
{
    static const char *const CASES[][3] = {
        {"1.000", "inf", "1"}, {"1.00000", "-inf", "1"},  {"-1.0", "inf", "1"},
        {"0.999", "inf", "0"}, {"-inf", "3.000", "-inf"}, {"-inf", "2", "inf"},
        {"inf", "-0.5", "0"},  {"inf", "0", "1"},         {"0", "inf", "0"},
        {"inf", "inf", "inf"}, {"-inf", "0.5", ""},       {"1.00000000000000000001", "inf", "inf"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        expect("pow(a,b)", CASES[i][0], CASES[i][1], CASES[i][2]);
}

static const char *random_word(void)
{
    char *word = TEXT("%*s", between(1, 12), "");
    for (char *at = word; *at; at++)
        *at = "ab1,"[between(0, 3)];
    return word;
}

static const char *part_of(const char *word, int position)
{
    char *rest = TEXT("%s", word), *parts[16];
    int count = 0;
    while (rest)
        parts[count++] = strsep(&rest, ",");
    position += position < 0 ? count : -1;
    return position >= 0 && position < count ? parts[position] : "";
}

static const char *matched(const char *word, regmatch_t match)
{
    return match.rm_so < 0 ? ""
                           : TEXT("%.*s", (int)(match.rm_eo - match.rm_so), word + match.rm_so);
}

Test(scalars, texts)
{
    /* POSIX and PCRE2 agree on these. */
    static const char *const PATTERNS[] = {"(a+)", "a(b*)", "([0-9]),", "b(1)?", "([^,]+)$"};
    for (int i = 0; i < ROUNDS; i++) {
        const char *word = random_word(), *pattern = RANDOM_ITEM(&state, PATTERNS);
        const int position = between(1, 5) * (i % 2 ? 1 : -1);
        expect("split_part(a,',',b)", word, TEXT("%d", position), part_of(word, position));

        regex_t regex;
        regmatch_t groups[2];
        REQUIRE(!regcomp(&regex, pattern, REG_EXTENDED), "%s", pattern);
        const bool is_found = !regexec(&regex, word, 2, groups, 0);
        expect("extract(a,b)", word, pattern, is_found ? matched(word, groups[0]) : "");
        expect(TEXT("extract(a,'%s',1)", pattern), word, "",
               is_found ? matched(word, groups[1]) : "");
        const char *done = "", *rest = word;
        for (; !regexec(&regex, rest, 2, groups, 0); rest += groups[0].rm_eo)
            done = TEXT("%s%.*s<%s>", done, (int)groups[0].rm_so, rest, matched(rest, groups[1]));
        expect("regex_replace(a,b,'<\\1>')", word, pattern, TEXT("%s%s", done, rest));
        regfree(&regex);
    }
}

static const char *spelled(time_t time, const char *format)
{
    char room[80];
    strftime(room, sizeof room, format, gmtime_r(&time, &(struct tm){0}));
    return TEXT("%s", room);
}

static const char *iso(time_t time)
{
    return spelled(time, "%Y-%m-%dT%H:%M:%S");
}

static time_t months_after(time_t time, int months)
{
    for (int lost = 0;; lost++) {
        struct tm parts;
        gmtime_r(&time, &parts);
        parts.tm_mon += months;
        const int day = parts.tm_mday -= lost;
        const time_t moved = timegm(&parts);
        if (parts.tm_mday == day)
            return moved;
    }
}

static int months_between(time_t from, time_t to)
{
    int months = 0;
    while (months_after(from, months + 1) <= to)
        months++;
    return from > to ? -months_between(to, from) : months;
}

Test(scalars, times)
{
    static const char *const FORMATS[] = {"%d.%m.%Y %H:%M:%S", "%a %e %b %Y %T",
                                          "%Y%m%d%H%M%S",      "%Y-%j %I:%M:%S %p",
                                          "%F %T %z",          "%B %d, %Y %p %I %M %S"};
    for (int i = 0; i < ROUNDS; i++) {
        const time_t from = (time_t)between(-1000000000, 1000000000) * 5;
        const time_t to = from + between(-70000000, 70000000);
        const char *a = iso(from), *b = iso(to), *format = RANDOM_ITEM(&state, FORMATS);
        const int count = between(-50, 50), months = months_between(from, to);
        expect("quarter(a)", a, b, TEXT("%d", gmtime(&from)->tm_mon / 3 + 1));
        expect("date_diff(a,b,'d')", a, b, TEXT("%jd", (intmax_t)(to - from) / 86400));
        expect("date_diff(a,b,'mo')", a, b, TEXT("%d", months));
        expect("date_diff(a,b,'y')", a, b, TEXT("%d", months / 12));
        expect("date_add(a,b)", a, TEXT("%dh", count), iso(from + (time_t)count * 3600));
        expect("date_add(a,b)", a, TEXT("%dmo", count), iso(months_after(from, count)));
        expect("parse_time(a,b)", spelled(from, format), format, a);
    }
}

Test(scalars, a_field_that_says_the_time_again_does_not_move_it)
{
    expect("parse_time(a,b)", "1700000000 +0100", "%s %z", "2023-11-14T22:13:20");
    expect("parse_time(a,b)", "3 PM (15:30)", "%I %p (%H:%M)", "15:30:00");
}
