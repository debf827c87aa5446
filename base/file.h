/* Small helpers for file descriptors. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

/* All of the bytes, or false with errno set. */
bool read_fully(int fd, void *bytes, size_t len, uint64_t offset);
bool write_fully(int fd, const void *bytes, size_t len, uint64_t offset);
/* As write_fully(), at the descriptor's own position. */
bool append_fully(int fd, const void *bytes, size_t len);
/* Appends until the file ends, or `bytes` has failed or holds more than `most`. False sets errno.
 */
bool read_rest(int fd, size_t most, struct buf *bytes);
/* The start of a file such as those of /proc, with a NUL after it. False if it has none. */
enum { SMALL_TEXT_BYTES = 4096 };
bool read_small_text(int folder, const char *path, char text[SMALL_TEXT_BYTES]);

/* So that a new file's name survives a crash. Not every folder can be opened or synced. */
void sync_folder_of(const char *path);

struct fd_path {
    char string[32];
};

/* A path to the very file behind `fd`, whatever has become of its name. */
struct fd_path fd_path(int fd);
