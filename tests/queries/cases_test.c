/* The text files in cases/. Each is a run of paragraphs, whose first lines say what the rest is:
 * `file NAME` a table, `view NAME` its bytes, and `fault NAME` a part of its message, with EINVAL.
 */
#include <stdio.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/util.h"
#include "tests/support/fixture.h"

static char project[4096];

static void setup(void)
{
    cr_assert_not_null(getcwd(project, sizeof project));
    fixture_setup();
}

TestSuite(cases, .init = setup, .fini = fixture_teardown);

static void take_paragraph(const char *head, char *body)
{
    struct text rest = text_of(head);
    if (cursor_take(&rest, "file ")) {
        fixture_put(rest.data, body);
    } else if (cursor_take(&rest, "view ")) {
        expect_view(4001, rest.data, body);
    } else {
        cr_assert(cursor_take(&rest, "fault "), "%s", head);
        *strchrnul(body, '\n') = '\0';
        expect_error(4001, rest.data, EINVAL, body);
    }
}

static void run_cases(const char *feature)
{
    FILE *file = fopen(fixture_text("%s/tests/queries/cases/%s.txt", project, feature), "re");
    char line[512];
    cr_assert_not_null(file, "%s", feature);
    while (fgets(line, sizeof line, file)) {
        const char *head = fixture_text("%.*s", (int)strcspn(line, "\n"), line);
        char *body = fixture_text("%s", "");
        while (fgets(line, sizeof line, file) && *line != '\n')
            body = fixture_text("%s%s", body, line);
        take_paragraph(head, body);
    }
    fclose(file);
}

#define CASES(feature)                                                                             \
    Test(cases, feature)                                                                           \
    {                                                                                              \
        run_cases(#feature);                                                                       \
    }

CASES(aggregates)
CASES(functions)
CASES(joins)
CASES(steps)
CASES(types)
CASES(windows)
