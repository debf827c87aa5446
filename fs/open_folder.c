/* An open folder: a listing for the user who opened it, made afresh at each rewind. It has no
 * queries in it, since a client that takes `?` for a glob would match them and read another view.
 * The kernel sends one read of a folder at a time. */
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "fs/deployments.h"
#include "fs/directory.h"
#include "fs/handles.h"
#include "fs/operations.h"
#include "policy/catalog.h"

static const struct folder_entry DOTS[] = {{".", true}, {"..", true}};

struct folder_handle {
    struct handle handle;
    uid_t uid;
    struct reader *reader; /* NULL until there is a listing */
    struct arena arena;
    struct folder_entry *entries;
    size_t count;
};

static void drop_listing(struct folder_handle *folder)
{
    reader_release(folder->reader);
    folder->reader = NULL;
    folder->count = 0;
    arena_free(&folder->arena);
    folder->arena = (struct arena){0};
}

static int make_listing(struct folder_handle *folder, struct error *err)
{
    struct fs *fs = folder->handle.fs;
    const struct node_name *name = &folder->handle.node->is;
    drop_listing(folder);
    struct reader *reader;
    const bool has_programs = is_deploy_folder(name->folder);
    int code = name->kind == NODE_STATUS_FOLDER && !has_programs
                   ? site_stranger(fs->engine->site, folder->uid, &reader, err)
                   : directory_reader(fs, folder->uid, &reader, err);
    if (code)
        return code;
    folder->reader = reader;
    if (has_programs)
        code = deployed_list(reader, &folder->arena, &folder->entries, &folder->count, err);
    else if (name->kind == NODE_STATUS_FOLDER)
        code = status_list(fs, folder->uid, &folder->arena, &folder->entries, &folder->count, err);
    else
        code =
            view_list(reader, name->folder, &folder->arena, &folder->entries, &folder->count, err);
    if (!code)
        code = handle_charge(&folder->handle, folder->uid, folder->arena.size, err);
    if (code)
        drop_listing(folder);
    return code;
}

static ino_t entry_inode(const char *folder, const struct folder_entry *entry)
{
    if (!entry->is_folder)
        return inode_number(folder, entry->name);
    char path[PATH_MAX];
    const char *slash = strrchr(folder, '/');
    if (entry == &DOTS[0])
        snprintf(path, sizeof path, "%s", folder);
    else if (entry == &DOTS[1])
        snprintf(path, sizeof path, "%.*s", slash ? (int)(slash - folder) : 0, folder);
    else
        snprintf(path, sizeof path, "%s%s%s", folder, *folder ? "/" : "", entry->name);
    return inode_number(path, "");
}

static size_t pack_entries(const struct folder_handle *folder, fuse_req_t req, uint64_t first,
                           char *bytes, size_t len)
{
    size_t used = 0;
    for (uint64_t i = first; i < COUNT_OF(DOTS) + folder->count; i++) {
        const struct folder_entry *entry =
            i < COUNT_OF(DOTS) ? &DOTS[i] : &folder->entries[i - COUNT_OF(DOTS)];
        struct stat status = {.st_ino = entry_inode(folder->handle.node->is.folder, entry),
                              .st_mode = entry->is_folder ? S_IFDIR : S_IFREG};
        size_t size =
            fuse_add_direntry(req, bytes + used, len - used, entry->name, &status, (off_t)i + 1);
        if (size > len - used)
            break;
        used += size;
    }
    return used;
}

static void read_folder(struct handle *handle, fuse_req_t req, size_t len, uint64_t offset)
{
    struct folder_handle *folder = CONTAINER_OF(handle, struct folder_handle, handle);
    struct error err;
    if ((offset == 0 || !folder->reader) && make_listing(folder, &err)) {
        const char *path = handle->node->is.folder;
        error_log_add(handle->fs->error_log, (struct topic){folder->uid, "", *path ? path : "."},
                      err.message);
        reply_error(req, err.code);
        return;
    }
    char *bytes = malloc(len);
    if (bytes)
        fuse_reply_buf(req, bytes, pack_entries(folder, req, offset, bytes, len));
    else
        reply_error(req, ENOMEM);
    free(bytes);
}

static void close_folder(struct handle *handle)
{
    struct folder_handle *folder = CONTAINER_OF(handle, struct folder_handle, handle);
    drop_listing(folder);
    free(folder);
}

void open_folder(struct fs *fs, fuse_req_t req, struct node *node)
{
    static const struct handle_kind kind = {.read = read_folder, .close = close_folder};
    struct folder_handle *folder = malloc(sizeof *folder);
    if (!folder) {
        reply_error(req, ENOMEM);
        return;
    }
    *folder = (struct folder_handle){.handle = {.kind = &kind, .fs = fs, .node = node},
                                     .uid = fuse_req_ctx(req)->uid};
    struct error err;
    if (handle_charge(&folder->handle, folder->uid, 0, &err)) {
        free(folder);
        reply_error(req, err.code);
        return;
    }
    handle_reply(&folder->handle, NULL, req, (struct fuse_file_info){0});
}
