/* cridfs query: one view to standard output, from DATA or through a mount. */
#include <linux/magic.h>
#include <signal.h>
#include <sys/statfs.h>

#include "cli/commands.h"
#include "cli/query/places.h"

/* Whether a path is a cridfs mount or lies in one, even one that is dead or closed to the caller.
 */
static bool find_mount(const char *path, struct mount_point *mount)
{
    struct statfs system;
    struct error ignored; /* the path is then taken for DATA, whose opening says what is wrong */
    char above[PATH_MAX];
    if ((statfs(path, &system) == 0 && system.f_type != FUSE_SUPER_MAGIC) ||
        path_resolve(path, above, &ignored))
        return false;
    for (char *slash; (slash = strrchr(above, '/')); *slash = '\0')
        if (!mount_point_find(above, mount, &ignored) && mount->is_cridfs)
            return true;
    return false;
}

int command_query_validate(const struct invocation *call, struct error *err)
{
    struct mount_point mount;
    enum option_id id = 0;
    while (id < OPTION_COUNT && !call->options[id])
        id++;
    if (id == OPTION_COUNT || !find_mount(call->args[0], &mount))
        return 0;
    return fail(err, EINVAL, "--%s is for DATA, but %s is a mount, which %s", OPTIONS[id].name,
                mount.path,
                id == OPTION_AS      ? "is read as whoever runs the command"
                : id == OPTION_AUTHS ? "takes the key auths= to narrow your own"
                                     : "keeps the settings that it was started with");
}

int command_query(const struct invocation *call, struct error *err)
{
    signal(SIGPIPE, SIG_IGN); /* so that the engine is closed in good order */
    struct mount_point mount;
    int rc = find_mount(call->args[0], &mount)
                 ? query_mount(&mount, call->args[0], call->args[1], err)
                 : query_data(call, err);
    return rc == EPIPE ? 0 : rc; /* a reader such as `head` has all that it wants */
}
