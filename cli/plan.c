/* cridfs plan: whether periodic analytics meet their deadlines. */
#include "cli/plan.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/buf.h"
#include "cli/workspace.h"
#include "deadlines/placement.h"
#include "deadlines/response.h"

enum { MAX_FILE_BYTES = 4 << 20 };

static int read_workload(const char *path, struct arena *arena, struct workload *workload,
                         struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_system(err, "cannot open %s", path);
    struct buf source = {0};
    char piece[4096];
    ssize_t len = 0;
    for (size_t total = 0; total <= MAX_FILE_BYTES && (len = read(fd, piece, sizeof piece)) > 0;
         total += (size_t)len)
        buf_add(&source, piece, (size_t)len);
    int rc = len < 0 ? fail_system(err, "cannot read %s", path) : 0;
    close(fd);
    if (len > 0)
        rc = fail(err, EFBIG, "%s is over 4 MiB, too large for a plan", path);
    const char *text = buf_string(&source);
    if (!rc && !(rc = buf_check(&source, err)))
        rc = workload_parse(arena, path, (struct text){text, source.len}, workload, err);
    buf_free(&source);
    return rc;
}

static int plan(const struct invocation *call, struct arena *arena, struct error *err)
{
    struct workload workload;
    int rc = read_workload(call->args[0], arena, &workload, err);
    if (rc)
        return rc;
    for (size_t i = 0; i < workload.stage_count; i++) {
        struct step *stage = workload.stages[i];
        if (stage->view && plan_measure(call, stage, arena, err))
            return fail_within(err, "%s:%u", call->args[0], stage->line);
    }
    if ((rc = placement_choose(&workload, arena, err)))
        return rc;
    if (call->json)
        rc = plan_print_json(&workload, err);
    else
        plan_print_tables(&workload);
    size_t misses = workload_misses(&workload);
    if (!rc && misses)
        return fail(err, ETIME, "not feasible: %zu of %zu deadline%s may be missed", misses,
                    workload.analytic_count, plural(workload.analytic_count));
    return rc;
}

int command_plan(const struct invocation *call, struct error *err)
{
    struct arena arena = {0};
    int rc = plan(call, &arena, err);
    arena_free(&arena);
    return rc;
}
