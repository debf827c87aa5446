/* The users and groups that a policy names, each with the id that it last stood for, and from those
 * what the policy grants to a uid. Any thread may use a roster. All calls but
 * roster_needs_database() may wait on the user database. */
#pragma once

#include "policy/policy.h"
#include "policy/users.h"

struct roster;

/* It lives in the policy's arena, and takes over what `before`, if not NULL, knew of the same
 * names. A name that cannot be looked up now is no failure. */
int roster_make(struct policy *policy, const struct roster *before, struct roster **roster,
                struct error *err);
/* False if the policy has only uids. */
bool roster_needs_database(const struct roster *roster);
/* Looks up again the names that are unknown or not canonical, until `stop` is set. Says whether one
 * stands for a new id. */
bool roster_refresh(struct roster *roster, const atomic_bool *stop);

/* A uid's groups at one time. */
struct membership {
    bool is_known; /* else the policy has no groups, or the uid has not been looked up */
    bool has_name;
    struct gids gids;
};

/* Names the entitlement, and adds what the entries of `users` and `groups` give to a uid.
 * `membership` comes in as the last call for that uid left it, and goes out in the entitlement's
 * arena. EIO if an outage of the database may have taken a grant away.
 */
int roster_grant(struct roster *roster, uid_t uid, struct membership *membership,
                 struct entitlement *entitlement, struct error *err);
