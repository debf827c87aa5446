/* For `cridfs check`, beside what gate/owner.h has. */
#pragma once

#include "gate/shared.h"

/* Computes each named view for one who sees every cell, and appends a line for each that fails.
 * Returns how many did. Call it while holding a core. */
uint64_t inspect_views(struct engine *engine, struct job *job, struct buf *report);
