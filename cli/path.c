/* cridfs path: the `@` name of a view. */
#include <stdio.h>

#include "cli/cli.h"
#include "query/query.h"

int command_path(const struct invocation *call, struct error *err)
{
    struct buf name = {0};
    int rc = query_encode(call->args[0], call->args + 1, call->arg_count - 1, &name, err);
    if (!rc)
        puts(buf_string(&name));
    buf_free(&name);
    return rc;
}
