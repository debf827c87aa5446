/* What the gate and the caches need to know of a target. */
#pragma once

#include "gate/context.h"
#include "query/request.h"

/* It points into the target. */
struct security_context target_context(const struct reader *reader, const struct target *target);
/* Adds every table that it reads to an origin; see index/origin.h. */
void origin_add_target(const struct site *site, const struct target *target, struct buf *origin);
/* Whether its rows or their labels may hang on today(): by a query, a process, a rule or a mask. */
bool target_uses_today(const struct target *target);
