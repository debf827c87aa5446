/* Small helpers for file descriptors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All of the bytes, or false with errno set. */
bool read_fully(int fd, void *bytes, size_t len, uint64_t offset);
bool write_fully(int fd, const void *bytes, size_t len, uint64_t offset);
/* As write_fully(), at the descriptor's own position. */
bool append_fully(int fd, const void *bytes, size_t len);

struct fd_path {
    char string[32];
};

/* A path to the very file behind `fd`, whatever has become of its name. */
struct fd_path fd_path(int fd);
