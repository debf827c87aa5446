/* One value of a known size that was costly to work out, kept in a volume of its own. */
#pragma once

#include "index/store.h"

/* It is kept for as long as its origin stands. Does nothing if there is no room. */
void memo_keep(struct store *store, const struct digest *name, const struct buf *origin,
               const void *value, size_t size);
bool memo_recall(struct store *store, const struct digest *name, void *value, size_t size);
