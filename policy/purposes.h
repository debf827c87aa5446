/* Purposes: the policy's list of them, what each may have of a table, and who may state one. */
#pragma once

#include "formats/spec.h"
#include "labels/auths.h"
#include "policy/yaml.h"

/* A consent record keeps a bit for each. */
enum { MOST_OPTIONAL = 64 };

struct purpose {
    const char *name;
    const char *allow;
    bool needs_consent;
    uint64_t hash; /* of its name */
};

struct purposes {
    struct purpose *items;
    size_t count;
    const struct purpose **by_hash; /* in the order of text_name_hash() */
};

/* Into a `struct purposes`, a `struct table_purposes`, and the text and line of a `struct mask`. */
yaml_reader purposes_read, table_purposes_read, mask_read;

/* Each is NULL if there is none. */
const struct purpose *purposes_find(const struct purposes *purposes, const char *name);
/* As a consent record names it: in any letter case, and with any outer spaces. */
const struct purpose *purposes_find_alike(const struct purposes *purposes, struct text name);
const struct table_purpose *table_purposes_find(const struct table_purposes *list,
                                                const char *name);

/* EACCES unless the policy has that purpose, and `auths` may state it. */
int purposes_allow(const struct purposes *purposes, const char *name, const struct auths *auths,
                   const struct purpose **purpose, struct error *err);
/* EACCES unless a table may be read for `purpose`, which may be NULL; EIO if the policy does not
 * say where its consents are. */
int purposes_admit(const struct table_spec *spec, const struct purpose *purpose, struct error *err);

static inline bool purposes_need_consent(const struct table_spec *spec,
                                         const struct purpose *purpose)
{
    return spec->purposes_count && purpose && purpose->needs_consent;
}

/* The columns that an admitted purpose has only where a record names them. */
int purposes_optional(const struct table_spec *spec, const struct purpose *purpose,
                      struct arena *arena, struct column_names *names, struct error *err);
