/* A spill file as the place where an upload is staged: written anywhere, and read as a source. */
#pragma once

#include "index/store.h"

/* Both are E2BIG as spill_append() is. A hole counts as if it were written. */
int spill_write(struct spill *spill, uint64_t offset, const void *bytes, size_t len,
                struct error *err);
int spill_resize(struct spill *spill, uint64_t size, struct error *err);
/* For reading. It stays the spill's. */
int spill_fd(const struct spill *spill);
