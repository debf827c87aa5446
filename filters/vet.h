/* Checks a policy's named views and uploads when it loads, as far as that needs no table. */
#pragma once

#include "filters/query.h"
#include "policy/policy.h"

/* A fault reads `FILE:LINE: cause`. */
int vet_policy(const struct policy *policy, struct error *err);
/* The part of that which finds what cannot be run at all. */
int vet_syntax(const struct policy *policy, struct error *err);

/* vet_releases.c. These are for a policy whose views have no cycle. */

/* A view with `auths` must name its columns, and `min_group` needs a subject. */
int vet_releases(const struct policy *policy, struct arena *arena, struct error *err);
/* By view: a view with `auths` that it is or that reads it, however indirectly; or NULL. */
int vet_find_releases(const struct policy *policy, struct arena *arena,
                      const struct named_view ***releases, struct error *err);
/* The names that a view reads: its `from`, or those of its `on` blocks. */
int vet_view_inputs(const struct named_view *view, struct arena *arena, struct query_values *names,
                    struct error *err);
/* The table or folder whose rows a view starts from; NULL if it starts from a process. */
int vet_view_source(const struct policy *policy, const struct named_view *view, struct arena *arena,
                    const char **path, struct error *err);
/* Whether an item of a list of columns is a position or a range, perhaps after one of `signs`. */
bool vet_is_position(struct text item, const char *signs);
/* EINVAL if a view's name has one. */
int vet_refuse_positions(struct arena *arena, const char *name, struct error *err);
