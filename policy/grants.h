/* The `grants` section of the policy: authorisations that come from tables, a row for each. */
#pragma once

#include "formats/stamp.h"
#include "policy/holders.h"

struct job;
struct record_index;
struct record_source;

struct grants_table {
    const char *file;                /* absolute, once the policy's own files are listed */
    const char *user, *until, *auth; /* as written; `until` may be NULL */
    struct token_template token;
    struct template_names names;
    struct digest digest;
    unsigned line;
};

struct grants {
    struct grants_table *items; /* NULL if the key is absent */
    size_t count;
};

/* Into a `struct grants`. */
yaml_reader grants_read;
/* Whether a label has a token that they might give. */
bool grants_bear_on(const struct grants *grants, const char *label);
/* Differs once any of the files has changed. Reads none of them. */
uint64_t grants_stamp(const struct grants *grants);

/* Gets the index of a file of records as it stands now, which may take any time. */
struct record_getter {
    int (*get)(void *context, uid_t user, const struct record_source *source,
               struct record_index **index, struct error *err);
    void *context;
};

/* Gives the user what the tables grant. One that cannot be read sets `lacks_grants`, and is no
 * failure. */
int grants_add(const struct grants *grants, struct record_getter getter, uid_t asker,
               struct entitlement *entitlement, struct error *err);

/* The rest is for the owner alone. */

/* Hands over the user of each row that grants something, by name or as a uid in digits. */
int grants_each_user(const struct grants *grants, struct job *job,
                     int (*take)(void *context, struct text user, struct error *err), void *context,
                     struct error *err);
/* Appends a line for each row that grants nothing, as `FILE:LINE: cause`. Gives how many are
 * faults.
 */
uint64_t grants_check(const struct grants *grants, struct job *job, struct buf *report);
