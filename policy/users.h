/* The system's user database. Any call here may wait on the network, so hold no lock or core. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

/* Digits that make a valid uid or gid. */
bool id_parse(const char *text, id_t *id);

enum account_kind { ACCOUNT_USER, ACCOUNT_GROUP };

struct unix_account {
    const char *name; /* NULL if there is no such user or group */
    id_t id;
    gid_t group;          /* a user's primary one */
    char *const *members; /* a group's, but for those whose primary one it is; ends with NULL */
};

/* By name, or with NULL by `id`. It fails only if the database says that it has failed. Many say
 * instead that there is no such account. */
int account_find(enum account_kind kind, const char *name, id_t id, struct arena *arena,
                 struct unix_account *account, struct error *err);

/* Sorted. */
struct gids {
    gid_t *items;
    size_t count;
};

/* A source that does not answer is passed over in silence, so the list may be short. */
int account_groups(const struct unix_account *user, struct arena *arena, struct gids *gids,
                   struct error *err);
bool gids_have(const struct gids *gids, gid_t gid);

/* Whether a group may have a member besides root and these two users. */
int group_has_others(gid_t gid, const uid_t users[2], bool *has_others, struct error *err);
