/* Counters for the mount's owner. Any thread may add to them. */
#pragma once

#include <stdatomic.h>

struct metrics {
    atomic_ullong scanned_bytes; /* source bytes read, for any reason */
    atomic_ullong column_bytes;  /* read from the index's columns */
    atomic_ullong blocks_read;
    atomic_ullong blocks_skipped;
};
