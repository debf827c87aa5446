#include "engine/inspect.h"

#include "engine/view.h"
#include "policy/policy.h"

static int try_view(struct engine *engine, struct reader *reader, const char *path, struct job *job,
                    struct error *err)
{
    struct view *view;
    struct result *result;
    int rc = view_find(engine, reader, "", path, &view, err);
    if (rc)
        return rc == ENOENT ? fail(err, ENOENT, "it reads a table that is not served") : rc;
    if (!view_is_stream(view) && !(rc = view_compute(view, job, &result, err)))
        result_release(result);
    view_release(view);
    return rc;
}

uint64_t inspect_views(struct engine *engine, struct job *job, struct buf *report)
{
    struct reader *reader;
    struct error err;
    if (site_overseer(engine->site, &reader, &err)) {
        buf_printf(report, "%s\n", err.message);
        return 1;
    }
    const struct policy *policy = reader->policy;
    uint64_t faults = 0;
    for (size_t i = 0; i < policy->views.count; i++) {
        const struct named_view *view = &policy->views.items[i];
        /* EACCES: it leaves the purpose to its readers. */
        if (try_view(engine, reader, view->path, job, &err) &&
            (err.code != EACCES || view->is_released)) {
            buf_printf(report, "%s:%u: view '%s': %s\n", policy->path, view->line, view->path,
                       err.message);
            faults++;
        }
    }
    reader_release(reader);
    return faults;
}
