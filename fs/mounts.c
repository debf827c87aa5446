/* Mounts are found in /proc/self/mounts, where later ones lie on top. Root unmounts directly, and
 * others through fusermount3. */
#include "fs/mounts.h"

#include <fcntl.h>
#include <libgen.h>
#include <mntent.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HELPER_PATIENCE_MS = 10000 };

int path_resolve(const char *path, char resolved[PATH_MAX], struct error *err)
{
    char folder[PATH_MAX], name[PATH_MAX], parent[PATH_MAX];
    size_t len = strlen(path);
    while (len > 1 && path[len - 1] == '/') /* realpath() would ask the daemon about those */
        len--;
    if (len == 0 || len >= PATH_MAX)
        return fail(err, len ? ENAMETOOLONG : ENOENT, "a path is %s", len ? "too long" : "empty");
    snprintf(name, sizeof name, "%.*s", (int)len, path);
    if (realpath(name, resolved))
        return 0;
    memcpy(folder, name, len + 1);
    if (!realpath(dirname(folder), parent))
        return fail_system(err, "%s", path);
    if (snprintf(resolved, PATH_MAX, "%s/%s", parent[1] ? parent : "", basename(name)) >= PATH_MAX)
        return fail(err, ENAMETOOLONG, "a path is too long");
    return 0;
}

int mount_point_find(const char *path, struct mount_point *point, struct error *err)
{
    *point = (struct mount_point){0};
    int code = path_resolve(path, point->path, err);
    if (code)
        return code;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return fail_system(err, "cannot read /proc/self/mounts");
    char line[9 * PATH_MAX]; /* two paths, in which any byte may be `\ooo` */
    for (struct mntent entry; getmntent_r(mounts, &entry, line, sizeof line);)
        if (strcmp(entry.mnt_dir, point->path) == 0)
            point->is_cridfs = strcmp(entry.mnt_type, "fuse." MOUNT_SUBTYPE) == 0;
    code = feof(mounts) ? 0 : fail_system(err, "cannot read /proc/self/mounts");
    endmntent(mounts);
    return code;
}

int mount_point_require(const char *path, struct mount_point *point, struct error *err)
{
    int code = mount_point_find(path, point, err);
    if (!code && !point->is_cridfs)
        return fail(err, EINVAL, "%s is not a cridfs mount", path);
    return code;
}

bool mount_point_is_dead(const struct mount_point *point)
{
    struct statfs status;
    return statfs(point->path, &status) != 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

static int fail_busy(const struct mount_point *point, struct error *err)
{
    return fail(err, EBUSY, "%s is busy: a program has a view open, or its working folder there",
                point->path);
}

static int start_helper(const char *path, bool lazily, int output, pid_t *pid, struct error *err)
{
    char *words[] = {"fusermount3", lazily ? "-uz" : "-u", "--", (char *)path, NULL};
    char *environment[] = {"LC_ALL=C", NULL};
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions))
        return fail_memory(err);
    int code = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (!code)
        code = posix_spawnp(pid, words[0], &actions, NULL, words, environment);
    posix_spawn_file_actions_destroy(&actions);
    errno = code;
    return code ? fail_system(err, "cannot run fusermount3, of the package fuse3") : 0;
}

static int await_helper(const struct mount_point *point, pid_t pid, int input, struct error *err)
{
    if (poll(&(struct pollfd){.fd = input, .events = POLLIN}, 1, HELPER_PATIENCE_MS) == 0) {
        kill(pid, SIGKILL);
        return fail(err, ETIMEDOUT, "%s does not answer; end its daemon first", point->path);
    }
    int status = 0;
    if (waitpid(pid, &status, 0) == pid && status == 0)
        return 0;
    char said[400] = "";
    if (read(input, said, sizeof said - 1) < 0)
        return fail_system(err, "cannot unmount %s", point->path);
    if (strstr(said, "resource busy"))
        return fail_busy(point, err);
    said[strcspn(said, "\n")] = '\0';
    return fail(err, EPERM, "cannot unmount %s, which only its owner or root may: %s", point->path,
                said);
}

static int unmount_by_helper(const struct mount_point *point, bool lazily, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_system(err, "cannot make a pipe");
    pid_t pid = 0;
    int code = start_helper(point->path, lazily, ends[1], &pid, err);
    close(ends[1]);
    if (!code)
        code = await_helper(point, pid, ends[0], err);
    close(ends[0]);
    return code;
}

int mount_point_unmount(const struct mount_point *point, bool lazily, struct error *err)
{
    if (umount2(point->path, UMOUNT_NOFOLLOW | (lazily ? MNT_DETACH : 0)) == 0)
        return 0;
    if (errno == EPERM)
        return unmount_by_helper(point, lazily, err);
    if (errno == EBUSY)
        return fail_busy(point, err);
    return fail_system(err, "cannot unmount %s", point->path);
}
