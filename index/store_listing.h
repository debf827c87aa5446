/* What index/store.c and index/room.c share. */
#pragma once

#include "index/store_files.h"

struct listed_volume {
    int64_t used_at;
    uint64_t size;
    ino_t inode;
    struct file_name name;
    bool is_columns;
};

/* The store's lock is held for these three. */

/* Counts the volumes afresh, lists them, and sweeps on the way. False if the folder cannot be read.
 */
bool store_count_folder(struct store *store, struct buf *list);
void store_set_volume_bytes(struct store *store, uint64_t bytes);
/* Unless another file than `status` has taken the name; NULL is any file. Columns are emptied too,
 * since tables keep them open. False if it cannot be removed. */
bool store_unlink_file(struct store *store, const char *name, const struct stat *status);

/* The same, but it takes the lock. */
bool store_remove_file(struct store *store, const char *name, const struct stat *status);
/* Whether so many bytes now fit. Removes no volume unless that is needed, and can be enough. */
bool store_make_room(struct store *store, uint64_t bytes);
