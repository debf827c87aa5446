/* `cridfs umount`: ends a mount, live or dead. Its daemon then exits by itself. */
#include "cli/cli.h"
#include "fs/mounts.h"

int command_umount(const struct invocation *invocation, struct error *err)
{
    struct mount_point point;
    int code = mount_point_require(invocation->args[0], &point, err);
    return code ? code : mount_point_unmount(&point, false, err);
}
