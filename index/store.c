/* The index folder: the names of its files, and the room that they take.
 *
 * The folder itself is the only list of volumes, and their access times tell which were used last,
 * so processes that share it need not talk. It is counted at the start, when room runs out, and
 * whenever a share of the limit has been taken since. Files with other names are never touched. */
#include "index/store_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/util.h"
#include "index/lease.h"

#define PREFIX "cridfs-"
#define VOLUME ".volume"
#define COLUMNS ".columns"
#define PARTIAL ".partial"

/* Counting is slow, so it is done once for each such share of the limit. */
enum { SHARES = 16, CREATE_TRIES = 4 };

struct listed_volume {
    int64_t used_at;
    uint64_t size;
    struct file_name name;
    bool is_columns;
};

static struct file_name name_of(const struct digest *digest, const char *ending)
{
    struct file_name name;
    snprintf(name.string, sizeof name.string, PREFIX "%s%s", digest_hex(digest).string, ending);
    return name;
}

static bool is_named(const char *name, const char *ending)
{
    size_t prefix = strlen(PREFIX), digits = sizeof(struct digest_hex) - 1;
    return strncmp(name, PREFIX, prefix) == 0 &&
           strspn(name + prefix, "0123456789abcdef") == digits &&
           strcmp(name + prefix + digits, ending) == 0;
}

static bool is_our_file(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_uid == geteuid();
}

static bool find_file(const struct store *store, const char *name, struct stat *status)
{
    return fstatat(store->folder, name, status, AT_SYMLINK_NOFOLLOW) == 0 && is_our_file(status);
}

/* Only mark_used() moves an access time. */
static int open_to_read(const struct store *store, const char *name)
{
    return openat(store->folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOATIME);
}

static int make_folders(const char *path, struct error *err)
{
    char *part = strdup(path);
    if (!part)
        return fail_memory(err);
    int code = 0;
    for (size_t end = 1, len = strlen(path); end <= len && !code; end++) {
        if (end < len && path[end] != '/')
            continue;
        part[end] = '\0';
        if (access(part, F_OK) != 0 && mkdir(part, 0700) != 0 && errno != EEXIST)
            code = fail_system(err, "cannot make the index folder %s", path);
        part[end] = path[end];
    }
    free(part);
    return code;
}

static int make_private(int folder, const char *path, struct error *err)
{
    struct stat status;
    if (fstat(folder, &status) != 0)
        return fail_system(err, "cannot examine the index folder %s", path);
    if (status.st_uid != geteuid())
        return fail(err, EACCES, "the index folder %s belongs to another user; see --index", path);
    /* Closing a folder such as /tmp would break the machine. The files are private anyway. */
    if (status.st_mode & S_ISVTX)
        return 0;
    if ((status.st_mode & ACCESSPERMS) != 0700 && fchmod(folder, 0700) != 0)
        return fail_system(err, "cannot make the index folder %s private", path);
    return 0;
}

static int open_folder(const char *path, int *folder, struct error *err)
{
    if (make_folders(path, err))
        return err->code;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_system(err, "cannot open the index folder %s", path);
    if (make_private(fd, path, err)) {
        close(fd);
        return err->code;
    }
    *folder = fd;
    return 0;
}

/* A writer holds a lock on its file, and the kernel drops that when the writer dies. */
static void sweep_partial(const struct store *store, const char *name)
{
    int fd = open_to_read(store, name);
    if (fd < 0)
        return;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        unlinkat(store->folder, name, 0);
    close(fd);
}

static void set_volume_bytes(struct store *store, uint64_t bytes)
{
    /* The files exist, so this may pass the limit. The difference wraps if it is negative. */
    store->budget.used += bytes - store->volume_bytes;
    store->volume_bytes = bytes;
}

static void forget_volume(struct store *store, uint64_t size)
{
    set_volume_bytes(store, store->volume_bytes - MIN(size, store->volume_bytes));
}

/* A file of columns is sparse. */
static uint64_t size_of(const char *name, const struct stat *status)
{
    return is_named(name, COLUMNS) ? (uint64_t)status->st_blocks * 512 : (uint64_t)status->st_size;
}

