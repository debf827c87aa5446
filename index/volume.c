/* Volumes: LMDB's pages, an origin, its length, and then a seal. Keys are stored big-endian, so
 * that they sort. */
#include <endian.h>
#include <fcntl.h>
#include <lmdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/util.h"
#include "formats/csv/grid.h"
#include "index/lease.h"
#include "index/origin.h"
#include "index/store_files.h"

enum {
    SEAL_PIECE = 64 << 10,
    /* LMDB keeps a transaction's pages in memory, so one is ended after this many bytes. */
    TRANSACTION_BYTES = 1 << 20,
    ENTRY_OVERHEAD = 20,
    /* LMDB's two first pages, and those that a transaction copies or adds to its trees. */
    SPARE_PAGES = 6,
    MOST_RESIDENT_BYTES = 64 << 10,
};

struct seal {
    char magic[8];
    uint64_t format;
    struct digest name;
    uint64_t len;
    uint64_t checksum;
};

struct volume {
    struct resident *resident; /* if so, it has nothing else */
    struct store *store;       /* once that knows that `file` is open */
    struct digest name;
    struct open_file file;
    MDB_env *env;
    MDB_dbi dbi;
    pthread_mutex_t lock; /* LMDB allows a transaction one thread at a time */
    MDB_txn *txn;
    struct lease lease;
};

struct volume_writer {
    struct store *store;
    struct digest name;
    bool is_resident;
    struct buf entries; /* while it is */
    struct file_name partial;
    int fd;
    MDB_env *env;
    MDB_txn *txn; /* NULL between transactions */
    MDB_dbi dbi;
    uint64_t highest_key;
    uint64_t written, pending; /* bytes in the file, and the most that the transaction adds */
    uint64_t taken;            /* from the store */
    struct buf origin;
    struct error failure;
};

/* The seal that the first `len` bytes of a file call for. Its checksum is XXH3 of each piece,
 * chained, since only the hash of a whole buffer uses the widest vectors. Gives an errno. */
static int seal_of(int fd, uint64_t len, const struct digest *name, struct seal *seal)
{
    *seal = (struct seal){"cridfs\n", INDEX_FORMAT, *name, len, 0};
    char *piece = malloc(SEAL_PIECE);
    if (!piece)
        return ENOMEM;
    int code = 0;
    for (uint64_t at = 0; at < len; at += SEAL_PIECE) {
        size_t size = MIN(len - at, SEAL_PIECE);
        if (!read_fully(fd, piece, size, at)) {
            code = errno;
            break;
        }
        uint64_t chain[] = {seal->checksum, block_checksum(piece, size)};
        seal->checksum = XXH3_64bits(chain, sizeof chain);
    }
    free(piece);
    return code;
}

/* EIO if the file is damaged. */
static int check_seal(int fd, uint64_t size, const struct digest *name)
{
    struct seal found, due;
    if (size <= sizeof found)
        return EIO;
    uint64_t len = size - sizeof found;
    if (!read_fully(fd, &found, sizeof found, len))
        return errno;
    if (found.format != INDEX_FORMAT || found.len != len)
        return EIO;
    int code = seal_of(fd, len, name, &due);
    if (code)
        return code;
    return memcmp(&found, &due, sizeof found) == 0 ? 0 : EIO;
}

int volume_read_origin(int fd, uint64_t size, struct buf *origin)
{
    struct {
        uint64_t origin_len;
        struct seal seal;
    } end;
    if (size <= sizeof end)
        return EBADMSG;
    uint64_t before = size - sizeof end;
    if (!read_fully(fd, &end, sizeof end, before))
        return errno;
    if (end.seal.format != INDEX_FORMAT || end.seal.len != size - sizeof end.seal ||
        end.origin_len > before)
        return EBADMSG;
    origin->len = 0;
    char *bytes = buf_reserve(origin, end.origin_len + 1);
    if (!bytes)
        return ENOMEM;
    origin->len = end.origin_len;
    return read_fully(fd, bytes, origin->len, before - origin->len) ? 0 : errno;
}

/* Opens the very file behind `fd`, whatever has become of its name. Gives LMDB's code, and leaves
 * `*env` to be closed even on failure. */
