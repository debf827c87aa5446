/* Opens paths beneath DATA, and works out where links lead. */
#include "policy/root.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/glob.h"

const char *path_within(const char *folder, const char *path)
{
    size_t len = strlen(folder);
    while (len && folder[len - 1] == '/')
        len--;
    if (strncmp(folder, path, len) != 0 || (path[len] && path[len] != '/'))
        return NULL;
    return path + len + strspn(path + len, "/");
}

const char *path_beside(struct arena *arena, const char *file, const char *path)
{
    const char *slash = strrchr(file, '/');
    int folder = slash && *path != '/' ? (int)(slash + 1 - file) : 0;
    return arena_printf(arena, "%.*s%s", folder, file, path);
}

char *path_absolute(struct arena *arena, const char *path)
{
    char here[PATH_MAX];
    if (*path == '/')
        return arena_string(arena, path);
    return getcwd(here, sizeof here) ? arena_printf(arena, "%s/%s", here, path) : NULL;
}

char *path_resolved(struct arena *arena, const char *path)
{
    char real[PATH_MAX];
    const char *whole = path_absolute(arena, path);
    char *head = whole ? arena_string(arena, whole) : NULL;
    if (!head)
        return NULL;
    while (!realpath(*head ? head : "/", real)) {
        char *slash = strrchr(head, '/');
        if (!slash || errno == ENOMEM)
            return NULL;
        *slash = '\0';
    }
    return arena_printf(arena, "%s%s", real, whole + strlen(head));
}

int root_open(struct root *root, const char *path, struct arena *arena, struct error *err)
{
    root->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root->fd < 0 || !(root->path = path_resolved(arena, path)) ||
        !(root->alias = path_absolute(arena, path)))
        return fail_system(err, "cannot open the data folder %s", path);
    return 0;
}

/* If the list of mounts cannot be read, it may be one. */
static bool may_be_cridfs(unsigned major, unsigned minor)
{
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    if (!mounts)
        return true;
    char device[32], *line = NULL;
    size_t size = 0, device_len = (size_t)snprintf(device, sizeof device, " %u:%u ", major, minor);
    bool is_found = false;
    while (!is_found && getline(&line, &size, mounts) > 0) {
        const char *field = strchr(line, ' ');
        field = field ? strchr(field + 1, ' ') : NULL;
        if (field && strncmp(field, device, device_len) == 0)
            is_found = strstr(field, " - fuse.cridfs ") || strstr(field, " - fuse cridfs ");
    }
    is_found |= !feof(mounts);
    free(line);
    fclose(mounts);
    return is_found;
}

/* Asks for nothing but the device, so FUSE sends no request. FUSE devices have major 0. */
static bool enters_cridfs(int folder, int fd)
{
    struct statx outer, inner;
    int flags = AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
    if (statx(folder, "", flags, 0, &outer) != 0 || statx(fd, "", flags, 0, &inner) != 0)
        return true;
    if (inner.stx_dev_major || (!outer.stx_dev_major && inner.stx_dev_minor == outer.stx_dev_minor))
        return false;
    return may_be_cridfs(inner.stx_dev_major, inner.stx_dev_minor);
}

static int open_name(int folder, struct text name, int flags)
{
    char string[NAME_MAX + 1];
    if (name.len > NAME_MAX || text_equal(name, text_of(".."))) {
        errno = ENOENT;
        return -1;
    }
    snprintf(string, sizeof string, "%.*s", (int)name.len, name.data);
    int fd = openat(folder, string, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -1;
    if (enters_cridfs(folder, fd)) {
        close(fd);
        errno = ENOENT;
        return -1;
    }
    if (flags == O_PATH)
        return fd;
    close(fd);
    return openat(folder, string, flags | O_NOFOLLOW | O_CLOEXEC);
}

int root_open_stepwise(const struct root *root, const char *path, int flags)
{
    int fd = root->fd;
    path = *path ? path : ".";
    while (*path && fd >= 0) {
        struct text name = path_next(&path);
        int next = open_name(fd, name, *path ? O_PATH : flags), cause = errno;
        if (fd != root->fd)
            close(fd);
        fd = next;
        errno = cause;
    }
    return fd;
}

int root_open_at(const struct root *root, const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)flags | O_NOFOLLOW | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    int fd = (int)syscall(SYS_openat2, root->fd, *path ? path : ".", &how, sizeof how);
    /* Some container runtimes answer EPERM to calls that they do not know. */
    if (fd < 0 && (errno == EXDEV || errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        return root_open_stepwise(root, path, flags);
    return fd;
}

bool root_has(const struct root *root, const char *path, int flags)
{
    int fd = root_open_at(root, path, O_PATH | flags);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

const char *root_relative(const struct root *root, const char *absolute)
{
    const char *relative = path_within(root->path, absolute);
    return relative ? relative : path_within(root->alias, absolute);
}

/* Whether `..` after this path just drops its last name, as it does not after a link. */
static bool is_real_folder(const struct root *root, const char *absolute)
{
    if (path_within(absolute, root->path))
        return true;
    const char *relative = root_relative(root, absolute);
    errno = ENOENT;
    return relative && *relative && root_has(root, relative, O_DIRECTORY);
}

const char *root_follow(const struct root *root, const char *link, const char *target,
                        struct arena *arena)
{
    const char *slash = strrchr(link, '/');
    const char *rest = *target == '/' ? target
                                      : arena_printf(arena, "%s/%.*s/%s", root->path,
                                                     slash ? (int)(slash - link) : 0, link, target);
    char *path = rest ? arena_zeroed(arena, strlen(rest) + 1) : NULL, *end = path;
    if (!path)
        return NULL;
    while (*rest) {
        struct text name = path_next(&rest);
        if (text_equal(name, text_of(".."))) {
            if (!is_real_folder(root, path))
                return NULL;
            end = *path ? strrchr(path, '/') : path;
        } else if (name.len && !text_equal(name, text_of("."))) {
            *end++ = '/';
            end = mempcpy(end, name.data, name.len);
        }
        *end = '\0';
    }
    errno = ENOENT;
    return text_ends_with(text_of(target), "/") ? NULL : root_relative(root, path);
}
