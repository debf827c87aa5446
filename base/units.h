/* Sizes and durations as people write them. Both take a fraction, and refuse overflow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `1000`, `512MiB`, `64M`, `1.5GB`, in any letter case. kB, MB, GB and TB count in thousands;
 * KiB and a bare K, and their like, in 1024s. */
bool size_parse(const char *text, uint64_t *bytes);
/* `50ms`, `1.5s`, `2h`. The unit is one of ns, us, ms, s, m, min, h, d and w; only 0 needs none. */
bool duration_parse(const char *text, int64_t *nanoseconds);