static int open_env(int fd, unsigned flags, size_t map_size, MDB_env **env)
{
    int code = mdb_env_create(env);
    if (!code)
        code = mdb_env_set_mapsize(*env, map_size);
    if (!code)
        code = mdb_env_open(*env, fd_path(fd).string, flags | MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOTLS,
                            0600);
    /* LMDB's own descriptor would stay open across exec, and would not keep a lease. */
    int its_own;
    if (!code)
        code = mdb_env_get_fd(*env, &its_own);
    if (!code && dup3(fd, its_own, O_CLOEXEC) < 0)
        code = errno;
    return code;
}

static void close_env(MDB_env *env, MDB_txn *txn)
{
    if (txn)
        mdb_txn_abort(txn);
    if (env)
        mdb_env_close(env);
}

/* LMDB does not say where its map is. But a key lies in a page, which starts with its number. NULL
 * for an empty volume, of which no page is ever read. */
static int find_map(const struct volume *volume, void **map)
{
    MDB_stat facts;
    MDB_cursor *cursor;
    MDB_val key, value;
    int code = mdb_stat(volume->txn, volume->dbi, &facts);
    if (code || !facts.ms_entries || (code = mdb_cursor_open(volume->txn, volume->dbi, &cursor)))
        return code;
    code = mdb_cursor_get(cursor, &key, &value, MDB_FIRST);
    mdb_cursor_close(cursor);
    if (code)
        return code;
    char *page = (char *)key.mv_data - (uintptr_t)key.mv_data % facts.ms_psize;
    size_t number;
    memcpy(&number, page, sizeof number);
    *map = page - number * facts.ms_psize;
    return 0;
}

static struct volume *map_volume(struct store *store, int fd, size_t size)
{
    struct volume *volume = calloc(1, sizeof *volume);
    if (!volume)
        return NULL;
    pthread_mutex_init(&volume->lock, NULL);
    if (open_env(fd, MDB_RDONLY, size, &volume->env) ||
        mdb_txn_begin(volume->env, NULL, MDB_RDONLY, &volume->txn) ||
        mdb_dbi_open(volume->txn, NULL, 0, &volume->dbi) || find_map(volume, &volume->lease.map) ||
        mdb_env_get_fd(volume->env, &volume->lease.fd)) {
        volume_close(volume);
        return NULL;
    }
    volume->lease.size = size;
    if (volume->lease.map)
        lease_watch(store->leases, &volume->lease);
    else
        fcntl(fd, F_SETLEASE, F_UNLCK);
    return volume;
}

static struct volume *open_resident(struct store *store, const struct digest *name)
{
    struct resident *resident = residents_find(&store->residents, name);
    struct volume *volume = resident ? malloc(sizeof *volume) : NULL;
    if (volume)
        *volume = (struct volume){resident, .lock = PTHREAD_MUTEX_INITIALIZER};
    else
        resident_release(resident);
    return volume;
}

/* A new resident removes the file of its name, so a file beside one is another process's, and
 * newer.
 */
struct volume *volume_open(struct store *store, const struct digest *name)
{
    struct stat status;
    int fd = store_open_volume(store, name, &status);
    if (fd < 0)
        return open_resident(store, name);
    mark_used(fd);
    if ((fd = lease_take(store->leases, fd, (size_t)status.st_size)) < 0)
        return NULL;
    int code = check_seal(fd, (uint64_t)status.st_size, name);
    if (code == EIO)
        store_remove_volume(store, name, &status);
    struct volume *volume = code ? NULL : map_volume(store, fd, (size_t)status.st_size);
    close(fd);
    if (volume) {
        volume->name = *name;
        volume->file.inode = status.st_ino;
        store_note_open(volume->store = store, &volume->file);
    }
    return volume;
}

bool volume_is_removed(struct store *store, const struct volume *volume)
{
    if (volume->resident)
        return volume->resident->is_removed;
    return volume->file.is_unwanted || !store_has_volume(store, &volume->name, volume->file.inode);
}

/* The last entry with a key is the one that counts. */
static bool resident_get(const struct resident *resident, uint64_t wanted, struct text *found)
{
    bool is_found = false;
    uint64_t key;
    for (struct text rest = resident->entries, value; resident_entry_next(&rest, &key, &value);) {
        if (key == wanted) {
            *found = value;
            is_found = true;
        }
    }
    return is_found;
}

