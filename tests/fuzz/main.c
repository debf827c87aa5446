/* libFuzzer's way in. The variable FUZZ_TARGET says which parser to try. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/targets.h"

static const struct fuzz_target *chosen_target(void)
{
    const char *name = getenv("FUZZ_TARGET");
    for (const struct fuzz_target *target = FUZZ_TARGETS; name && target->name; target++)
        if (strcmp(target->name, name) == 0)
            return target;
    fputs("FUZZ_TARGET must name a folder of tests/fuzz/seeds.\n", stderr);
    exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzz_target *target;
    target = target ? target : chosen_target();
    target->run((struct text){(const char *)data, size});
    return 0;
}
