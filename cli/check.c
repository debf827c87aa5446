/* cridfs check: reports on the policy and every table. A fault in the policy itself stops the
 * engine from opening, and is reported from there. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/workspace.h"
#include "gate/owner.h"
#include "policy/audit_file.h"
#include "policy/personal.h"
#include "policy/policy.h"
#include "policy/root.h"

/* Gives the number of faults. */
static uint64_t check_audit_log(const char *path, struct buf *lines)
{
    struct error err;
    if (!path || audit_file_check(path, &err) == 0)
        return 0;
    buf_printf(lines, "%s: the audit log cannot be written: %s\n", path, err.message);
    return 1;
}

static const char *fault_of_program(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return strerror(errno);
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? NULL : "not an executable file";
}

static uint64_t check_filters(const struct policy *policy, struct buf *lines)
{
    uint64_t faults = 0;
    for (size_t i = 0; i < policy->filters.count; i++) {
        const struct filter *filter = &policy->filters.items[i];
        const char *fault = fault_of_program(filter->run[0]);
        if (fault)
            buf_printf(lines, "%s:%u: filter %s cannot run %s: %s\n", policy->path, filter->line,
                       filter->name, filter->run[0], fault);
        faults += fault != NULL;
    }
    return faults;
}

/* A folder that is not there yet is made with the first program. */
static uint64_t check_deploy(const struct deploy *deploy, struct arena *arena, struct buf *lines)
{
    const char *folder = deploy->folder;
    if (folder && access(folder, F_OK) != 0 && errno == ENOENT)
        folder = path_beside(arena, folder, ".");
    if (!folder || access(folder, W_OK | X_OK) == 0)
        return 0;
    buf_printf(lines, "%s: programs cannot be deployed there: %s\n", deploy->folder,
               strerror(errno));
    return 1;
}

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

/* Computes each named view for one who sees every cell. */
static uint64_t check_views(struct engine *engine, struct job *job, struct buf *report)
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

static int check_tables(struct cli_workspace *workspace, struct error *err)
{
    struct table_entry *tables;
    size_t count;
    int rc = catalog_walk(workspace->reader, NULL, "", &workspace->arena, &tables, &count, err);
    if (rc)
        return rc;
    struct buf lines = {0};
    site_warnings(workspace->engine->site, &lines);
    print_remarks("warning", buf_string(&lines));
    uint64_t faults = 0;
    for (size_t i = 0; i < count && !lines.failed; i++) {
        lines.len = 0;
        faults += inspect_check(workspace->engine, workspace->reader, &tables[i], &workspace->job,
                                &lines);
        personal_advise(workspace->reader, &tables[i], &lines);
        fputs(buf_string(&lines), stdout);
        fflush(stdout);
    }
    lines.len = 0;
    faults += check_audit_log(workspace->reader->policy->audit, &lines);
    faults += check_filters(workspace->reader->policy, &lines);
    faults += check_deploy(&workspace->reader->policy->deploy, &workspace->arena, &lines);
    faults += inspect_consents(workspace->reader, &workspace->job, &lines);
    faults += grants_check(&workspace->reader->policy->grants, &workspace->job, &lines);
    faults += check_views(workspace->engine, &workspace->job, &lines);
    fputs(buf_string(&lines), stdout);
    rc = buf_check(&lines, err);
    buf_free(&lines);
    if (!rc && faults)
        rc = fail(err, EIO, "%" PRIu64 " fault%s found", faults, plural(faults));
    if (!rc)
        printf("%zu table%s checked, no faults\n", count, plural(count));
    return rc;
}

int command_check(const struct invocation *call, struct error *err)
{
    return workspace_run(call, check_tables, err);
}
