/* Everybody whom some policies, their grants or the labels in their tables name, for `who` and
 * `diff`. */
#pragma once

#include "cli/workspace.h"
#include "gate/review.h"

struct person {
    const char *name; /* as it is written, or the account's if a group brought them in */
    enum {
        PERSON_USER,
        PERSON_UNKNOWN,       /* a name that has no account here */
        PERSON_OF_GROUP,      /* stands for a member of a group that lists none */
        PERSON_OF_ALL_GROUPS, /* for a member of them all, if there is such a group */
        PERSON_ANYONE,        /* for every other user */
    } kind;
    uid_t uid;
    bool is_from_label; /* only a label names them, such as `user:NAME` */
};

struct people {
    struct person *items;
    size_t count;
};

/* Each comes once. A site may be NULL. Labels are sought in `table`, or with NULL in all. They live
 * in the workspace's arena. */
int people_find(struct cli_workspace *workspace, struct site *const sites[SIDES], const char *table,
                struct people *people, struct error *err);
/* `*reader` is NULL if they could not enter a mount of that site. */
int person_reader(const struct person *person, struct site *site, struct job *job,
                  struct reader **reader, struct error *err);
/* For a table that people read. */
const char *person_title(const struct person *person, struct arena *arena);

static inline bool person_is_named(const struct person *person)
{
    return !person->is_from_label &&
           (person->kind == PERSON_USER || person->kind == PERSON_UNKNOWN);
}
