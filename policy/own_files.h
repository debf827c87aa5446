/* The files that a policy names for its own use: itself, its key, its audit log and its consents.
 */
#pragma once

#include "policy/policy.h"
#include "policy/root.h"

int own_files_list(struct policy *policy, const struct root *root, struct error *err);
/* `file` is relative to DATA. Whether it has such a file's name; or, unless `status` is NULL, is
 * one under any name. */
bool own_files_include(const struct policy *policy, const char *file, const struct stat *status);
/* Whether a new file of that name would be one of them. */
bool own_files_would_include(const struct policy *policy, const struct root *root, const char *file,
                             struct arena *arena);
