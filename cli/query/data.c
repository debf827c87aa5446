/* `cridfs query` on DATA, with an engine of its own. */
#include <sys/eventfd.h>
#include <syslog.h>
#include <unistd.h>

#include "base/util.h"
#include "cli/query/output.h"
#include "cli/query/places.h"
#include "cli/workspace.h"

enum { PIECE_BYTES = 1 << 20 };

/* For a view that is ready: ETIME if that came too late. Printing may take any time. */
static int end_deadline(struct job *job, struct error *err)
{
    int rc = job_check(job, err);
    job->expires = false;
    job->deadline = 0;
    return rc;
}

static int log_read(struct cli_workspace *workspace, struct access access,
                    struct audit_reads *reads, struct error *err)
{
    access.reads = reads;
    return access_log_now(workspace->engine, &access, &workspace->job, err);
}

/* The view is computed whole first, so a view that fails prints nothing. */
static int print_result(struct cli_workspace *workspace, struct view *view,
                        const struct access *access, struct output *output, struct error *err)
{
    char *piece = arena_alloc(&workspace->arena, PIECE_BYTES);
    if (!piece)
        return fail_memory(err);
    struct result *result;
    int rc = view_compute(view, &workspace->job, &result, err);
    if (rc)
        return rc;
    rc = end_deadline(&workspace->job, err);
    if (!rc)
        rc = log_read(workspace, *access, result_reads(result), err);
    if (!rc)
        print_remarks("note", result_notes(result));
    uint64_t size = result_size(result);
    for (uint64_t at = 0; !rc && at < size; at += PIECE_BYTES) {
        size_t len = MIN(size - at, PIECE_BYTES);
        rc = result_read(result, &workspace->job, at, len, piece, err);
        if (!rc)
            rc = output_write(output, piece, len, err);
    }
    result_release(result);
    return rc;
}

/* A bell that poll() can hear. */
struct alarm {
    struct bell bell;
    int fd;
};

static void ring(struct bell *bell)
{
    eventfd_write(CONTAINER_OF(bell, struct alarm, bell)->fd, 1);
}

static int await_rows(const struct alarm *alarm, struct output *output, struct job *job,
                      struct error *err)
{
    job_leave(job);
    int rc = output_await(output, alarm->fd, -1, err);
    job_enter(job);
    eventfd_t rings;
    eventfd_read(alarm->fd, &rings);
    return rc;
}

static int copy_stream(struct stream *stream, const struct alarm *alarm, struct output *output,
                       struct job *job, struct error *err)
{
    struct buf bytes = {0}, notes = {0};
    bool is_idle;
    int rc;
    do {
        bytes.len = notes.len = 0;
        rc = stream_read(stream, job, &bytes, err);
        stream_take_notes(stream, &notes);
        print_remarks("note", buf_string(&notes));
        is_idle = rc == EAGAIN && stream_follows(stream);
        if (is_idle)
            rc = await_rows(alarm, output, job, err);
        else if (!rc)
            rc = output_write(output, bytes.data, bytes.len, err);
    } while (!rc && (bytes.len || is_idle));
    buf_free(&bytes);
    buf_free(&notes);
    return rc;
}

static int print_stream(struct cli_workspace *workspace, struct view *view,
                        const struct access *access, struct output *output, struct error *err)
{
    struct alarm alarm = {{ring}, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (alarm.fd < 0)
        return fail_system(err, "cannot wait for new rows");
    struct stream *stream;
    int rc = stream_open(view, &workspace->job, &stream, err);
    if (!rc) {
        stream_listen(stream, &alarm.bell);
        rc = end_deadline(&workspace->job, err);
        if (!rc)
            rc = log_read(workspace, *access, stream_reads(stream), err);
        if (!rc)
            rc = copy_stream(stream, &alarm, output, &workspace->job, err);
        stream_close(stream);
    }
    close(alarm.fd);
    return rc;
}

/* As in a mount, `view` at the top is the top again, unless DATA has a folder of that name. */
static bool is_alias_of_top(const struct cli_workspace *workspace, struct text step)
{
    struct stamp stamp;
    struct error ignored;
    return text_equal(step, text_of("view")) &&
           catalog_folder(workspace->reader, NULL, "view", &stamp, &ignored) == ENOENT;
}

/* Appends the folders of `path` to `folder`, and returns the name after them. */
static const char *split_path(const struct cli_workspace *workspace, const char *path,
                              struct buf *folder)
{
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1) {
        struct text step = {path, (size_t)(slash - path)};
        if (!step.len || text_equal(step, text_of(".")) ||
            (!folder->len && is_alias_of_top(workspace, step)))
            continue;
        if (folder->len)
            buf_add_char(folder, '/');
        buf_add(folder, step.data, step.len);
    }
    return path;
}

static int print_found(struct cli_workspace *workspace, struct view *view,
                       const struct access *access, struct error *err)
{
    if (view_deadline(view)) {
        job_hurry(&workspace->job, workspace->began + view_deadline(view));
        workspace->job.expires = true;
    }
    struct output output;
    output_open(&output, access->name);
    int rc =
        (view_is_stream(view) ? print_stream : print_result)(workspace, view, access, &output, err);
    rc = output_close(&output, rc, err);
    return rc == EPIPE ? 0 : rc; /* it is no refusal, for the audit log */
}

/* What is for the owner alone may tell of hidden cells, and standard error may be a reader's. */
static void log_to_syslog(const char *topic, const char *message)
{
    syslog(LOG_USER | LOG_NOTICE, "%s: %s", topic, message);
}

static int print_view(struct cli_workspace *workspace, struct error *err)
{
    workspace->engine->log = log_to_syslog;
    workspace->engine->assumes_users = true;
    struct buf folders = {0};
    const char *name = split_path(workspace, workspace->call->args[1], &folders);
    const char *folder = buf_string(&folders);
    int rc = buf_check(&folders, err);
    if (!rc)
        rc = workspace_read(workspace, folder, name, print_found, err);
    if (rc == ENOENT && strpbrk(folder, "?@") && strchr(folder, '='))
        print_remarks("note", "a / inside a query is written %2F");
    buf_free(&folders);
    return rc;
}

int query_data(const struct invocation *call, struct error *err)
{
    return workspace_run(call, print_view, err);
}
