/* The version comes with a view's size. The others are fetched on the pool, for the view as it is
 * now, and like a size are given only once the audit log has a line. */
#include <stdlib.h>

#include "fs/directory.h"
#include "fs/drafts.h"
#include "fs/operations.h"

static const char VERSION_ATTRIBUTE[] = XATTR_PREFIX "version";

struct xattr_request {
    struct fs *fs;
    struct job job;
    struct call call; /* with no attribute, it asks for their names */
    struct node *node;
    struct view *view;
};

static void reply_value(fuse_req_t req, const char *value, size_t len, size_t room)
{
    if (room == 0)
        fuse_reply_xattr(req, len);
    else if (room < len)
        reply_error(req, ERANGE);
    else
        fuse_reply_buf(req, value, len);
}

static void reply_names(const struct call *call, const struct buf *pairs)
{
    struct buf names = {0};
    buf_add(&names, VERSION_ATTRIBUTE, sizeof VERSION_ATTRIBUTE);
    for (size_t at = 0; at < pairs->len; at += strlen(pairs->data + at) + 1) {
        const char *pair = pairs->data + at;
        if (strncmp(pair, "version=", strlen("version=")) != 0)
            buf_printf(&names, XATTR_PREFIX "%.*s%c", (int)strcspn(pair, "="), pair, '\0');
    }
    if (names.failed)
        reply_error(call->req, ENOMEM);
    else
        reply_value(call->req, names.data, names.len, call->room);
    buf_free(&names);
}

static void reply_from(const struct call *call, const struct buf *pairs)
{
    if (!*call->name) {
        reply_names(call, pairs);
        return;
    }
    const char *key = call->name + strlen(XATTR_PREFIX);
    size_t len = strlen(key);
    for (size_t at = 0; at < pairs->len; at += strlen(pairs->data + at) + 1) {
        const char *pair = pairs->data + at;
        if (strcspn(pair, "=") == len && strncmp(pair, key, len) == 0 && pair[len]) {
            reply_value(call->req, pair + len + 1, strlen(pair + len + 1), call->room);
            return;
        }
    }
    reply_error(call->req, ENODATA);
}

static void free_inquiry(struct xattr_request *inquiry)
{
    view_release(inquiry->view);
    node_release(inquiry->fs->nodes, inquiry->node);
    free(inquiry);
}

static void run_inquiry(void *argument)
{
    struct xattr_request *inquiry = argument;
    struct fs *fs = inquiry->fs;
    struct access access = access_of(AUDIT_STAT, &inquiry->node->is, inquiry->view);
    struct buf pairs = {0};
    struct error err;
    if (view_attributes(inquiry->view, &inquiry->job, &pairs, &err) || buf_check(&pairs, &err) ||
        (pairs.len && access_log_now(fs->engine, &access, &inquiry->job, &err)))
        fs_refuse_view(fs, inquiry->call.req, inquiry->node, inquiry->view, &err);
    else
        reply_from(&inquiry->call, &pairs);
    buf_free(&pairs);
    free_inquiry(inquiry);
    fs_end_task(fs);
}

/* `*view` is NULL if it has none. Nor has a descriptor of an older version, or one in another
 * user's hands. */
static int find_view_with_attributes(struct fs *fs, fuse_req_t req, const struct node *node,
                                     struct view **view, struct error *err)
{
    *view = NULL;
    if (node->is.uid != fuse_req_ctx(req)->uid)
        return 0;
    struct view *found;
    int code = fs_find_view(fs, &node->is, &found, err);
    if (code)
        return is_machine_fault(code) ? code : 0;
    struct content content;
    if (view_may_have_attributes(found) &&
        (!node_content(fs->nodes, node, &content) ||
         digest_equal(&content.identity.key, &view_identity(found)->key)))
        *view = found;
    else
        view_release(found);
    return 0;
}

static void inquire(struct fs *fs, const struct call *call, struct node *node)
{
    struct view *view;
    struct error err;
    if (find_view_with_attributes(fs, call->req, node, &view, &err)) {
        fs_refuse(fs, call->req, node, &err);
        return;
    }
    if (!view) {
        reply_from(call, &(struct buf){0});
        return;
    }
    struct xattr_request *inquiry = malloc(sizeof *inquiry);
    if (!inquiry) {
        view_release(view);
        reply_error(call->req, ENOMEM);
        return;
    }
    *inquiry = (struct xattr_request){
        .fs = fs, .call = *call, .node = node_hold(fs->nodes, node), .view = view};
    engine_job(fs->engine, node->is.uid, &inquiry->job);
    if (fs_start_task(fs, &inquiry->job, run_inquiry, inquiry, &err)) {
        fs_refuse(fs, call->req, node, &err);
        free_inquiry(inquiry);
    }
}

static void reply_version(fuse_req_t req, struct node *node, const struct content *content,
                          size_t room)
{
    (void)node;
    const char *version = content->identity.version.string;
    reply_value(req, version, strlen(version), room);
}

void answer_getxattr(struct fs *fs, const struct call *call, struct node *node)
{
    if (!node_is_view(node))
        reply_error(call->req, ENODATA);
    else if (strcmp(call->name, VERSION_ATTRIBUTE) == 0)
        settle_view(fs, call->req, node, reply_version, call->room);
    else
        inquire(fs, call, node);
}

static void list_settled(fuse_req_t req, struct node *node, const struct content *content,
                         size_t room)
{
    (void)content;
    directory_await(fs_of(req), &(struct call){.req = req, .room = room}, node, inquire);
}

void answer_listxattr(struct fs *fs, const struct call *call, struct node *node)
{
    if (node_is_view(node))
        settle_view(fs, call->req, node, list_settled, call->room);
    else
        reply_value(call->req, NULL, 0, call->room);
}
