/* A status file is written out whole at open, which also fixes the size of its node. */
#include <stdlib.h>

#include "base/util.h"
#include "fs/deployments.h"
#include "fs/directory.h"
#include "fs/handles.h"
#include "fs/operations.h"
#include "labels/label.h"

struct status_handle {
    struct handle handle;
    struct buf text;
};

static int write_whoami(struct fs *fs, uid_t uid, struct buf *text, struct error *err)
{
    struct reader *reader;
    int code = directory_reader(fs, uid, &reader, err);
    if (code)
        return code;
    buf_printf(text, "uid: %u\nauths:", uid);
    for (size_t i = 0; i < auths_count(&reader->auths); i++) {
        buf_add_char(text, i ? ',' : ' ');
        label_add_token(text, auths_at(&reader->auths, i));
    }
    buf_add_char(text, '\n');
    reader_release(reader);
    return 0;
}

enum status_file { ERRORS, METRICS, WHOAMI, STATUS_FILES };
static const char *const NAMES[STATUS_FILES] = {"errors", "metrics", "whoami"};

static bool may_read(const struct fs *fs, enum status_file file, uid_t uid)
{
    return file != METRICS || uid == fs->owner;
}

bool status_needs_reader(const struct node_name *name)
{
    return is_deploy_folder(name->folder) || strcmp(name->name, NAMES[WHOAMI]) == 0;
}

int status_list(struct fs *fs, uid_t uid, struct arena *arena, struct folder_entry **entries,
                size_t *count, struct error *err)
{
    *count = 0;
    *entries = ARENA_NEW(arena, struct folder_entry, STATUS_FILES + 1);
    if (!*entries)
        return fail_memory(err);
    for (enum status_file file = 0; file < STATUS_FILES; file++)
        if (may_read(fs, file, uid))
            (*entries)[(*count)++].name = NAMES[file];
    bool has_programs;
    if (deployments_are_on(fs, &has_programs, err))
        return error_code(err->code);
    if (has_programs)
        (*entries)[(*count)++] = (struct folder_entry){basename(DEPLOY_FOLDER), true};
    return 0;
}

static int write_status(struct fs *fs, const struct node_name *name, struct buf *text,
                        struct error *err)
{
    int code = 0;
    if (is_deploy_folder(name->folder))
        code = program_read(fs, name, text, err);
    else if (strcmp(name->name, NAMES[ERRORS]) == 0)
        error_log_read(fs->error_log, name->uid, text);
    else if (strcmp(name->name, NAMES[WHOAMI]) == 0)
        code = write_whoami(fs, name->uid, text, err);
    else if (strcmp(name->name, NAMES[METRICS]) != 0)
        code = fail(err, ENOENT, "no such file");
    else if (may_read(fs, METRICS, name->uid))
        metrics_write(fs, text);
    else
        code = fail(err, EACCES, "%s is only for the mount's owner", name->name);
    return code ? code : buf_check(text, err);
}

static struct content content_of(const struct buf *text)
{
    return (struct content){.identity.modified = time(NULL) * SECOND, .size = text->len};
}

int status_measure(struct fs *fs, const struct node_name *name, struct content *content,
                   struct error *err)
{
    if (is_deploy_folder(name->folder))
        return program_measure(fs, name, content, err);
    struct buf text = {0};
    int code = write_status(fs, name, &text, err);
    *content = content_of(&text);
    buf_free(&text);
    return code;
}

static void read_status(struct handle *handle, fuse_req_t req, size_t len, uint64_t offset)
{
    const struct buf *text = &CONTAINER_OF(handle, struct status_handle, handle)->text;
    if (offset < text->len)
        fuse_reply_buf(req, text->data + offset, MIN(len, text->len - offset));
    else
        fuse_reply_buf(req, NULL, 0);
}

static void close_status(struct handle *handle)
{
    struct status_handle *file = CONTAINER_OF(handle, struct status_handle, handle);
    buf_free(&file->text);
    free(file);
}

void open_status(struct fs *fs, fuse_req_t req, struct node *node)
{
    static const struct handle_kind kind = {.read = read_status, .close = close_status};
    struct status_handle *file = malloc(sizeof *file);
    if (!file) {
        reply_error(req, ENOMEM);
        return;
    }
    *file = (struct status_handle){.handle = {.kind = &kind, .fs = fs, .node = node}};
    struct error err;
    if (write_status(fs, &node->is, &file->text, &err) ||
        handle_charge(&file->handle, node->is.uid, file->text.capacity, &err)) {
        close_status(&file->handle);
        reply_error(req, err.code);
        return;
    }
    struct content content = content_of(&file->text);
    node_bind(fs->nodes, node, &content);
    handle_reply(&file->handle, NULL, req, (struct fuse_file_info){.direct_io = true});
}
