/* The index folder: how its files are named, made, listed and removed. index/room.c decides which
 * must go.
 *
 * The folder itself is the only list of volumes, so processes that share it need not talk. Files
 * with other names are never touched. */
#include "index/store_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/util.h"
#include "index/lease.h"
#include "index/store_listing.h"

#define PREFIX "cridfs-"
#define VOLUME ".volume"
#define COLUMNS ".columns"
#define PARTIAL ".partial"

enum { CREATE_TRIES = 4 };
#define WARNING_PERIOD (3600 * SECOND)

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

void store_set_volume_bytes(struct store *store, uint64_t bytes)
{
    /* The files exist, so this may pass the limit. The difference wraps if it is negative. */
    store->budget.used += bytes - store->volume_bytes;
    store->volume_bytes = bytes;
}

static void forget_volume(struct store *store, uint64_t size)
{
    store_set_volume_bytes(store, store->volume_bytes - MIN(size, store->volume_bytes));
}

static uint64_t size_on_disk(const struct stat *status)
{
    return (uint64_t)status->st_blocks * 512;
}

/* A file of columns is sparse. Some disks count another file's blocks only once they are written.
 */
static uint64_t size_of(const struct store *store, const char *name, const struct stat *status)
{
    uint64_t least =
        is_named(name, COLUMNS) ? 0 : store_blocks_for(store, (uint64_t)status->st_size);
    return MAX(size_on_disk(status), least);
}

/* The lock is held. */
static void count_names(struct store *store)
{
    struct stat status;
    if (fstat(store->folder, &status) != 0)
        return;
    store->budget.used += size_on_disk(&status) - store->folder_bytes;
    store->folder_bytes = size_on_disk(&status);
}

/* The name of a volume's columns, or the other way round. */
static struct file_name sibling_of(const char *name, const char *ending)
{
    struct file_name sibling;
    snprintf(sibling.string, sizeof sibling.string, "%.*s%s", (int)strcspn(name, "."), name,
             ending);
    return sibling;
}

bool store_unlink_file(struct store *store, const char *name, const struct stat *status)
{
    struct stat found;
    if (!find_file(store, name, &found) || (status && found.st_ino != status->st_ino))
        return true;
    int fd = is_named(name, COLUMNS)
                 ? openat(store->folder, name, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                 : -1;
    const bool is_removed = unlinkat(store->folder, name, 0) == 0;
    if (is_removed)
        forget_volume(store, size_of(store, name, &found));
    if (fd >= 0) {
        (void)!ftruncate(fd, 0);
        close(fd);
    }
    if (is_named(name, VOLUME))
        store_unlink_file(store, sibling_of(name, COLUMNS).string, NULL);
    return is_removed;
}

bool store_count_folder(struct store *store, struct buf *list)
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
            store_unlink_file(store, entry->d_name, NULL);
        if (!(is_columns || is_named(entry->d_name, VOLUME)) ||
            !find_file(store, entry->d_name, &status))
            continue;
        struct listed_volume volume = {nanoseconds_of(status.st_atim),
                                       size_of(store, entry->d_name, &status), status.st_ino,
                                       .is_columns = is_columns};
        memcpy(volume.name.string, entry->d_name, strlen(entry->d_name));
        buf_add(list, &volume, sizeof volume);
        total += volume.size;
    }
    closedir(folder);
    store_set_volume_bytes(store, total);
    count_names(store);
    store->taken_since_count = 0;
    return true;
}

bool store_remove_file(struct store *store, const char *name, const struct stat *status)
{
    pthread_mutex_lock(&store->lock);
    const bool is_gone = store_unlink_file(store, name, status);
    pthread_mutex_unlock(&store->lock);
    return is_gone;
}

void store_set_host(struct store *store, struct store_host host)
{
    store->host = host;
    store->residents.limit = host.memory;
}

void store_warn(struct store *store, const char *topic, const char *message)
{
    uint64_t hash = XXH3_64bits(topic, strlen(topic));
    pthread_mutex_lock(&store->lock);
    if (!store->warnings || clock_now() - store->first_warning_at > WARNING_PERIOD) {
        store->warnings = 0;
        store->first_warning_at = clock_now();
    }
    bool is_told = store->warnings < WARNINGS_AN_HOUR;
    for (unsigned i = 0; is_told && i < store->warnings; i++)
        is_told = store->warned[i] != hash;
    if (is_told)
        store->warned[store->warnings++] = hash;
    bool is_last = store->warnings == WARNINGS_AN_HOUR;
    pthread_mutex_unlock(&store->lock);
    if (!is_told || !store->host.log)
        return;
    store->host.log(store->host.context, topic, message);
    if (is_last)
        store->host.log(store->host.context, store->path,
                        "further warnings about the index are left out for up to an hour");
}

