/* A volume is an LMDB file that is written once under a private name, sealed with a checksum and
 * the format version, and renamed into place. LMDB trusts its pages, so it is shown no file whose
 * seal is broken. Nothing is changed in place: no lock is needed between processes, a crash leaves
 * no half volume, and an open volume outlives its replacement. All of it is a cache, so a volume
 * that cannot be written or read is merely absent. Any thread may use an open volume. What comes
 * from a small source has no file, and stays in this process's memory (index/resident.h).
 *
 * Volumes hold statistics of hidden cells, so nothing above the gate may include this. */
#pragma once

#include "index/store.h"

/* Raise it whenever what is stored, or what it means, changes. */
enum { INDEX_FORMAT = 13 };

/* A memo of sources of up to this size is about as quick to work out as to read from a file. */
enum { SMALL_SOURCE_BYTES = 32 << 10 };

/* What a store needs of the process that it is in. */
struct store_host {
    uint64_t memory; /* for the volumes that have no file */
    void (*log)(void *context, const char *topic, const char *message);
    /* An open file keeps its blocks. So before a volume is evicted, the first of these has caches
     * close what volume_is_removed(). The second drops a cached result, and is false if there is
     * none. */
    void (*close_removed)(void *context);
    bool (*drop_result)(void *context);
    void *context;
};

/* Before the store is used. Without a host it logs nothing, and evicts no open volume. */
void store_set_host(struct store *store, struct store_host host);
/* Tells the owner, but only once an hour for a topic, and for only a few topics. */
void store_warn(struct store *store, const char *topic, const char *message);
/* The most that volumes could take now, within both `--index-size` and the disk. */
uint64_t store_room(struct store *store);

struct volume;
struct volume_writer;

/* NULL if it is absent, damaged or of another format. */
struct volume *volume_open(struct store *store, const struct digest *name);
/* The value lasts until the volume is closed, and is not aligned. False if there is none. */
bool volume_get(struct volume *volume, uint64_t key, struct text *value);
/* False, with nothing copied, unless there is a volume and its value has just that size. */
bool volume_copy(struct volume *volume, uint64_t key, void *into, size_t size);
void volume_close(struct volume *volume);
void volume_remove(struct store *store, const struct digest *name);
/* Puts a volume's file last in line for eviction. False if there is no such file. */
bool volume_touch(struct store *store, const struct digest *name);
/* Whether the store has lost or replaced an open volume, or wants to evict it. */
bool volume_is_removed(struct store *store, const struct volume *volume);

/* Writing holds little memory however much is put. The calls of one writer may come from different
 * threads, one at a time. A failure is remembered until the end; NULL is a writer that failed. */
struct volume_writer *volume_begin(struct store *store, const struct digest *name);
/* Likewise for one that gets no file, unless it grows large or volume_give_file() is called. */
struct volume_writer *volume_begin_resident(struct store *store, const struct digest *name);
void volume_give_file(struct volume_writer *writer);
void volume_put(struct volume_writer *writer, uint64_t key, const void *value, size_t len);
/* See index/origin.h. A volume that has none lasts only until the next purge. */
void volume_set_origin(struct volume_writer *writer, const struct buf *origin);
/* Both free the writer. */
int volume_commit(struct volume_writer *writer, struct error *err);
void volume_abandon(struct volume_writer *writer);

/* A record for each block, stored many to a value: LMDB rounds a large value up to whole pages. */
enum { PACK_RECORDS = 32 };

/* All zeros but the first two is ready for block 0. */
struct packer {
    struct volume_writer *writer;
    uint64_t key; /* of the next value */
    uint32_t count, ends[PACK_RECORDS];
    struct buf bytes;
};

/* For each block in turn. An empty record is none. */
void packer_add(struct packer *packer, struct text record);
void packer_end(struct packer *packer);

/* False if the block has none. The record is not aligned. */
bool packs_get(struct volume *volume, uint64_t first_key, uint64_t block, struct text *record);