bool volume_get(struct volume *volume, uint64_t key, struct text *value)
{
    if (volume->resident)
        return resident_get(volume->resident, key, value);
    uint64_t stored_key = htobe64(key);
    MDB_val wanted = {sizeof stored_key, &stored_key}, found;
    pthread_mutex_lock(&volume->lock);
    int code = mdb_get(volume->txn, volume->dbi, &wanted, &found);
    pthread_mutex_unlock(&volume->lock);
    if (!code)
        *value = (struct text){found.mv_data, found.mv_size};
    return !code;
}

bool volume_copy(struct volume *volume, uint64_t key, void *into, size_t size)
{
    struct text value;
    if (!volume || !volume_get(volume, key, &value) || value.len != size)
        return false;
    memcpy(into, value.data, size);
    return true;
}

void volume_close(struct volume *volume)
{
    if (!volume)
        return;
    lease_end(&volume->lease);
    close_env(volume->env, volume->txn);
    if (volume->store)
        store_note_closed(volume->store, &volume->file);
    resident_release(volume->resident);
    pthread_mutex_destroy(&volume->lock);
    free(volume);
}

/* Remembers a failure, given as an errno or as LMDB's code. True if there is none. */
static bool succeeds(struct volume_writer *writer, int code)
{
    if (code > 0)
        store_write_failure(code, &writer->failure);
    else if (code < 0)
        error_set(&writer->failure, EIO, "cannot write the index: %s", mdb_strerror(code));
    return code == 0;
}

/* Has the writer hold just so much of the store. */
static bool hold(struct volume_writer *writer, uint64_t bytes)
{
    struct budget *budget = store_budget(writer->store);
    if (bytes <= writer->taken)
        budget_give(budget, writer->taken - bytes);
    else if (store_take(writer->store, budget, bytes - writer->taken, &writer->failure))
        return false;
    writer->taken = bytes;
    return true;
}

/* Gives ENOSPC or EDQUOT if the disk lacks the room. One that cannot set room aside is only asked.
 */
static int set_aside(int fd, uint64_t offset, uint64_t len)
{
    struct statvfs disk;
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)len) == 0)
        return 0;
    if (errno == ENOSPC || errno == EDQUOT)
        return errno;
    bool is_short =
        fstatvfs(fd, &disk) == 0 && disk.f_blocks && disk.f_bavail * disk.f_frsize < len;
    return is_short ? ENOSPC : 0;
}

/* Gets room for the file to grow, in the store and on the disk. This comes before each write, since
 * LMDB loses a transaction that it cannot write. */
static bool reserve(struct volume_writer *writer, uint64_t more)
{
    if (!hold(writer, store_room_for(writer->store, writer->written + more)))
        return false;
    int code;
    while ((code = set_aside(writer->fd, writer->written, more)) &&
           store_relieve_disk(writer->store, code, more))
        continue;
    return succeeds(writer, code);
}

static uint64_t page_size(void)
{
    return (uint64_t)sysconf(_SC_PAGESIZE);
}

/* A large value has whole pages to itself. Small ones share pages, which are at least half full. */
static uint64_t most_room_for(size_t len)
{
    uint64_t page = page_size(), entry = len + ENTRY_OVERHEAD;
    uint64_t own_pages = (entry + page - 1) / page * page;
    return entry < page / 2 ? 2 * entry : own_pages + 2 * (ENTRY_OVERHEAD + sizeof(size_t));
}

/* A full map would lose the transaction, so there is room to copy every page, and for what is new
 * to fill its pages badly. It costs only addresses. */
static size_t map_size_for(uint64_t written, size_t first_value)
{
    return 2 * written + 8 * ((size_t)TRANSACTION_BYTES + first_value);
}

static bool begin_transaction(struct volume_writer *writer, size_t first_value)
{
    if (!writer->env && !reserve(writer, 2 * page_size()))
        return false;
    size_t size = map_size_for(writer->written, first_value);
    int code = writer->env ? mdb_env_set_mapsize(writer->env, size)
                           : open_env(writer->fd, MDB_NOSYNC, size, &writer->env);
    return succeeds(writer, code) &&
           succeeds(writer, mdb_txn_begin(writer->env, NULL, 0, &writer->txn)) &&
           succeeds(writer, mdb_dbi_open(writer->txn, NULL, 0, &writer->dbi));
}

