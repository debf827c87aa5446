/* The policy file, once read. It never changes, and is shared by counting its holders. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "expr/expr.h"
#include "labels/auths.h"
#include "policy/grants.h"
#include "policy/programs.h"
#include "policy/purposes.h"
#include "policy/reserve.h"
#include "policy/tables.h"
#include "policy/views.h"

enum { REMEMBERED_PEEKS = 16384, POLICY_START_BYTES = 128 };

struct policy {
    atomic_uint holders;
    struct arena arena;
    struct digest digest;
    const char *path; /* NULL if there is no policy: then every table is served */
    const char *data; /* the folder that it is in force for */
    int fd;           /* kept open, so that no table is given its inode number; or -1 */
    bool is_proposal; /* it is only reviewed, so it makes no key file */
    struct stat status;
    const char *start;       /* of its text, by which a copy is known */
    _Atomic uint64_t *peeks; /* what peek_judge() remembers under it */
    /* The files that are for the policy's own use, itself first. None of them is served. */
    struct own_file {
        const char *path;         /* absolute */
        const char *name_in_data; /* or NULL */
        bool is_program;          /* so a copy gives nothing away */
    } * own_files;
    size_t own_file_count;
    struct own_lookup *own_lookup; /* NULL if there are none */
    const char *key_file, *audit;  /* absolute, or NULL */
    uint8_t key[PSEUDONYM_KEY_BYTES];
    struct digest key_digest;
    struct purposes purposes;
    struct holders users, groups;
    struct grants grants;
    struct table_patterns tables;
    struct named_views views;
    const char *deadlines_allow; /* NULL: anybody may ask for one */
    struct reservations reserve;
    struct filters filters;
    struct deploy deploy;
    struct upload_rules uploads;
};

/* Reads the file, and takes `fd` over even on failure. With -1, makes the lack of a policy. */
int policy_read(int fd, const char *path, bool is_proposal, struct policy **policy,
                struct error *err);
/* Whether a policy has such a key at its top. */
bool policy_has_key(struct text name);
/* Into a `const char *`: a path, which is made absolute from the policy's folder. */
yaml_reader policy_read_path;
/* Into a `struct auths`. */
yaml_reader policy_read_auths;
struct policy *policy_hold(struct policy *policy);
void policy_release(struct policy *policy);

static inline bool policy_is_shared(const struct policy *policy)
{
    return policy->users.items || policy->groups.items || policy->grants.items;
}

static inline bool policy_protects(const struct policy *policy)
{
    return policy->tables.protect || policy->tables.tag_count;
}

/* Makes the file of the key of pseudonyms, if there is none. One that is damaged or open to others
 * is refused, and left. */
int key_load(const char *path, uint8_t key[PSEUDONYM_KEY_BYTES], struct error *err);
