/* The index folder: volumes (see index/volume.h) and spill files, within `--index-size`. Any thread
 * may use a store. */
#pragma once

#include "base/budget.h"
#include "base/buf.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/stamp.h"

struct store;

/* Makes the folder, with mode 0700, and refuses one that is another user's. */
int store_open(const char *path, uint64_t max_bytes, struct store **store, struct error *err);
void store_close(struct store *store);
/* What spill files draw on. Its `reclaim` is left for the owner of cached results to set; only
 * when that has nothing more are the oldest volumes removed. */
struct budget *store_budget(struct store *store);
/* It moves when a volume comes or goes. All zeros on a failure. */
struct stamp store_stamp(struct store *store);
/* Removes the volumes whose origins fail a test, those of another format, and what dead writers
 * have left. False if some could not be judged. */
bool store_keep_only(struct store *store, bool (*is_kept)(void *context, struct text origin),
                     void *context);

/* One value of a known size that was costly to work out, in a volume of its own. It is kept for as
 * long as its origin stands (see index/origin.h), and not at all if there is no room. */
void memo_keep(struct store *store, const struct digest *name, const struct buf *origin,
               const void *value, size_t size);
bool memo_recall(struct store *store, const struct digest *name, void *value, size_t size);

/* One user's share of the store, for spill files. Its budget draws on store_budget(). */
struct quota {
    struct store *store;
    struct budget budget;
};

/* A file with no name in the index folder. One thread appends at a time. */
struct spill;
int spill_open(struct quota *disk, struct spill **spill, struct error *err);
/* E2BIG, naming `--index-size`, if there is no room. */
int spill_append(struct spill *spill, const void *bytes, size_t len, struct error *err);
/* Likewise, but first opens `*spill` if it is NULL. `*offset` is where the bytes begin. */
int spill_add(struct quota *disk, struct spill **spill, const void *bytes, size_t len,
              uint64_t *offset, struct error *err);
int spill_read(const struct spill *spill, uint64_t offset, void *bytes, size_t len,
               struct error *err);
uint64_t spill_size(const struct spill *spill);
void spill_close(struct spill *spill);

/* The same calls, for a converter. */
extern const struct overflow_files SPILL_FILES;

/* For staging an upload, a spill file can also be written anywhere, and be read as a source.
 * These two are E2BIG as spill_append() is. A hole counts as if it were written. */
int spill_write(struct spill *spill, uint64_t offset, const void *bytes, size_t len,
                struct error *err);
int spill_resize(struct spill *spill, uint64_t size, struct error *err);
/* For reading. It stays the spill's. */
int spill_fd(const struct spill *spill);
