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

/* One user's share of the store, for spill files. Its budget draws on store_budget(). */
struct quota {
    struct store *store;
    struct budget budget;
};

/* A file with no name in the index folder, which only grows. One thread appends at a time. */
struct spill;
int spill_open(struct quota *disk, struct spill **spill, struct error *err);
/* E2BIG, naming `--index-size`, if there is no room. */
int spill_append(struct spill *spill, const void *bytes, size_t len, struct error *err);
int spill_read(const struct spill *spill, uint64_t offset, void *bytes, size_t len,
               struct error *err);
uint64_t spill_size(const struct spill *spill);
void spill_close(struct spill *spill);