/* The name of a volume's columns, or the other way round. */
static struct file_name sibling_of(const char *name, const char *ending)
{
    struct file_name sibling;
    snprintf(sibling.string, sizeof sibling.string, "%.*s%s", (int)strcspn(name, "."), name,
             ending);
    return sibling;
}

/* Unless another file than `status` has taken the name; NULL is any file. Columns are emptied too,
 * since tables keep them open. The lock is held. */
static void unlink_file(struct store *store, const char *name, const struct stat *status)
{
    struct stat found;
    if (!find_file(store, name, &found) || (status && found.st_ino != status->st_ino))
        return;
    int fd = is_named(name, COLUMNS)
                 ? openat(store->folder, name, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                 : -1;
    if (unlinkat(store->folder, name, 0) == 0)
        forget_volume(store, size_of(name, &found));
    if (fd >= 0) {
        (void)!ftruncate(fd, 0);
        close(fd);
    }
    if (is_named(name, VOLUME))
        unlink_file(store, sibling_of(name, COLUMNS).string, NULL);
}

/* Counts the volumes afresh, lists them, and sweeps on the way. False if the folder cannot be read.
 */
static bool count_folder(struct store *store, struct buf *list)
{
    int fd = openat(store->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    DIR *folder = fdopendir(fd);
    if (!folder) {
        close(fd);
        return false;
    }
    uint64_t total = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (is_named(entry->d_name, PARTIAL) && find_file(store, entry->d_name, &status))
            sweep_partial(store, entry->d_name);
        bool is_columns = is_named(entry->d_name, COLUMNS);
        if (is_columns && !find_file(store, sibling_of(entry->d_name, VOLUME).string, &status))
            unlink_file(store, entry->d_name, NULL);
        if (!(is_columns || is_named(entry->d_name, VOLUME)) ||
            !find_file(store, entry->d_name, &status))
            continue;
        struct listed_volume volume = {nanoseconds_of(status.st_atim),
                                       size_of(entry->d_name, &status), .is_columns = is_columns};
        memcpy(volume.name.string, entry->d_name, strlen(entry->d_name));
        buf_add(list, &volume, sizeof volume);
        total += volume.size;
    }
    closedir(folder);
    set_volume_bytes(store, total);
    store->taken_since_count = 0;
    return true;
}

/* Columns go first: a table is still quick without them. */
static int by_last_use(const void *left, const void *right)
{
    const struct listed_volume *a = left, *b = right;
    if (a->is_columns != b->is_columns)
        return b->is_columns - a->is_columns;
    return (a->used_at > b->used_at) - (a->used_at < b->used_at);
}

/* Gives how many there are. */
static size_t sort_by_last_use(struct buf *list)
{
    size_t count = list->len / sizeof(struct listed_volume);
    if (count)
        qsort(list->data, count, sizeof(struct listed_volume), by_last_use);
    return count;
}

static bool has_room(const struct store *store, uint64_t bytes)
{
    return bytes <= store->budget.limit && store->budget.used <= store->budget.limit - bytes;
}

static void remove_oldest(struct store *store, struct buf *list, uint64_t room)
{
    struct listed_volume *volumes = (void *)list->data;
    size_t count = sort_by_last_use(list);
    for (size_t i = 0; i < count && !has_room(store, room); i++)
        unlink_file(store, volumes[i].name.string, NULL);
}

/* Removes no volume unless that is needed, and can be enough. */
static bool make_room(struct store *store, uint64_t bytes)
{
    struct buf list = {0};
    pthread_mutex_lock(&store->lock);
    count_folder(store, &list);
    uint64_t limit = store->budget.limit, others = store->budget.used - store->volume_bytes;
    if (!has_room(store, bytes) && bytes <= limit && others <= limit - bytes)
        remove_oldest(store, &list, bytes + limit / SHARES);
    bool made = has_room(store, bytes);
    pthread_mutex_unlock(&store->lock);
    buf_free(&list);
    return made;
}

int store_open(const char *path, uint64_t max_bytes, struct store **store, struct error *err)
{
    struct store *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(err);
    made->folder = -1;
    made->opened_at = clock_now();
    made->budget.limit = max_bytes;
    pthread_mutex_init(&made->lock, NULL);
    int code = open_folder(path, &made->folder, err);
    /* A daemon leaves its working folder. */
    made->path = code ? NULL : realpath(path, NULL);
    if (!code && !made->path)
        code = fail_system(err, "cannot find the index folder %s", path);
    if (!code)
        code = leases_open(made->folder, &made->leases, err);
    if (code) {
        store_close(made);
        return code;
    }
    make_room(made, 0);
    *store = made;
    return 0;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    leases_close(store->leases);
    if (store->folder >= 0)
        close(store->folder);
    pthread_mutex_destroy(&store->lock);
    free(store->path);
    free(store);
}

struct budget *store_budget(struct store *store)
{
    return &store->budget;
}

int store_take(struct store *store, struct budget *budget, uint64_t bytes, struct error *err)
{
    if (store->taken_since_count > store->budget.limit / SHARES) {
        struct buf list = {0};
        pthread_mutex_lock(&store->lock);
        count_folder(store, &list);
        pthread_mutex_unlock(&store->lock);
        buf_free(&list);
    }
    while (!budget_take(budget, bytes)) {
        if (budget->reserve && budget->used + bytes > budget->limit - budget->reserve)
            return fail(err, E2BIG, "this needs more room on disk than your share of --index-size");
        if (!make_room(store, bytes))
            return fail(err, E2BIG, "this needs more room on disk than --index-size allows");
    }
    store->taken_since_count += bytes;
    return 0;
}

int store_write_failure(int cause, struct error *err)
{
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        return fail(err, E2BIG, "the index folder's disk ran out of room within --index-size: %s",
                    strerror(cause));
    errno = cause;
    return fail_system(err, "cannot write in the index folder");
}

/* Anyone may delete a cache. */
static int remake_folder(struct store *store, struct error *err)
{
    int folder = -1;
    if (open_folder(store->path, &folder, err))
        return err->code;
    int code = dup3(folder, store->folder, O_CLOEXEC) < 0 ? store_write_failure(errno, err) : 0;
    close(folder);
    make_room(store, 0);
    return code;
}

/* False if another process swept the file before it was locked. */
static bool claim(int fd)
{
    struct stat status;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return false;
    return fstat(fd, &status) == 0 && status.st_nlink > 0;
}

int store_create_partial(struct store *store, struct file_name *name, int *fd, struct error *err)
{
    for (int tries = 0; tries < CREATE_TRIES; tries++) {
        struct digest random;
        randombytes_buf(&random, sizeof random);
        *name = name_of(&random, PARTIAL);
        int made = openat(store->folder, name->string, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (made >= 0 && claim(made)) {
            *fd = made;
            return 0;
        }
        if (made >= 0) {
            close(made);
            unlinkat(store->folder, name->string, 0);
        } else if (errno != ENOENT) {
            return store_write_failure(errno, err);
        } else if (remake_folder(store, err)) {
            return err->code;
        }
    }
    return store_write_failure(EAGAIN, err);
}

int store_create_nameless(struct store *store, int *fd, struct error *err)
{
    *fd = openat(store->folder, ".", O_RDWR | O_TMPFILE | O_EXCL | O_CLOEXEC, 0600);
    if (*fd >= 0)
        return 0;
    struct file_name name;
    if (store_create_partial(store, &name, fd, err))
        return err->code;
    unlinkat(store->folder, name.string, 0);
    return 0;
}

int store_publish(struct store *store, const struct file_name *partial, const struct digest *name,
                  uint64_t size, struct error *err)
{
    struct file_name final = name_of(name, VOLUME);
    struct stat old;
    int code = 0;
    pthread_mutex_lock(&store->lock);
    bool replaces = find_file(store, final.string, &old);
    if (renameat(store->folder, partial->string, store->folder, final.string) == 0) {
        forget_volume(store, replaces ? (uint64_t)old.st_size : 0);
        store->volume_bytes += size;
    } else {
        code = store_write_failure(errno, err);
    }
    pthread_mutex_unlock(&store->lock);
    return code;
}

void mark_used(int fd)
{
    struct timespec times[2] = {[1].tv_nsec = UTIME_OMIT};
    clock_gettime(CLOCK_REALTIME, &times[0]);
    futimens(fd, times);
}

int store_open_volume(struct store *store, const struct digest *name, struct stat *status)
{
    int fd = open_to_read(store, name_of(name, VOLUME).string);
    if (fd >= 0 && (fstat(fd, status) != 0 || !is_our_file(status))) {
        close(fd);
        return -1;
    }
    return fd;
}

bool store_has_volume(struct store *store, const struct digest *name, ino_t inode)
{
    struct stat status;
    return find_file(store, name_of(name, VOLUME).string, &status) && status.st_ino == inode;
}

static void remove_file(struct store *store, const char *name, const struct stat *status)
{
    pthread_mutex_lock(&store->lock);
    unlink_file(store, name, status);
    pthread_mutex_unlock(&store->lock);
}

int store_open_columns(struct store *store, const struct digest *name, bool creates)
{
    struct stat status;
    int fd = openat(
        store->folder, name_of(name, COLUMNS).string,
        O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOATIME | (creates ? O_CREAT : 0), 0600);
    if (fd >= 0 && (fstat(fd, &status) != 0 || !is_our_file(&status))) {
        close(fd);
        return -1;
    }
    return fd;
}

void store_remove_columns(struct store *store, const struct digest *name)
{
    remove_file(store, name_of(name, COLUMNS).string, NULL);
}

bool store_spares(const struct store *store, uint64_t bytes)
{
    return store->budget.used + bytes <= store->budget.limit / 4 * 3;
}

void store_count_columns(struct store *store, uint64_t bytes)
{
    pthread_mutex_lock(&store->lock);
    struct buf list = {0};
    set_volume_bytes(store, store->volume_bytes + bytes);
    store->taken_since_count += bytes;
    if (store->taken_since_count > store->budget.limit / SHARES)
        count_folder(store, &list); /* other processes may be writing theirs */
    pthread_mutex_unlock(&store->lock);
    buf_free(&list);
}

void store_retire_columns(struct store *store, uint64_t room, int64_t idle_for)
{
    if (store_spares(store, room))
        return;
    struct buf list = {0};
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    pthread_mutex_lock(&store->lock);
    count_folder(store, &list);
    size_t count = sort_by_last_use(&list);
    const struct listed_volume *files = (const void *)list.data;
    for (size_t i = 0; i < count && files[i].is_columns && !store_spares(store, room) &&
                       files[i].used_at < nanoseconds_of(now) - idle_for;
         i++)
        unlink_file(store, files[i].name.string, NULL);
    pthread_mutex_unlock(&store->lock);
    buf_free(&list);
}

void store_remove_volume(struct store *store, const struct digest *name, const struct stat *status)
{
    remove_file(store, name_of(name, VOLUME).string, status);
}

void volume_remove(struct store *store, const struct digest *name)
{
    store_remove_volume(store, name, NULL);
}

struct stamp store_stamp(struct store *store)
{
    struct stat status;
    return stamp_stat(store->folder, &status) == 0 ? stamp_of(&status) : (struct stamp){0};
}

/* Gives an errno. */
static int read_origin(struct store *store, const char *name, struct stat *status,
                       struct buf *origin)
{
    int fd = open_to_read(store, name);
    if (fd < 0)
        return errno;
    int code =
        fstat(fd, status) == 0 ? volume_read_origin(fd, (uint64_t)status->st_size, origin) : EIO;
    close(fd);
    return code;
}

bool store_keep_only(struct store *store, bool (*is_kept)(void *context, struct text origin),
                     void *context)
{
    struct buf list = {0}, origin = {0};
    pthread_mutex_lock(&store->lock);
    bool is_whole = count_folder(store, &list) && !list.failed;
    pthread_mutex_unlock(&store->lock);
    const struct listed_volume *volumes = (const void *)list.data;
    for (size_t i = 0; i < list.len / sizeof *volumes; i++) {
        if (volumes[i].is_columns)
            continue;
        struct stat status = {0};
        int code = read_origin(store, volumes[i].name.string, &status, &origin);
        if (code == EBADMSG || (!code && !is_kept(context, (struct text){origin.data, origin.len})))
            remove_file(store, volumes[i].name.string, &status);
        else if (code)
            is_whole = false;
    }
    buf_free(&list);
    buf_free(&origin);
    return is_whole;
}
