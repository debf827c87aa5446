/* Whether a file still starts with the bytes that were indexed. A file that grew may have been
 * rewritten, so nothing short of reading them all again will tell. */
#pragma once

#include "base/pool.h"
#include "index/table.h"

/* SOURCE_CHANGED if any of the blocks differs. */
int verify_blocks(const struct block *blocks, uint64_t count, const struct input *input,
                  struct job *job, struct error *err);