static bool end_transaction(struct volume_writer *writer)
{
    if (!reserve(writer, writer->pending + SPARE_PAGES * page_size()))
        return false;
    int code = mdb_txn_commit(writer->txn);
    writer->txn = NULL;
    struct stat status;
    if (!succeeds(writer, code))
        return false;
    if (fstat(writer->fd, &status) != 0)
        return succeeds(writer, errno);
    writer->written = (uint64_t)status.st_size;
    writer->pending = 0;
    return true;
}

struct volume_writer *volume_begin_resident(struct store *store, const struct digest *name)
{
    struct volume_writer *writer = malloc(sizeof *writer);
    if (writer)
        *writer = (struct volume_writer){store, *name, .is_resident = true, .fd = -1};
    return writer;
}

struct volume_writer *volume_begin(struct store *store, const struct digest *name)
{
    struct volume_writer *writer = volume_begin_resident(store, name);
    volume_give_file(writer);
    return writer;
}

static void put_in_file(struct volume_writer *writer, uint64_t key, const void *value, size_t len)
{
    if (writer->failure.code)
        return;
    if (writer->txn && writer->pending + len > TRANSACTION_BYTES && !end_transaction(writer))
        return;
    if (!writer->txn && !begin_transaction(writer, len))
        return;
    uint64_t stored_key = htobe64(key);
    MDB_val name = {sizeof stored_key, &stored_key}, data = {len, (void *)(len ? value : "")};
    /* Appending fills pages, where inserting splits them in half. */
    unsigned flags = key > writer->highest_key ? MDB_APPEND : 0;
    succeeds(writer, mdb_put(writer->txn, writer->dbi, &name, &data, flags));
    writer->highest_key = MAX(writer->highest_key, key);
    writer->pending += most_room_for(len);
}

void volume_give_file(struct volume_writer *writer)
{
    if (!writer || !writer->is_resident)
        return;
    writer->is_resident = false;
    if (buf_check(&writer->entries, &writer->failure) ||
        store_create_partial(writer->store, &writer->partial, &writer->fd, &writer->failure))
        return;
    struct text rest = {writer->entries.data, writer->entries.len}, value;
    for (uint64_t key; resident_entry_next(&rest, &key, &value);)
        put_in_file(writer, key, value.data, value.len);
}

void volume_put(struct volume_writer *writer, uint64_t key, const void *value, size_t len)
{
    if (!writer)
        return;
    if (writer->entries.len + len > MOST_RESIDENT_BYTES)
        volume_give_file(writer);
    if (writer->is_resident)
        resident_entry_add(&writer->entries, key, value, len);
    else
        put_in_file(writer, key, value, len);
}

void volume_set_origin(struct volume_writer *writer, const struct buf *origin)
{
    if (writer && !buf_check(origin, &writer->failure))
        buf_add(&writer->origin, origin->data, origin->len);
}

static bool append_origin(struct volume_writer *writer)
{
    struct buf *origin = &writer->origin;
    uint64_t len = origin->len;
    buf_add(origin, &len, sizeof len);
    if (buf_check(origin, &writer->failure) || !reserve(writer, origin->len + sizeof(struct seal)))
        return false;
    if (!write_fully(writer->fd, origin->data, origin->len, writer->written))
        return succeeds(writer, errno);
    writer->written += origin->len;
    return true;
}

static bool finish_resident(struct volume_writer *writer)
{
    if (writer->failure.code || buf_check(&writer->entries, &writer->failure) ||
        buf_check(&writer->origin, &writer->failure))
        return false;
    store_remove_volume(writer->store, &writer->name, NULL);
    return residents_add(&writer->store->residents, &writer->name, &writer->entries,
                         &writer->origin) ||
           !fail_memory(&writer->failure);
}

