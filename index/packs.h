/* A record for each block, stored many to a value: LMDB rounds a large value up to whole pages. */
#pragma once

#include "base/buf.h"
#include "index/volume.h"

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
