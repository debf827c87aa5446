#include "policy/deposit.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "policy/site_state.h"

#define INTERIM_PREFIX ".cridfs-upload-"
enum { STALE_SECONDS = 24 * 3600, INTERIM_BYTES = 64 };

struct deposit {
    const struct root *root;
    int folder_fd, fd;
    char interim[INTERIM_BYTES]; /* its dot name, where the disk has no nameless files; else "" */
    char folder[];
};

static int disk_fault(struct error *err)
{
    int code = fail_system(err, "cannot store the upload");
    bool is_plain = code == ENOSPC || code == EDQUOT || code == EEXIST || code == ENOMEM;
    return error_code(err->code = is_plain ? code : EIO);
}

/* By age, since another machine may share the disk. If one is still in use, its upload fails. */
void deposit_sweep(int folder_fd)
{
    int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        if (fd >= 0)
            close(fd);
        return;
    }
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strncmp(entry->d_name, INTERIM_PREFIX, strlen(INTERIM_PREFIX)) == 0 &&
            fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime < time(NULL) - STALE_SECONDS)
            unlinkat(fd, entry->d_name, 0);
    closedir(folder);
}

static void choose_interim(char name[INTERIM_BYTES])
{
    struct digest random;
    randombytes_buf(&random, sizeof random);
    snprintf(name, INTERIM_BYTES, INTERIM_PREFIX "%s", digest_hex(&random).string);
}

static int create(struct deposit *deposit)
{
    int fd = openat(deposit->folder_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR && errno != EINVAL))
        return fd;
    deposit_sweep(deposit->folder_fd);
    choose_interim(deposit->interim);
    return openat(deposit->folder_fd, deposit->interim, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC,
                  0600);
}

static int begin(const struct root *root, const char *folder, int folder_fd, struct deposit **made,
                 struct error *err)
{
    size_t size = strlen(folder) + 1;
    struct deposit *deposit = calloc(1, sizeof *deposit + size);
    if (!deposit) {
        close(folder_fd);
        return fail_memory(err);
    }
    memcpy(deposit->folder, folder, size);
    deposit->root = root;
    deposit->folder_fd = folder_fd;
    int rc = (deposit->fd = create(deposit)) < 0 ? disk_fault(err) : 0;
    if (rc)
        deposit_close(deposit);
    else
        *made = deposit;
    return rc;
}

int deposit_open(const struct site *site, const char *folder, struct deposit **made,
                 struct error *err)
{
    const int folder_fd = root_open_at(&site->root, folder, O_RDONLY | O_DIRECTORY);
    return folder_fd < 0 ? disk_fault(err) : begin(&site->root, folder, folder_fd, made, err);
}

int deposit_open_in(int folder_fd, struct deposit **made, struct error *err)
{
    return begin(NULL, "", folder_fd, made, err);
}

void deposit_close(struct deposit *deposit)
{
    if (!deposit)
        return;
    if (deposit->fd >= 0)
        close(deposit->fd);
    if (deposit->fd >= 0 && *deposit->interim)
        unlinkat(deposit->folder_fd, deposit->interim, 0);
    close(deposit->folder_fd);
    free(deposit);
}

int deposit_fd(const struct deposit *deposit)
{
    return deposit->fd;
}

int deposit_append(struct deposit *deposit, const void *bytes, size_t len, struct error *err)
{
    return append_fully(deposit->fd, bytes, len) ? 0 : disk_fault(err);
}

int deposit_sync(struct deposit *deposit, struct error *err)
{
    return fsync(deposit->fd) == 0 ? 0 : disk_fault(err);
}

/* Some disks have no links, and others no rename that refuses to replace. */
static bool give_name(const struct deposit *deposit, int folder, const char *name)
{
    if (*deposit->interim)
        return linkat(deposit->folder_fd, deposit->interim, folder, name, 0) == 0 ||
               (errno != EEXIST && renameat2(deposit->folder_fd, deposit->interim, folder, name,
                                             RENAME_NOREPLACE) == 0);
    return linkat(AT_FDCWD, fd_path(deposit->fd).string, folder, name, AT_SYMLINK_FOLLOW) == 0 ||
           (errno == ENOENT && linkat(deposit->fd, "", folder, name, AT_EMPTY_PATH) == 0);
}

int deposit_link(struct deposit *deposit, const char *name, struct error *err)
{
    /* Again by its path: the folder may have been moved to where other settings hold. */
    int folder = root_open_at(deposit->root, deposit->folder, O_RDONLY | O_DIRECTORY);
    if (folder < 0)
        return disk_fault(err);
    int rc = give_name(deposit, folder, name) ? 0 : disk_fault(err);
    if (!rc && fsync(folder) != 0 && errno != EINVAL) {
        rc = disk_fault(err);
        unlinkat(folder, name, 0);
    }
    close(folder);
    return rc;
}

int deposit_replace(struct deposit *deposit, const char *name, struct error *err)
{
    const int folder = deposit->folder_fd;
    char interim[INTERIM_BYTES];
    choose_interim(interim);
    deposit_sweep(folder);
    if (give_name(deposit, folder, interim) && renameat(folder, interim, folder, name) == 0)
        return fsync(folder) == 0 || errno == EINVAL ? 0 : disk_fault(err);
    const int rc = disk_fault(err);
    unlinkat(folder, interim, 0);
    return rc;
}
