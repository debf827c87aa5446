/* Passes limits of docs/limits.md, through the script beside this file. The tests start in the
 * project's folder. */
#include <criterion/criterion.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/mounted.h"

TestSuite(stated_limits, .init = mounted_prepare, .fini = mounted_clean_up, .timeout = 120);

Test(stated_limits, each_refusal_names_its_cause)
{
    char *words[] = {"tests/manual/pass-limits", (char *)mounted_path("."), NULL};
    pid_t child;
    int status = -1;
    cr_assert_eq(posix_spawn(&child, words[0], NULL, NULL, words, environ), 0);
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0, "the faults are printed above");
}
