/* Runs the commands in each example's README, which must print what it shows. The tests start in
 * the project's folder. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/fixture.h"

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

/* The copy has safe modes, whatever those of the clone. */
static void copy_example(const char *name)
{
    glob_t files;
    cr_assert_eq(glob(fixture_text("%s/examples/%s/*", project, name), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        fixture_put(strrchr(files.gl_pathv[i], '/') + 1, contents(files.gl_pathv[i]));
    globfree(&files);
}

/* A command is `$ cridfs query examples/NAME 'VIEW' --as UID`. Its output runs to the next, or to
 * the end of the block. */
static void run_example(const char *name)
{
    copy_example(name);
    const char *start = fixture_text("\n$ cridfs query examples/%s '", name);
    size_t commands = 0;
    for (const char *at = contents("README.md"); (at = strstr(at, "\n$ ")); commands++) {
        const char *option = strstr(at, "' --as ");
        cr_assert(option && strncmp(at, start, strlen(start)) == 0, "cannot run %.80s", at);
        at += strlen(start);
        const char *view = arena_copy(&fixture.arena, at, (size_t)(option - at));
        char *line_end;
        uid_t uid = (uid_t)strtoul(option + strlen("' --as "), &line_end, 10);
        at = line_end + strcspn(line_end, "$`") - 1;
        expect_view(uid, view, arena_copy(&fixture.arena, line_end + 1, (size_t)(at - line_end)));
    }
    cr_assert_geq(commands, 2);
}

Test(examples, sales)
{
    run_example("sales");
}

Test(examples, letters)
{
    run_example("letters");
}

Test(examples, words)
{
    run_example("words");
}

Test(examples, join)
{
    run_example("join");
}
