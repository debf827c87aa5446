/* Everybody whom some policies or their grants name, for `who` and `diff`. */
#pragma once

#include "cli/workspace.h"
#include "gate/review.h"

struct person {
    const char *name; /* as it is written, or the account's if a group brought them in */
    enum {
        PERSON_USER,
        PERSON_UNKNOWN,  /* a name that has no account here */
        PERSON_OF_GROUP, /* stands for a member of a group that lists none */
        PERSON_ANYONE,   /* for every other user */
    } kind;
    uid_t uid;
};

struct people {
    struct person *items;
    size_t count;
};

/* Each comes once. A site may be NULL. They live in the workspace's arena. */
int people_find(struct cli_workspace *workspace, struct site *const sites[SIDES],
                struct people *people, struct error *err);
/* `*reader` is NULL if they could not enter a mount of that site. */
int person_reader(const struct person *person, struct site *site, struct job *job,
                  struct reader **reader, struct error *err);
/* For a table that people read. */
const char *person_title(const struct person *person, struct arena *arena);

static inline bool person_is_named(const struct person *person)
{
    return person->kind == PERSON_USER || person->kind == PERSON_UNKNOWN;
}
