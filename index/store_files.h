/* What volumes and spills need of the folder that they share. */
#pragma once

#include <pthread.h>
#include <sys/stat.h>

#include "index/resident.h"
#include "index/volume.h"

enum { WARNINGS_AN_HOUR = 16 };

/* A volume's file, while this process has it open. */
struct open_file {
    ino_t inode;
    atomic_bool is_unwanted; /* the store would evict it if it were closed */
    LIST_ENTRY(open_file) link;
};

struct store {
    char *path;
    int folder; /* keeps its number when the folder is made again */
    uint64_t block_size;
    struct leases *leases;
    struct residents residents;
    struct store_host host;
    int64_t opened_at; /* by clock_now(), as are the next two */
    atomic_llong columns_resume_at, retiring_resumes_at;
    struct budget budget; /* in bytes of whole blocks of the disk */
    atomic_ullong taken_since_count;
    pthread_mutex_t lock;  /* over changes to volumes' names, and all below */
    uint64_t volume_bytes; /* their part of the budget */
    uint64_t folder_bytes; /* the part of the folder's own list of names */
    LIST_HEAD(, open_file) open_files;
    int64_t first_warning_at;
    uint64_t warned[WARNINGS_AN_HOUR]; /* hashes of topics */
    unsigned warnings;
};

struct file_name {
    char string[64];
};

/* What a file of that size takes of the disk. */
static inline uint64_t store_blocks_for(const struct store *store, uint64_t size)
{
    return (size + store->block_size - 1) / store->block_size * store->block_size;
}

/* The most that it may take while it grows. If it lies in more than a few runs of blocks, the file
 * system lists those in further blocks. */
static inline uint64_t store_room_for(const struct store *store, uint64_t size)
{
    enum { RUNS_IN_INODE = 4, RUNS_IN_BLOCK = 256 };
    uint64_t own = store_blocks_for(store, size);
    bool is_listed = own > RUNS_IN_INODE * store->block_size;
    return is_listed ? own + store_blocks_for(store, own / RUNS_IN_BLOCK) : own;
}

/* Takes from the store's budget, or from a share of it. Makes room, by dropping cached results and
 * then old volumes. E2BIG if there is none. The bytes go back with budget_give(). */
int store_take(struct store *store, struct budget *budget, uint64_t bytes, struct error *err);
/* After a write of so many bytes has failed with that errno: if the disk is full, this tells the
 * owner, and drops a cached result or evicts old volumes. True if some went, so that the write is
 * worth another try. */
bool store_relieve_disk(struct store *store, int cause, uint64_t bytes);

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
void store_note_open(struct store *store, struct open_file *file);
void store_note_closed(struct store *store, struct open_file *file);
/* Removes a volume's file, unless another file than `status` has taken the name. NULL is any file.
 */
void store_remove_volume(struct store *store, const struct digest *name, const struct stat *status);

/* A table's file of columns (index/columns.h) goes when its volume does, and may go before. It
 * takes only room that the store can spare, and says afterwards how much. The descriptor may be -1.
 */
int store_open_columns(struct store *store, const struct digest *name, bool creates);
void store_remove_columns(struct store *store, const struct digest *name);
bool store_spares(const struct store *store, uint64_t bytes);
/* As store_spares(), but false for a while after the disk was full. */
bool store_takes_columns(const struct store *store, uint64_t bytes);
/* For a write of columns that failed with that errno. Nothing is evicted for their sake. */
void store_note_failure(struct store *store, int cause);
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
