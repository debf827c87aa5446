/* The programs that readers have deployed as filters. Each reader has a folder of their own in the
 * policy's `deploy.folder`, and every call here reaches only that. Its name starts with a dot, so
 * it is never served, wherever it lies and whatever a later policy says. */
#pragma once

#include "policy/catalog.h"
#include "policy/programs.h"

/* Where they appear in a mount. */
#define DEPLOY_FOLDER ".cridfs/filters"

static inline bool is_deploy_folder(const char *folder)
{
    return strcmp(folder, DEPLOY_FOLDER) == 0;
}

/* EACCES unless the reader may deploy under this name now. A dot name is one to rename from. */
int deployed_permit(const struct reader *reader, const char *name, struct error *err);
/* EDQUOT unless a program of that size fits, in place of any of the same name. */
int deployed_check_room(const struct reader *reader, const char *name, uint64_t size,
                        struct error *err);
/* Makes the reader's folder if need be. The caller closes `*fd`. */
int deployed_make_folder(const struct reader *reader, int *fd, struct error *err);

/* To a reader who may not deploy, these find no program: ENOENT, or an empty list. */
int deployed_find(const struct reader *reader, struct text name, struct arena *arena,
                  const struct filter **filter, struct error *err);
int deployed_stat(const struct reader *reader, const char *name, struct stamp *stamp,
                  struct error *err);
int deployed_read(const struct reader *reader, const char *name, struct buf *bytes,
                  struct error *err);
int deployed_remove(const struct reader *reader, const char *name, struct error *err);
int deployed_list(const struct reader *reader, struct arena *arena, struct folder_entry **entries,
                  size_t *count, struct error *err);
