/* The origins of what is worked out from tables; see index/origin.h. */
#pragma once

#include "query/request.h"

/* Adds its file, and its consents if it is read by them. */
void origin_add_table(const struct site *site, const struct table_entry *table, struct buf *origin);
/* Adds every table that it reads. */
void origin_add_target(const struct site *site, const struct target *target, struct buf *origin);
