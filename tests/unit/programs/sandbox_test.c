/* What the owner is told when a sandbox cannot be set up. */
#include <criterion/criterion.h>

#include "programs/sandbox.h"

Test(sandbox, an_old_bubblewrap_gets_its_remedy)
{
    cr_expect(strstr(sandbox_remedy("bwrap: Unknown option --disable-userns"), "0.8 or later"));
    cr_expect_str_eq(sandbox_remedy("bwrap: Can't mkdir /tmp: No space left on device"), "");
}
