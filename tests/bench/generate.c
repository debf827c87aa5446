/* Writes the benchmark's table to standard output: `generate ROWS [labels]`.
 *
 * The bytes are the same on every machine, and `labels` only adds a column to the same rows. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

static const char *const NAMES[] = {"anvil",   "bracket", "caliper", "dowel", "ferrule", "gasket",
                                    "grommet", "hinge",   "mandrel", "rivet", "sprocket"};
static const char *const REGIONS[] = {"EU", "US", "APAC", "LATAM"};
static const char *const STATES[] = {"open", "paid", "shipped", "late"};
static const char *const NOTES[] = {"repeat order", "by courier", "gift wrapped", "collected"};
static const char *const QUOTED_NOTES[] = {"\"fragile, keep dry\"", "\"marked \"\"urgent\"\"\""};
/* `sales` and `eu` satisfy the first two. */
static const char *const LABELS[] = {"sales", "sales&(eu|audit)", "hr", "sales&audit"};

/* A linear congruential generator, of which only the high bits are used. */
static unsigned below(uint64_t *state, unsigned bound)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (unsigned)((*state >> 32) * bound >> 32);
}

#define PICK(state, words) (words)[below(state, COUNT_OF(words))]

/* One draw to a statement, since C leaves the order of arguments open. */
static void print_row(unsigned long id, uint64_t *state)
{
    printf("%lu,%s,", id, PICK(state, NAMES));
    printf("%u,", 18 + below(state, 73));
    printf("%s,", PICK(state, REGIONS));
    unsigned cents = 1 + below(state, 500000);
    printf("%u.%02u,", cents / 100, cents % 100);
    unsigned day = below(state, 5 * 12 * 28);
    printf("%u-%02u-%02u,", 2020 + day / (12 * 28), 1 + day / 28 % 12, 1 + day % 28);
    printf("user%u@example.org,", below(state, 1000000));
    printf("%s,", PICK(state, STATES));
    fputs(below(state, 20) ? PICK(state, NOTES) : PICK(state, QUOTED_NOTES), stdout);
}

int main(int argc, char **argv)
{
    unsigned long rows = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    bool labels = argc == 3 && strcmp(argv[2], "labels") == 0;
    if (!rows || argc != 2 + labels) {
        fputs("Usage: generate ROWS [labels]\n", stderr);
        return 2;
    }
    uint64_t cell_state = 1, label_state = 2;
    printf("id,item,age,region,amount,date,email,status,note%s\n", labels ? ",@label" : "");
    for (unsigned long id = 1; id <= rows; id++) {
        print_row(id, &cell_state);
        if (labels)
            printf(",%s", PICK(&label_state, LABELS));
        putchar('\n');
    }
    return fflush(stdout) || ferror(stdout);
}
