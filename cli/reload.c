/* `cridfs reload`: has a mount's daemon load its policy again, and reports its verdict. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "fs/mounts.h"

static int ask_daemon(const char *mount, struct error *verdict, struct error *err)
{
    char path[PATH_MAX + sizeof STATUS_FOLDER];
    snprintf(path, sizeof path, "%s/" STATUS_FOLDER, mount);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOTCONN)
        return fail(err, ENOTCONN, "the daemon of %s has died; mount it again", mount);
    if (fd < 0 && errno == EACCES)
        return fail(err, EACCES, "%s is private to the user who mounted it", mount);
    if (fd < 0)
        return fail_system(err, "cannot open %s", path);
    int code = ioctl(fd, CONTROL_RELOAD, verdict) ? fail_system(err, "cannot reload %s", mount) : 0;
    close(fd);
    return code;
}

int command_reload(const struct invocation *invocation, struct error *err)
{
    struct mount_point point;
    struct error verdict = {0};
    if (mount_point_require(invocation->args[0], &point, err) ||
        ask_daemon(point.path, &verdict, err))
        return err->code;
    if (verdict.code)
        return fail(err, verdict.code, "%.*s (the old policy stays in force)",
                    (int)sizeof verdict.message - 1, verdict.message);
    return 0;
}
