/* What volumes and spills need of the folder that they share. */
#pragma once

#include <pthread.h>
#include <sys/stat.h>

#include "index/volume.h"

struct store {
    char *path;
    int folder; /* keeps its number when the folder is made again */
    struct leases *leases;
    int64_t opened_at; /* by clock_now() */
    struct budget budget;
    atomic_ullong taken_since_count;
    pthread_mutex_t lock;  /* over changes to volumes' names, and the next field */
    uint64_t volume_bytes; /* their part of the budget */
};

struct file_name {
    char string[64];
};

/* Takes from the store's budget, or from a share of it. Makes room, by dropping cached results and
 * then old volumes. E2BIG if there is none. The bytes go back with budget_give(). */
int store_take(struct store *store, struct budget *budget, uint64_t bytes, struct error *err);

/* A new, private file. It is safe from sweeping for as long as `*fd` is open. */
int store_create_partial(struct store *store, struct file_name *name, int *fd, struct error *err);
int store_create_nameless(struct store *store, int *fd, struct error *err);
/* Makes a partial file a volume. On success its `size`, which was taken, is the store's to give. */
int store_publish(struct store *store, const struct file_name *partial, const struct digest *name,
                  uint64_t size, struct error *err);

/* Puts a volume last in line for removal. */
void mark_used(int fd);
/* A descriptor for reading, or -1. */
int store_open_volume(struct store *store, const struct digest *name, struct stat *status);
/* As volume_remove(), unless another file than `status` has taken the name. NULL is any file. */
void store_remove_volume(struct store *store, const struct digest *name, const struct stat *status);

/* A table's file of columns (index/columns.h) goes when its volume does, and may go before. It
 * takes only room that the store can spare, and says afterwards how much. The descriptor may be -1.
 */
int store_open_columns(struct store *store, const struct digest *name, bool creates);
void store_remove_columns(struct store *store, const struct digest *name);
bool store_spares(const struct store *store, uint64_t bytes);
void store_count_columns(struct store *store, uint64_t bytes);
/* Until it can spare that much, removes the columns that no scan has used for so many nanoseconds.
 */
void store_retire_columns(struct store *store, uint64_t room, int64_t idle_for);

/* Whether that very file has the name. */
bool store_has_volume(struct store *store, const struct digest *name, ino_t inode);
/* volume.c: reads the origin alone, and checks no checksum. Gives an errno: EBADMSG if the file is
 * no volume of this format. */
int volume_read_origin(int fd, uint64_t size, struct buf *origin);

/* The error for a failure to write, from its errno: E2BIG if the disk is full. */
int store_write_failure(int cause, struct error *err);
