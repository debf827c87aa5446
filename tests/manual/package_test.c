/* Packs the release build, which lies above the program under test, and has the package checked.
 * The tests start in the project's folder. */
#include <criterion/criterion.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/mounted.h"

TestSuite(package, .init = mounted_prepare, .fini = mounted_clean_up, .timeout = 120);

Test(package, every_part_works_when_unpacked)
{
    if (access("/usr/bin/dpkg", X_OK) != 0)
        cr_skip_test("the package is for Debian and Ubuntu");
    char script[] = "cp \"${CRIDFS%/*}/../cridfs\" \"$0\";"
                    "package=$(packaging/build-deb \"$0\");"
                    "packaging/check-deb \"$package\"";
    char *words[] = {"sh", "-ec", script, (char *)mounted_path("data"), NULL};
    pid_t child;
    int status = -1;
    cr_assert_eq(posix_spawnp(&child, words[0], NULL, NULL, words, environ), 0);
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0, "the faults are printed above");
}
