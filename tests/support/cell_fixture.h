/* Cells for tests, and a seeded source of numbers. */
#pragma once

#include <criterion/criterion.h>

#include "base/batch.h"
#include "base/util.h"

/* With digits after its end, which nothing may take for part of it. */
static inline struct cell padded_cell(struct arena *arena, const char *text, uint32_t flags)
{
    char *copy = arena_printf(arena, "%s12345678901234567890", text);
    cr_assert(copy);
    return (struct cell){copy, (uint32_t)strlen(text), flags};
}

static inline uint32_t random_below(uint64_t *seed, size_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*seed >> 33) % bound);
}

#define RANDOM_ITEM(seed, array) ((array)[random_below(seed, COUNT_OF(array))])

/* cr_assert() reports every pass to the runner, which is too slow for a loop. */
#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            cr_assert_fail(__VA_ARGS__);                                                           \
    } while (0)
