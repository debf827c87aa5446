/* `.cridfs/filters/`, where each reader finds the programs that they have deployed. A stored one is
 * a status file, and one that is being written is a draft, as any upload is. */
#include "fs/deployments.h"

#include <fcntl.h>
#include <stdlib.h>

#include "fs/directory.h"
#include "fs/drafts.h"
#include "fs/operations.h"
#include "policy/policy.h"

int deployments_are_on(struct fs *fs, bool *are_on, struct error *err)
{
    struct reader *stranger;
    int code = site_stranger(fs->engine->site, fs->owner, &stranger, err);
    if (code)
        return code;
    *are_on = stranger->policy->deploy.allow != NULL;
    reader_release(stranger);
    return 0;
}

int program_measure(struct fs *fs, const struct node_name *name, struct content *content,
                    struct error *err)
{
    struct reader *reader;
    struct stamp stamp = {0};
    int code = directory_reader(fs, name->uid, &reader, err);
    if (!code) {
        code = deployed_stat(reader, name->name, &stamp, err);
        reader_release(reader);
    }
    *content = (struct content){.identity.modified = stamp.modified, .size = stamp.size};
    return code;
}

int program_read(struct fs *fs, const struct node_name *name, struct buf *bytes, struct error *err)
{
    struct reader *reader;
    int code = directory_reader(fs, name->uid, &reader, err);
    if (code)
        return code;
    code = deployed_read(reader, name->name, bytes, err);
    reader_release(reader);
    return code;
}

/* The kernel knows the draft by the stored program's node, and never hears of the draft's own. */
void program_replace(struct fs *fs, fuse_req_t req, struct node *node, int flags)
{
    struct node_name name = node->is;
    name.kind = NODE_DRAFT;
    struct draft *draft;
    struct error err;
    if ((flags & O_TRUNC) && (flags & O_ACCMODE) != O_RDONLY
            ? drafts_begin(fs, &name, &draft, &err)
            : fail(&err, EACCES, "a program cannot be changed in place; copy another over it")) {
        upload_refused(fs, &name, &err);
        reply_error(req, err.code);
        return;
    }
    nodes_forget(fs->nodes, draft->node->id, 1);
    if (!open_draft(draft, req, node, flags))
        draft_unlink(draft);
    draft_release(draft);
}

struct removal {
    struct fs *fs;
    struct job job;
    struct call call;
};

static int remove_logged(struct removal *removal, const struct node_name *name, struct error *err)
{
    struct engine *engine = removal->fs->engine;
    const struct access access = access_of(AUDIT_DELETE, name, NULL);
    struct reader *reader;
    int code = site_reader_for_job(engine->site, name->uid, &removal->job, &reader, err);
    if (code)
        return code;
    if (!(code = deployed_stat(reader, name->name, &(struct stamp){0}, err)) &&
        !(code = access_log_now(engine, &access, &removal->job, err)))
        code = deployed_remove(reader, name->name, err);
    reader_release(reader);
    return code;
}

static void run_removal(void *argument)
{
    struct removal *removal = argument;
    struct fs *fs = removal->fs;
    const struct node_name name = {
        .uid = removal->job.user, .folder = DEPLOY_FOLDER, .name = removal->call.name};
    struct error err;
    const int code = remove_logged(removal, &name, &err);
    if (code)
        error_log_add(fs->error_log, topic_of(&name), err.message);
    reply_error(removal->call.req, code);
    free(removal);
    fs_end_task(fs);
}

void program_remove(struct fs *fs, const struct call *call, struct node *folder)
{
    (void)folder;
    struct removal *removal = malloc(sizeof *removal);
    struct error err;
    if (removal) {
        *removal = (struct removal){fs, .call = *call};
        engine_job(fs->engine, fuse_req_ctx(call->req)->uid, &removal->job);
    }
    if (removal ? fs_start_task(fs, &removal->job, run_removal, removal, &err)
                : fail_memory(&err)) {
        reply_error(call->req, err.code);
        free(removal);
    }
}
