/* The requests about deployed programs that are not those of any upload. */
#pragma once

#include "fs/fs.h"
#include "policy/deployed.h"

static inline bool node_is_program(const struct node *node)
{
    return node->is.kind == NODE_STATUS_FILE && is_deploy_folder(node->is.folder);
}

/* Whether the policy in force has `deploy`, and so the mount has their folder. */
int deployments_are_on(struct fs *fs, bool *are_on, struct error *err);

/* ENOENT if the name's user has no such program. EAGAIN as from directory_reader(). */
int program_measure(struct fs *fs, const struct node_name *name, struct content *content,
                    struct error *err);
int program_read(struct fs *fs, const struct node_name *name, struct buf *bytes, struct error *err);

/* Answers an open for writing. The old program stays until the new one is stored. */
void program_replace(struct fs *fs, fuse_req_t req, struct node *node, int flags);
/* Answers an unlink, once the audit log has its line. */
call_handler program_remove;
