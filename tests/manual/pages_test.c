/* Follows the README, docs/ and the examples as a reader would, through scripts/test-page. The
 * tests start in the project's folder. */
#include <criterion/criterion.h>
#include <criterion/parameterized.h>
#include <glob.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/mounted.h"

TestSuite(pages, .init = mounted_prepare, .fini = mounted_clean_up, .timeout = 120);

static bool is_left_out(const char *path)
{
    static const char *const PAGES[] = {
        "docs/clients.md", /* needs the clients; make test-spark runs it */
        "docs/spark.md",   /* needs Spark; likewise */
        "docs/install.md", /* installs a package, and needs systemd */
    };
    for (size_t i = 0; i < COUNT_OF(PAGES); i++)
        if (strcmp(path, PAGES[i]) == 0)
            return true;
    return false;
}

static struct command_outcome walk(const char *page)
{
    char *words[] = {"scripts/test-page", (char *)page, NULL};
    int output = memfd_create("output", MFD_CLOEXEC), status;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    pid_t pid;
    cr_assert_eq(posix_spawn(&pid, words[0], &actions, NULL, words, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    cr_assert(waitpid(pid, &status, 0) == pid && lseek(output, 0, SEEK_SET) == 0);
    struct command_outcome outcome = {status, mounted_drain(output)};
    close(output);
    return outcome;
}

struct page {
    char path[128];
};

ParameterizedTestParameters(pages, hold)
{
    static struct page pages[128];
    size_t count = 0;
    glob_t found;
    if (glob("{README.md,docs/*.md,examples/*/README.md}", GLOB_BRACE, NULL, &found) != 0 ||
        found.gl_pathc > COUNT_OF(pages))
        abort();
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!is_left_out(found.gl_pathv[i]))
            snprintf(pages[count++].path, sizeof pages->path, "%s", found.gl_pathv[i]);
    globfree(&found);
    return cr_make_param_array(struct page, pages, count);
}

ParameterizedTest(const struct page *page, pages, hold)
{
    struct command_outcome outcome = walk(page->path);
    cr_expect_eq(outcome.status, 0, "%s:\n%s", page->path, outcome.output);
}

Test(pages, each_kind_of_mistake_is_caught)
{
    static const struct {
        const char *text, *complaint;
    } MISTAKES[] = {
        {"```console\n$ echo abc\na.c\n```\n", "should print\na.c\nbut printed\nabc"},
        {"```console\n$ seq 2\n1…\n```\n", "but printed\n1\n2"},
        {"```console\n$ false | true\n```\n", "status 1 from: false | true"},
        {"```console\n$ true # fails\n```\n", "this should fail"},
        {"```console\n$ echo a; exit # until Ctrl-C\nb\n```\n", "but printed\na"},
        {"```console\nstray\n```\n", "output with no command"},
        {"```yaml\ntabels: {}\n```\n", "unknown key 'tabels'"},
        {"```python\npass\n```\n", "needs <!-- not run"},
        {"\n    true\n", "code must be between fences"},
        {"```sh\nmake nothing\n```\n", "no target 'nothing'"},
        {"```sh\n(exit 7)\ntrue\n```\n", "status 7 from this block"}, /* it ends the walk */
    };
    for (size_t i = 0; i < COUNT_OF(MISTAKES); i++)
        mounted_put("page.md", "a", MISTAKES[i].text);
    struct command_outcome outcome = walk(mounted_path("data/page.md"));
    cr_expect_neq(outcome.status, 0);
    for (size_t i = 0; i < COUNT_OF(MISTAKES); i++)
        cr_expect(strstr(outcome.output, MISTAKES[i].complaint), "no '%s' in:\n%s",
                  MISTAKES[i].complaint, outcome.output);
}