/* A network file system names the size of its transfers, which may be a megabyte. */
static uint64_t block_size_of(int folder)
{
    enum { USUAL = 4 << 10, LARGEST = 64 << 10 };
    struct statvfs disk;
    bool is_told = fstatvfs(folder, &disk) == 0 && disk.f_frsize && disk.f_frsize <= LARGEST;
    return is_told ? disk.f_frsize : USUAL;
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
    residents_init(&made->residents);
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
    made->block_size = block_size_of(made->folder);
    store_make_room(made, 0);
    *store = made;
    return 0;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    leases_close(store->leases);
    residents_free(&store->residents);
    if (store->folder >= 0)
        close(store->folder);
    pthread_mutex_destroy(&store->lock);
    free(store->path);
    free(store);
}

/* Anyone may delete a cache. */
static int remake_folder(struct store *store, struct error *err)
{
    int folder = -1;
    if (open_folder(store->path, &folder, err))
        return err->code;
    int code = dup3(folder, store->folder, O_CLOEXEC) < 0 ? store_write_failure(errno, err) : 0;
    close(folder);
    store_make_room(store, 0);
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
            pthread_mutex_lock(&store->lock);
            count_names(store);
            pthread_mutex_unlock(&store->lock);
            return 0;
        }
        int cause = errno;
        if (made >= 0) {
            close(made);
            unlinkat(store->folder, name->string, 0);
        } else if (cause != ENOENT) {
            if (!store_relieve_disk(store, cause, 0))
                return store_write_failure(cause, err);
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
        forget_volume(store, replaces ? size_of(store, final.string, &old) : 0);
        store->volume_bytes += size;
        count_names(store);
    } else {
        code = store_write_failure(errno, err);
    }
    pthread_mutex_unlock(&store->lock);
    return code;
}

static void times_of_use(struct timespec times[2])
{
    clock_gettime(CLOCK_REALTIME, &times[0]);
    times[1] = (struct timespec){.tv_nsec = UTIME_OMIT};
}

void mark_used(int fd)
{
    struct timespec times[2];
    times_of_use(times);
    futimens(fd, times);
}

bool volume_touch(struct store *store, const struct digest *name)
{
    struct timespec times[2];
    times_of_use(times);
    return utimensat(store->folder, name_of(name, VOLUME).string, times, AT_SYMLINK_NOFOLLOW) ==
               0 ||
           errno != ENOENT;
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
    store_remove_file(store, name_of(name, COLUMNS).string, NULL);
}

void store_remove_volume(struct store *store, const struct digest *name, const struct stat *status)
{
    store_remove_file(store, name_of(name, VOLUME).string, status);
}

void volume_remove(struct store *store, const struct digest *name)
{
    residents_remove(&store->residents, name);
    store_remove_volume(store, name, NULL);
}

struct stamp store_stamp(struct store *store)
{
    struct stat status;
    if (stamp_stat(store->folder, &status) != 0)
        return (struct stamp){0};
    struct stamp stamp = stamp_of(&status);
    stamp.size = store->residents.arrivals; /* the folder's times tell only of files */
    return stamp;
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
    bool is_whole = store_count_folder(store, &list) && !list.failed;
    pthread_mutex_unlock(&store->lock);
    const struct listed_volume *volumes = (const void *)list.data;
    for (size_t i = 0; i < list.len / sizeof *volumes; i++) {
        if (volumes[i].is_columns)
            continue;
        struct stat status = {0};
        int code = read_origin(store, volumes[i].name.string, &status, &origin);
        if (code == EBADMSG || (!code && !is_kept(context, (struct text){origin.data, origin.len})))
            store_remove_file(store, volumes[i].name.string, &status);
        else if (code)
            is_whole = false;
    }
    buf_free(&list);
    buf_free(&origin);
    return residents_keep_only(&store->residents, is_kept, context) && is_whole;
}
