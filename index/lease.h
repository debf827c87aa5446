/* Keeps a mapped file's bytes as they were checked. A write to the file would show through the
 * mapping, and cutting it would kill the process.
 *
 * So the file is leased: the kernel makes a writer wait, and tells a thread of ours, which moves
 * the mapping onto a private copy and then lets the writer in. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

#include "base/error.h"

struct leases;

struct lease {
    struct leases *leases; /* NULL until it is watched */
    int fd;
    void *map;
    size_t size;
    bool is_held;
    LIST_ENTRY(lease) link;
};

/* Copies go to `folder` as files with no name, or else to memory. It stays the caller's. */
int leases_open(int folder, struct leases **leases, struct error *err);
void leases_close(struct leases *leases);

/* Call it before the bytes are checked. It gives a descriptor for them in place of `fd`, which is
 * open only for reading: the same one, or that of a copy if no lease is to be had; or -1. */
int lease_take(struct leases *leases, int fd, size_t size);
/* For a lease whose `fd`, `map` and `size` are set. `fd` stays open until lease_end(). */
void lease_watch(struct leases *leases, struct lease *lease);
void lease_end(struct lease *lease);
