/* Nothing is computed here. A view that is ready gets the node of its content, and any other a
 * placeholder. So does any name of a user whom the directory is slow to describe, since the kernel
 * holds the folder's lock meanwhile. Timeouts are all 0, so every walk of every user comes through
 * here. */
#include <stdio.h>

#include "base/clock.h"
#include "base/limits.h"
#include "fs/deployments.h"
#include "fs/directory.h"
#include "fs/drafts.h"
#include "fs/mounts.h"
#include "fs/operations.h"
#include "fs/pins.h"
#include "policy/policy.h"
#include "query/query.h"
#include "query/request.h"

#define TOP_ALIAS "view"

struct finding {
    struct node_name is;
    struct content content;
    struct node *draft; /* entered already */
    struct view *view;  /* of a placeholder, to lend to its open */
    char path[PATH_MAX];
};

static int become_folder(const struct fs *fs, struct finding *found, enum node_kind kind,
                         const char *path)
{
    found->is.kind = kind;
    found->is.uid = fs->owner;
    found->is.folder = path;
    return 0;
}

/* ENOENT if it is hidden. A fault of the query is told when an output is opened. */
static int check_first_output(const struct reader *reader, const char *path, struct error *err)
{
    const struct named_view *first = views_find_process(&reader->policy->views, text_of(path));
    struct arena scratch = {0};
    struct request request;
    int code = first ? request_resolve(&request, &scratch, reader, "", first->path, err) : ENOENT;
    arena_free(&scratch);
    return code == ENOENT || is_machine_fault(code) ? code : 0;
}

/* A process is a folder only to those who may see it. */
static int check_process(struct fs *fs, const struct reader *stranger, const char *path,
                         struct error *err)
{
    if (!catalog_is_only_for_process(stranger, path))
        return 0;
    struct reader *reader;
    int code = directory_reader(fs, stranger->uid, &reader, err);
    if (code)
        return code;
    code = check_first_output(reader, path, err);
    reader_release(reader);
    return code;
}

static int check_served_folder(struct fs *fs, struct finding *found, struct error *err)
{
    const char *folder = found->is.folder;
    int len = snprintf(found->path, sizeof found->path, "%s%s%s", folder, *folder ? "/" : "",
                       found->is.name);
    if ((size_t)len >= sizeof found->path)
        return fail(err, ENAMETOOLONG, "the path is too long");
    struct reader *reader;
    int code = catalog_names_workbook(found->path)
                   ? directory_reader(fs, found->is.uid, &reader, err)
                   : site_stranger(fs->engine->site, found->is.uid, &reader, err);
    if (code)
        return code;
    if (!(code = catalog_folder(reader, &reader->auths, found->path, &(struct stamp){0}, err)))
        code = check_process(fs, reader, found->path, err);
    reader_release(reader);
    return code;
}

/* ENOENT, with no message, if it is no folder: the search for a view then says what is wrong. A
 * fault must not pass for that, since a folder's name is also that of a view of its tables. */
static int find_folder(struct fs *fs, struct finding *found, struct error *err)
{
    const struct node_name *is = &found->is;
    if (!*is->folder && strcmp(is->name, STATUS_FOLDER) == 0)
        return become_folder(fs, found, NODE_STATUS_FOLDER, STATUS_FOLDER);
    int code = check_served_folder(fs, found, err);
    if (!code)
        return become_folder(fs, found, NODE_FOLDER, found->path);
    if (is_machine_fault(code))
        return code;
    if (is->parent == ROOT_NODE && strcmp(is->name, TOP_ALIAS) == 0)
        return become_folder(fs, found, NODE_FOLDER, "");
    return ENOENT;
}

static int find_view(struct fs *fs, pid_t thread, struct finding *found, struct error *err)
{
    struct view *view;
    int code = fs_find_view(fs, &found->is, &view, err);
    if (code)
        return code == EAGAIN ? 0 : code;
    found->is.kind = NODE_PLACEHOLDER;
    found->content.identity = *view_identity(view);
    /* A caller with no pid cannot be pinned, so it gets a node that can take any outcome. */
    bool is_pinnable = thread && !view_is_stream(view);
    struct result *result = is_pinnable ? cache_get(fs->cache, &view_identity(view)->key) : NULL;
    if (result) {
        found->is.kind = NODE_VIEW;
        found->content.size = result_size(result);
        found->content.identity.edition = result_identity(result)->edition;
        result_release(result);
        /* The reply holds the size, and cannot wait for the audit log. A node that exists has had
         * its line. */
        if (audit_is_on(fs->engine->audit) && !nodes_has(fs->nodes, &found->is, &found->content)) {
            found->is.kind = NODE_PLACEHOLDER;
            found->content.size = 0;
        }
    }
    if (is_pinnable && found->is.kind == NODE_PLACEHOLDER)
        found->view = view;
    else
        view_release(view);
    return 0;
}

