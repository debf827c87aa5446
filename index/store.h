/* The index folder: volumes, and spill files, within `--index-size`.
 *
 * A volume is an LMDB file that is written once under a private name, sealed with a checksum and
 * the format version, and renamed into place. LMDB trusts its pages, so it is shown no file whose
 * seal is broken. Nothing is changed in place: no lock is needed between processes, a crash leaves
 * no half volume, and an open volume outlives its replacement. All of it is a cache, so a volume
 * that cannot be written or read is merely absent. Any thread may use a store or an open volume. */
#pragma once

#include "base/budget.h"
#include "base/buf.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/stamp.h"

/* Raise it whenever what is stored, or what it means, changes. */
enum { INDEX_FORMAT = 8 };

struct store;
struct volume;
struct volume_writer;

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

/* NULL if it is absent, damaged or of another format. */
struct volume *volume_open(struct store *store, const struct digest *name);
/* The value lasts until the volume is closed, and is not aligned. False if there is none. */
bool volume_get(struct volume *volume, uint64_t key, struct text *value);
void volume_close(struct volume *volume);
void volume_remove(struct store *store, const struct digest *name);
/* Whether the store has lost or replaced an open volume. */
bool volume_is_removed(struct store *store, const struct volume *volume);

/* Writing holds little memory however much is put. The calls of one writer may come from different
 * threads, one at a time. A failure is remembered until the end; NULL is a writer that failed. */
struct volume_writer *volume_begin(struct store *store, const struct digest *name);
void volume_put(struct volume_writer *writer, uint64_t key, const void *value, size_t len);
/* See index/origin.h. A volume that has none lasts only until the next purge. */
void volume_set_origin(struct volume_writer *writer, const struct buf *origin);
/* Both free the writer. */
int volume_commit(struct volume_writer *writer, struct error *err);
void volume_abandon(struct volume_writer *writer);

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