static bool finish_file(struct volume_writer *writer)
{
    struct seal seal;
    if (writer->failure.code || (!writer->txn && !begin_transaction(writer, 0)) ||
        !end_transaction(writer) || !append_origin(writer) ||
        !succeeds(writer, seal_of(writer->fd, writer->written, &writer->name, &seal)))
        return false;
    /* Cutting the file at its own end gives back what was set aside beyond that. */
    struct stat status;
    if (!write_fully(writer->fd, &seal, sizeof seal, writer->written) ||
        ftruncate(writer->fd, (off_t)(writer->written + sizeof seal)) != 0 ||
        fstat(writer->fd, &status) != 0)
        return succeeds(writer, errno);
    uint64_t size = (uint64_t)MAX(status.st_size, status.st_blocks * 512);
    if (!hold(writer, store_blocks_for(writer->store, size)))
        return false;
    mark_used(writer->fd);
    residents_remove(&writer->store->residents, &writer->name);
    return !store_publish(writer->store, &writer->partial, &writer->name, writer->taken,
                          &writer->failure);
}

static void free_writer(struct volume_writer *writer)
{
    close_env(writer->env, writer->txn);
    if (writer->fd >= 0)
        close(writer->fd);
    buf_free(&writer->entries);
    buf_free(&writer->origin);
    free(writer);
}

int volume_commit(struct volume_writer *writer, struct error *err)
{
    if (!writer)
        return fail_memory(err);
    if (writer->is_resident ? finish_resident(writer) : finish_file(writer)) {
        free_writer(writer);
        return 0;
    }
    *err = writer->failure;
    volume_abandon(writer);
    return err->code;
}

void volume_abandon(struct volume_writer *writer)
{
    if (!writer)
        return;
    if (writer->fd >= 0)
        unlinkat(writer->store->folder, writer->partial.string, 0);
    hold(writer, 0);
    free_writer(writer);
}

/* Opening a file costs about as much as reading a few thousand bytes of it. */
static bool is_small(const struct buf *origin)
{
    enum { OPENING_BYTES = 4 << 10 };
    uint64_t bytes = 0;
    struct text rest = {origin->data, origin->len};
    for (struct origin_file file; bytes <= SMALL_SOURCE_BYTES && origin_next(&rest, &file);)
        bytes += MAX(file.stamp.size, OPENING_BYTES);
    return bytes <= SMALL_SOURCE_BYTES;
}

void memo_keep(struct store *store, const struct digest *name, const struct buf *origin,
               const void *value, size_t size)
{
    struct error ignored;
    struct volume_writer *writer =
        (is_small(origin) ? volume_begin_resident : volume_begin)(store, name);
    volume_set_origin(writer, origin);
    volume_put(writer, 0, value, size);
    volume_commit(writer, &ignored);
}

bool memo_recall(struct store *store, const struct digest *name, void *value, size_t size)
{
    struct volume *volume = volume_open(store, name);
    bool is_found = volume_copy(volume, 0, value, size);
    volume_close(volume);
    return is_found;
}

/* A pack is its records, and then where each of PACK_RECORDS ends. */
static void flush_pack(struct packer *packer)
{
    for (; packer->count < PACK_RECORDS; packer->count++)
        packer->ends[packer->count] = (uint32_t)packer->bytes.len;
    buf_add(&packer->bytes, packer->ends, sizeof packer->ends);
    if (!packer->bytes.failed)
        volume_put(packer->writer, packer->key, packer->bytes.data, packer->bytes.len);
    packer->key++;
    packer->bytes.len = packer->count = 0;
}

void packer_add(struct packer *packer, struct text record)
{
    if (record.len)
        buf_add(&packer->bytes, record.data, record.len);
    packer->ends[packer->count++] = (uint32_t)packer->bytes.len;
    if (packer->count == PACK_RECORDS)
        flush_pack(packer);
}

void packer_end(struct packer *packer)
{
    if (packer->count)
        flush_pack(packer);
    buf_free(&packer->bytes);
}

bool packs_get(struct volume *volume, uint64_t first_key, uint64_t block, struct text *record)
{
    uint32_t ends[PACK_RECORDS];
    struct text value;
    if (!volume || !volume_get(volume, first_key + block / PACK_RECORDS, &value) ||
        value.len < sizeof ends)
        return false;
    memcpy(ends, value.data + value.len - sizeof ends, sizeof ends);
    uint32_t number = block % PACK_RECORDS, start = number ? ends[number - 1] : 0;
    if (start >= ends[number] || ends[number] > value.len - sizeof ends)
        return false;
    *record = (struct text){value.data + start, ends[number] - start};
    return true;
}
