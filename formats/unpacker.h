/* gzip and zstd, from front to back, through any number of members. */
#pragma once

#include "base/buf.h"
#include "formats/input.h"

struct unpacker;

/* PACKING_NONE passes the bytes on. */
int unpacker_open(enum packing packing, uint64_t memory, struct unpacker **unpacker,
                  struct error *err);
void unpacker_close(struct unpacker *unpacker);
void unpacker_rewind(struct unpacker *unpacker);
/* Appends at most `room` bytes; none means the end. EIO if the archive is damaged or cut. */
int unpacker_read(struct unpacker *unpacker, const struct input *input, size_t room,
                  struct buf *bytes, struct error *err);
