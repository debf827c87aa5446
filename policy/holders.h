/* The `users` and `groups` sections of the policy: who holds which authorisations, and until when.
 */
#pragma once

#include <sys/types.h>

#include "base/text_map.h"
#include "labels/template.h"
#include "policy/yaml.h"

#define NEVER_LAPSES UINT32_MAX
#define UNTIL_FAULT "'until' is not a date or time, such as 2030-01-31"

/* An `until`, in seconds since 1970. False if it is neither empty nor a date or time. */
bool until_read(struct cell cell, uint32_t *until);

/* Its values are the user's name and uid. */
struct holding {
    struct token_template token;
    uint32_t until;
};

/* An entry of either section. */
struct holder {
    const char *name; /* as written */
    bool is_id;       /* the name is all digits */
    id_t id;
    struct holding *holdings;
    size_t holding_count;
    unsigned line;
};

struct holders {
    struct holder *items; /* NULL if the key is absent */
    size_t count;
    struct text_map by_name;
    struct holder everyone; /* the entry "*" of `users`, which is not among the items */
    bool use_names, lapse;  /* some token has {name} in it; some has an `until` */
};

/* Into a `struct holders`. */
yaml_reader users_read, groups_read;

/* What one user holds at one time, as it is gathered. */
struct entitlement {
    const char *name; /* NULL if the uid has no account */
    char uid[16];     /* in digits; "" for a name that has none */
    int64_t now;      /* since 1970 */
    struct arena *arena;
    struct auths *auths;
    uint32_t next_lapse;
    struct text *tokens; /* in the arena; they are not among `auths` yet */
    size_t token_count;
};

/* Whether something with that `until` is held, which it notes if so. */
static inline bool entitlement_takes(struct entitlement *entitlement, uint32_t until)
{
    if (until > entitlement->now && until < entitlement->next_lapse)
        entitlement->next_lapse = until;
    return until > entitlement->now;
}

int entitlement_add(struct entitlement *entitlement, const struct holder *holder,
                    struct error *err);
