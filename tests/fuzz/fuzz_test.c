/* The fuzzers' seeds, among which is kept every input that has shown a fault. */
#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>

#include "tests/fuzz/targets.h"

Test(fuzz, every_seed_passes)
{
    for (const struct fuzz_target *target = FUZZ_TARGETS; target->name; target++) {
        char pattern[64], input[4096];
        glob_t found;
        snprintf(pattern, sizeof pattern, "tests/fuzz/seeds/%s/*", target->name);
        cr_assert_eq(glob(pattern, 0, NULL, &found), 0, "nothing matches %s", pattern);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            FILE *file = fopen(found.gl_pathv[i], "rb");
            cr_assert_not_null(file);
            target->run((struct text){input, fread(input, 1, sizeof input, file)});
            fclose(file);
        }
        globfree(&found);
    }
}
