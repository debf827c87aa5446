/* The system's user database. Any call here may wait on the network, so hold no lock. */
#pragma once

#include "policy/policy.h"

/* Digits that make a valid uid or gid. */
bool id_parse(const char *text, id_t *id);

enum account_kind { ACCOUNT_USER, ACCOUNT_GROUP };

struct account {
    const char *name; /* NULL if there is no such user or group */
    id_t id;
    gid_t group; /* a user's primary one */
};

/* By name, or with NULL by `id`. It fails only if the database does. */
int account_find(enum account_kind kind, const char *name, id_t id, struct arena *arena,
                 struct account *account, struct error *err);

/* Adds what `users` and `groups` give to a uid. */
int users_grant(const struct policy *policy, uid_t uid, struct arena *arena, struct auths *auths,
                struct error *err);
