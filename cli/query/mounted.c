/* `cridfs query` through a mount: an ordinary read by the caller, with the mount's remarks. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/query/output.h"
#include "cli/query/places.h"
#include "cli/query/remarks.h"

enum { PIECE_BYTES = 1 << 20, NOTES_EVERY_MS = 1000 };

struct mounted_read {
    const char *mount;
    char folder[PATH_MAX]; /* absolute */
    struct buf name;
    struct remarks remarks;
    struct output output;
};

/* By the listing, since a `stat` of half a query would compute it. */
static bool has_folder(const char *parent, struct text name)
{
    DIR *listing = opendir(parent);
    bool is_found = false;
    for (struct dirent *entry; listing && !is_found && (entry = readdir(listing));)
        is_found = entry->d_type == DT_DIR && text_equal(text_of(entry->d_name), name);
    if (listing)
        closedir(listing);
    return is_found;
}

/* Appends the folders of `path` to `folder`, and the rest to `name`, with each `/` escaped. */
static void split_path(const char *path, struct buf *folder, struct buf *name)
{
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1) {
        const struct text step = {path, (size_t)(slash - path)};
        if (strcspn(path, "?@") < step.len && !has_folder(buf_string(folder), step))
            break;
        buf_printf(folder, "/%.*s", (int)step.len, step.data);
    }
    for (; *path; path++)
        *path == '/' ? buf_add_string(name, "%2F") : buf_add_char(name, *path);
}

/* For a failure that the mount has not explained. */
static int fail_plainly(const struct mounted_read *reading, const char *path, int code,
                        struct error *err)
{
    const struct shown shown = text_shown(text_of(path));
    if (code == ENOTCONN || code == ECONNABORTED)
        return fail(err, code, "the daemon of %s has died; mount it again", reading->mount);
    if (code == EACCES && access(reading->mount, X_OK) != 0)
        return fail(err, code, "%s is private to the user who mounted it", reading->mount);
    if (code == EISDIR)
        return fail(err, code, "'%s' is a folder; a key such as ?format=csv makes it one table",
                    shown.string);
    if (code == ENOENT)
        return fail(err, code, "%s: no such table", shown.string);
    errno = code;
    return fail_system(err, "cannot read %s", shown.string);
}

static int fail_view(struct mounted_read *reading, int code, struct error *err)
{
    return remarks_explain(&reading->remarks, code, err)
               ? code
               : fail_plainly(reading, buf_string(&reading->name), code, err);
}

static int locate(struct mounted_read *reading, const char *start, const char *path,
                  struct error *err)
{
    struct buf folder = {0};
    buf_add_string(&folder, start);
    split_path(path, &folder, &reading->name);
    const size_t len = strlen(reading->mount);
    int rc = folder.failed || reading->name.failed ? fail_memory(err) : 0;
    if (!rc && !realpath(buf_string(&folder), reading->folder))
        rc = fail_plainly(reading, path, errno, err);
    if (!rc && (strncmp(reading->folder, reading->mount, len) != 0 ||
                (reading->folder[len] && reading->folder[len] != '/')))
        rc = fail_plainly(reading, path, ENOENT, err);
    buf_free(&folder);
    return rc;
}

/* As the mount names it: from the top, and without `view` where that is the top again. */
static const char *folder_within(const struct mounted_read *reading)
{
    const char *folder = reading->folder + strlen(reading->mount);
    folder += *folder == '/';
    const struct text first = {folder, strcspn(folder, "/")};
    if (text_equal(first, text_of("view")) && !has_folder(reading->mount, first))
        folder += first.len + (folder[first.len] == '/');
    return folder;
}

static int copy(struct mounted_read *reading, int fd, char *piece, struct error *err)
{
    int rc = 0;
    for (int64_t notes_due = 0; !rc;) {
        const ssize_t len = read(fd, piece, PIECE_BYTES);
        const int code = len < 0 ? errno : 0;
        if (code && code != EAGAIN && code != EINTR)
            return fail_view(reading, code, err);
        if (!len || clock_now() >= notes_due) {
            remarks_print_notes(&reading->remarks);
            notes_due = clock_now() + SECOND / 1000 * NOTES_EVERY_MS;
        }
        if (!len)
            break;
        if (code == EAGAIN) /* a view that follows has caught up */
            rc = output_await(&reading->output, fd, NOTES_EVERY_MS, err);
        else if (!code)
            rc = output_write(&reading->output, piece, (size_t)len, err);
    }
    return rc;
}

static int print_view(struct mounted_read *reading, struct error *err)
{
    struct arena arena = {0};
    const char *path = arena_printf(&arena, "%s/%s", reading->folder, buf_string(&reading->name));
    char *piece = arena_alloc(&arena, PIECE_BYTES);
    int rc = path && piece ? 0 : fail_memory(err);
    int fd = rc ? -1 : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (!rc)
        rc = fd < 0 ? fail_view(reading, errno, err) : copy(reading, fd, piece, err);
    if (fd >= 0)
        close(fd);
    arena_free(&arena);
    return rc;
}

int query_mount(const struct mount_point *mount, const char *folder, const char *path,
                struct error *err)
{
    struct mounted_read reading = {.mount = mount->path};
    int rc = locate(&reading, folder, path, err);
    if (!rc) {
        const char *name = buf_string(&reading.name);
        remarks_open(&reading.remarks, mount->path, folder_within(&reading), name);
        output_open(&reading.output, name);
        rc = output_close(&reading.output, print_view(&reading, err), err);
        remarks_close(&reading.remarks);
    }
    buf_free(&reading.name);
    return rc;
}
