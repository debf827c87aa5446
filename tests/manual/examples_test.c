/* The tour of examples/smart-meters, whose README does not show its output. The tests start in the
 * project's folder. */
#include <fnmatch.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/fixture.h"

static char project[4096];

static void setup(void)
{
    cr_assert_not_null(getcwd(project, sizeof project));
    fixture_setup();
}

TestSuite(examples, .init = setup, .fini = fixture_teardown);

static const char *contents(const char *path)
{
    enum { MOST = 16384 };
    char *text = ARENA_NEW(&fixture.arena, char, MOST);
    FILE *file = fopen(path, "r");
    cr_assert_not_null(file, "cannot read %s", path);
    size_t len = fread(text, 1, MOST, file);
    fclose(file);
    cr_assert_lt(len, MOST);
    return text;
}

static const char *run_tour(void)
{
    cr_assert_not_null(getenv("CRIDFS"), "CRIDFS must name the program; make test sets it");
    char *arguments[] = {"sh", "-c", "sh \"$0\"/examples/smart-meters/tour >output", project, NULL};
    pid_t tour;
    int status;
    cr_assert_eq(posix_spawnp(&tour, "sh", NULL, NULL, arguments, environ), 0);
    cr_assert(waitpid(tour, &status, 0) == tour && status == 0, "%s", contents("output"));
    return contents("output");
}

/* Each pattern is for what follows one heading. Pseudonyms and times differ from run to run. */
Test(examples, smart_meters)
{
#define PSEUDONYM "+([0-9a-f])"
    static const char *const STEPS[] = {
        "meter,name,email,zip,day,kwh\n"
        "m1,Ada,ada@example.org,,2025-03-01,7.5\nm2,Bruno,,,2025-03-01,12.0\n"
        "m1,Ada,ada@example.org,,2025-03-02,8.0\nm2,Bruno,,,2025-03-02,11.3\n",
        "meter,zip,kwh\n" PSEUDONYM ",280,7.5\n" PSEUDONYM ",280,12.0\n" PSEUDONYM
        ",280,5.2\n" PSEUDONYM ",280,9.1\n" PSEUDONYM ",430,20.4\n",
        "*purpose 'savings' is not one that you may state\n",
        "zip,kwh\n280,67.8\n",
        "meter,name,email,zip,day,kwh\nm2,Bruno,,,2025-03-01,12.0\nm2,Bruno,,,2025-03-02,11.3\n",
        "name,kwh\nAda,15.5\nBruno,23.3\n",
        "*61001*savings*61002*forecast*61002*EACCES*61004*districts.csv*61001*61003*billing*"
        "\n6 lines verified\n*",
    };
    const char *at = run_tour();
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        cr_assert(strncmp(at, "\n# ", 3) == 0, "step %zu is missing", i + 1);
        const char *start = strchr(at + 1, '\n') + 1, *end = strstr(start, "\n# ");
        at = end ? end : start + strlen(start);
        const char *output = arena_copy(&fixture.arena, start, (size_t)(at - start));
        cr_expect_eq(fnmatch(STEPS[i], output, FNM_EXTMATCH), 0, "step %zu:\n%s", i + 1, output);
    }
    cr_expect_str_empty(at);
}