/* A name whose writer may just have closed it gets a placeholder, which waits for the outcome. */
static bool find_upload(struct fs *fs, struct finding *found)
{
    if (drafts_are_closing(fs, &found->is))
        return true;
    struct draft *draft = drafts_find(fs, &found->is);
    if (!draft)
        return false;
    found->draft = node_enter_again(fs->nodes, draft->node);
    found->content = draft_content(draft);
    draft_release(draft);
    return true;
}

static int find_status(struct fs *fs, struct finding *found, struct error *err)
{
    const bool is_program = is_deploy_folder(found->is.folder);
    bool is_folder = false;
    if (!is_program && strcmp(found->is.name, basename(DEPLOY_FOLDER)) == 0 &&
        deployments_are_on(fs, &is_folder, err))
        return error_code(err->code);
    if (is_folder)
        return become_folder(fs, found, NODE_STATUS_FOLDER, DEPLOY_FOLDER);
    found->is.kind = NODE_STATUS_FILE;
    int code = is_program && find_upload(fs, found)
                   ? 0
                   : status_measure(fs, &found->is, &found->content, err);
    return code == EAGAIN ? 0 : code;
}

static int find(struct fs *fs, pid_t thread, const struct node *parent, struct finding *found,
                struct error *err)
{
    if (parent->is.kind == NODE_STATUS_FOLDER)
        return find_status(fs, found, err);
    if (strlen(found->is.name) > MAX_VIEW_NAME)
        return fail(err, E2BIG, "a view's name may have at most %d bytes", MAX_VIEW_NAME);
    if (pins_peek(fs, thread, &found->is, &found->content)) {
        found->is.kind = NODE_VIEW;
        return 0;
    }
    int code = find_folder(fs, found, err);
    if (code != ENOENT)
        return code;
    return find_upload(fs, found) ? 0 : find_view(fs, thread, found, err);
}

/* Shells and clients try many names that nobody typed. Those would bury the real reasons. */
static bool is_probe(const char *name)
{
    return name[0] == '.' || query_is_probe(name) ||
           (!strpbrk(name, "?@") && !catalog_names_data(name));
}

static void refuse(struct fs *fs, fuse_req_t req, const struct node_name *name,
                   const struct error *err)
{
    if (err->code != ENOENT || !is_probe(name->name)) {
        /* The kernel asks twice about a name that it has cached, be it for another user. Two lines
         * would tell a hidden table from a missing one. */
        error_log_restate(fs->error_log, topic_of(name), err->message);
        fs_log_refusal(fs, name, NULL, err->code);
        fs->metrics.refused++;
    }
    reply_error(req, err->code);
}

void on_lookup(fuse_req_t req, fuse_ino_t parent_id, const char *name)
{
    struct fs *fs = fs_of(req);
    struct node *parent = reach_node(req, parent_id);
    if (!parent)
        return;
    int64_t began = clock_now();
    const struct fuse_ctx *caller = fuse_req_ctx(req);
    struct finding found = {.is = {.kind = NODE_PLACEHOLDER,
                                   .parent = parent->id,
                                   .uid = caller->uid,
                                   .folder = parent->is.folder,
                                   .name = name}};
    struct error err;
    int code = find(fs, caller->pid, parent, &found, &err);
    struct node *node = found.draft;
    if (!code && !node)
        code = nodes_enter(fs->nodes, &found.is, found.is.kind == NODE_VIEW ? &found.content : NULL,
                           &node, &err);
    if (code) {
        view_release(found.view);
        pins_drop(fs, caller->pid);
        refuse(fs, req, &found.is, &err);
    } else {
        if (found.view)
            pins_lend_view(fs, caller->pid, node, found.view);
        node->lookup_time = clock_now() - began;
        struct fuse_entry_param entry = {.ino = node->id,
                                         .attr = fs_attributes(fs, node, &found.content)};
        if (fuse_reply_entry(req, &entry) != 0)
            nodes_forget(fs->nodes, node->id, 1);
        node_release(fs->nodes, node);
    }
    node_release(fs->nodes, parent);
}
