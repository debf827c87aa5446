/* The files of `.cridfs/`: errors, whoami and metrics. Each open reads the text of its moment. */
#pragma once

#include "fs/fs.h"
#include "policy/catalog.h"

int status_list(const struct fs *fs, uid_t uid, struct arena *arena, struct folder_entry **entries,
                size_t *count, struct error *err);
/* Its size and time if it were opened now. ENOENT or EACCES if this user has no such file. */
int status_measure(struct fs *fs, const struct node_name *name, struct content *content,
                   struct error *err);
void open_status(struct fs *fs, fuse_req_t req, struct node *node);
/* Whether the file tells of its reader's authorisations. */
bool status_needs_reader(const char *name);
