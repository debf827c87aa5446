/* The files that a policy names for its own use: itself, its key, its audit log and its consents.
 */
#pragma once

#include "policy/policy.h"
#include "policy/root.h"

int own_files_list(struct policy *policy, const struct root *root, struct error *err);
/* `file` is relative to DATA. */
bool own_files_have_name(const struct policy *policy, const char *file);
/* Whether a file is one of them, under any name. False, with errno set, if that cannot be told. */
bool own_files_compare(const struct policy *policy, const char *file, const struct stat *status,
                       bool *is_own);
/* Whether a new file of that name would be one of them. */
int own_files_foresee(const struct policy *policy, const struct root *root, const char *file,
                      struct arena *arena, bool *is_own, struct error *err);

/* Whether a file is named as a backup or a rotation of one of them would be. */
bool own_files_resemble(const struct policy *policy, const char *file, bool is_raw);
/* Whether a text starts as a policy, a key, a consents file or an audit log does. */
bool own_files_recognise(const struct policy *policy, const char *top);
