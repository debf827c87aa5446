/* Checks a policy's named views and uploads when it loads, as far as that needs no table. */
#pragma once

#include "policy/policy.h"
#include "query/query.h"

/* A fault reads `FILE:LINE: cause`. */
int validate_policy(const struct policy *policy, struct error *err);
/* The part of that which finds what cannot be run at all. */
int validate_syntax(const struct policy *policy, struct error *err);

/* validate_releases.c. These are for a policy whose views have no cycle. */

/* A view with `auths` must name its columns, and `min_group` needs a subject. */
int validate_releases(const struct policy *policy, struct arena *arena, struct error *err);
/* By view: a view with `auths` that it is or that reads it, however indirectly; or NULL. */
int releases_find(const struct policy *policy, struct arena *arena,
                  const struct named_view ***releases, struct error *err);
/* The names that a view reads: its `from`, or those of its `on` blocks. */
int named_view_inputs(const struct named_view *view, struct arena *arena,
                      struct query_values *names, struct error *err);
/* The table or folder whose rows a view starts from; NULL if it starts from a process. */
int named_view_source(const struct policy *policy, const struct named_view *view,
                      struct arena *arena, const char **path, struct error *err);
/* Whether an item of a list of columns is a position or a range, perhaps after one of `signs`. */
bool item_is_position(struct text item, const char *signs);
/* EINVAL if a view's name has one. */
int refuse_positions(struct arena *arena, const char *name, struct error *err);
