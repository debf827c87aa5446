/* What other users of the machine can do to the policy and to DATA, going round the mount. Root,
 * the user who runs cridfs and the owner of the policy or of DATA are not others. These calls may
 * wait on the user database. */
#pragma once

#include "base/buf.h"
#include "policy/policy.h"
#include "policy/root.h"

/* EINVAL if another user can write the policy, or put another in its place. `path` is absolute, and
 * leads to it as the user spelled it. */
int outsiders_check_policy(const struct policy *policy, const char *path, struct error *err);
/* EINVAL if the policy is shared and protects anything, and another user can read DATA. */
int outsiders_check_data(const struct policy *policy, const struct root *root, struct error *err);
/* Adds a line if another user can read DATA, whatever the policy protects. */
void outsiders_warn_of_data(const struct policy *policy, const struct root *root,
                            struct buf *lines);
