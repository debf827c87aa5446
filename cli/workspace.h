/* What the commands that work on DATA without a mount have in common. */
#pragma once

#include "cli/cli.h"
#include "engine/access.h"
#include "policy/catalog.h"

struct cli_workspace {
    const struct invocation *call;
    struct engine *engine;
    struct reader *reader; /* the user of `--as`, else the caller */
    struct job job;
    struct arena arena;
    int64_t began; /* of workspace_read() */
};

/* Opens the engine, calls `work` while holding a core, and closes it all again. */
int workspace_run(const struct invocation *call,
                  int (*work)(struct cli_workspace *workspace, struct error *err),
                  struct error *err);

/* Finds a view, and logs a failure. `use` logs the access if it reads. */
typedef int view_user(struct cli_workspace *workspace, struct view *view,
                      const struct access *access, struct error *err);
int workspace_read(struct cli_workspace *workspace, const char *folder, const char *name,
                   view_user *use, struct error *err);

/* Resolves a named view. One that leaves the purpose to its readers gets the first that will do,
 * which is then in the request's path. */
struct request;
int workspace_resolve(const struct reader *reader, struct arena *arena, const char *path,
                      struct request *request, struct error *err);

/* Prints each line to standard error, as `cridfs: KIND: line`. */
void print_remarks(const char *kind, const char *lines);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
