/* What the catalog shares with its listings, and with permits for uploads. */
#pragma once

#include "policy/catalog.h"
#include "policy/site_state.h"

/* The name that a file on disk is served by. NULL if there is no memory. */
const char *catalog_served_name(const char *name, struct arena *arena);
/* The name on disk behind a served name: itself, unless there is only a packed one. */
int catalog_source_name(const struct root *root, const char *path, struct arena *arena,
                        const char **name, struct error *err);
/* Whether errno says that there is nothing to serve, and not that the system is in trouble. */
bool catalog_is_absence(void);
/* To a reader, EACCES and its like mean a refusal by the policy, so the disk's troubles are EIO. */
int catalog_fault(const char *path, struct error *err);
/* ENOENT if there is none on disk that may be reached. The caller closes `*fd`. */
int catalog_open_folder(const struct reader *reader, const char *path, int flags, int *fd,
                        struct error *err);
