#include "cli/review/people.h"

#include <pwd.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gate/context.h"
#include "labels/label.h"
#include "policy/policy.h"
#include "policy/users.h"

struct census {
    struct arena *arena;
    struct people *people;
    void *names, *seen; /* trees of the spellings, and of the people, met so far */
    const struct policy *policies[SIDES];
    bool is_at_labels;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int compare_people(const void *left, const void *right)
{
    const struct person *a = left, *b = right;
    if (a->kind != b->kind || a->kind != PERSON_USER)
        return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name, b->name);
    return (a->uid > b->uid) - (a->uid < b->uid);
}

static int add_person(struct census *census, struct person person, struct error *err)
{
    struct people *people = census->people;
    if (tfind(&person, &census->seen, compare_people))
        return 0;
    const void *key = arena_copy(census->arena, &person, sizeof person);
    people->items = arena_extend(census->arena, people->items, people->count, sizeof person);
    if (!key || !people->items || !tsearch(key, &census->seen, compare_people))
        return fail_memory(err);
    people->items[people->count++] = person;
    return 0;
}

static int add_user(void *context, struct text written, struct error *err)
{
    struct census *census = context;
    struct unix_account account;
    char name[LONGEST_TOKEN];
    snprintf(name, sizeof name, "%.*s", (int)written.len, written.data);
    if (tfind(name, &census->names, compare_names))
        return 0;
    struct person person = {arena_string(census->arena, name), .kind = PERSON_USER,
                            .is_from_label = census->is_at_labels};
    if (!person.name || !tsearch(person.name, &census->names, compare_names))
        return fail_memory(err);
    if (id_parse(name, &person.uid))
        return add_person(census, person, err);
    int rc = account_find(ACCOUNT_USER, name, 0, census->arena, &account, err);
    person.kind = !rc && account.name ? PERSON_USER : PERSON_UNKNOWN;
    person.uid = person.kind == PERSON_USER ? account.id : 0;
    return rc ? rc : add_person(census, person, err);
}

/* A directory need not let its users be listed, so one with no member gets a stand-in. */
static int add_group(struct census *census, const struct holder *holder, bool is_alone,
                     struct error *err)
{
    struct unix_account group;
    size_t members = 0;
    int rc = account_find(ACCOUNT_GROUP, holder->is_id ? NULL : holder->name, holder->id,
                          census->arena, &group, err);
    for (; !rc && group.name && group.members[members]; members++)
        rc = add_user(census, text_of(group.members[members]), err);
    struct buf primaries = {0};
    setpwent();
    for (const struct passwd *user; !rc && (group.name || holder->is_id) && (user = getpwent());)
        if (user->pw_gid == (holder->is_id ? holder->id : group.id))
            buf_add(&primaries, user->pw_name, strlen(user->pw_name) + 1);
    endpwent();
    for (size_t at = 0; !rc && at < primaries.len; at += strlen(primaries.data + at) + 1, members++)
        rc = add_user(census, text_of(primaries.data + at), err);
    if (!rc)
        rc = buf_check(&primaries, err);
    buf_free(&primaries);
    if (rc || members ||
        (rc = add_person(census, (struct person){holder->name, .kind = PERSON_OF_GROUP}, err)))
        return rc;
    return is_alone ? 0
                    : add_person(census, (struct person){"*", .kind = PERSON_OF_ALL_GROUPS}, err);
}

static int add_named_by(struct census *census, const struct policy *policy, struct job *job,
                        struct error *err)
{
    if (!policy_is_shared(policy)) {
        const struct passwd *owner = getpwuid(geteuid());
        const char *name = owner ? arena_string(census->arena, owner->pw_name)
                                 : arena_printf(census->arena, "%u", geteuid());
        return name ? add_user(census, text_of(name), err) : fail_memory(err);
    }
    int rc = 0;
    for (size_t i = 0; !rc && i < policy->users.count; i++)
        rc = add_user(census, text_of(policy->users.items[i].name), err);
    for (size_t i = 0; !rc && i < policy->groups.count; i++)
        rc = add_group(census, &policy->groups.items[i], policy->groups.count == 1, err);
    return rc ? rc : grants_each_user(&policy->grants, job, add_user, census, err);
}

/* Whoever would hold one of its tokens by a template that is for everyone. */
static int add_named_in_label(void *context, struct text label, struct error *err)
{
    struct census *census = context;
    int rc = 0;
    for (struct text token; !rc && label_next_token(&label, &token);) {
        for (unsigned side = 0; side < SIDES && census->policies[side]; side++) {
            const struct holder *everyone = &census->policies[side]->users.everyone;
            for (size_t i = 0; !rc && i < everyone->holding_count; i++) {
                const struct text user = token_template_value(&everyone->holdings[i].token, token);
                rc = user.len ? add_user(census, user, err) : 0;
            }
        }
    }
    return rc;
}

static bool has_template_for_everyone(const struct policy *policy)
{
    for (size_t i = 0; policy && i < policy->users.everyone.holding_count; i++)
        if (policy->users.everyone.holdings[i].token.pieces->name >= 0)
            return true;
    return false;
}

static int add_named_in_labels(struct census *census, struct cli_workspace *workspace,
                               const struct reader *overseer, const char *table, struct error *err)
{
    const struct named_views *views = &overseer->policy->views;
    struct table_entry *files;
    size_t count;
    int rc = catalog_walk_served(overseer, census->arena, &files, &count, err);
    for (size_t i = 0; !rc && i < count; i++)
        if (!table || strcmp(table, files[i].path) == 0)
            rc = review_labels(workspace->engine, overseer, &files[i], &workspace->job,
                               (struct label_taker){add_named_in_label, census}, err);
    for (size_t i = 0; !rc && i < views->count; i++)
        rc = views->items[i].label ? add_named_in_label(census, text_of(views->items[i].label), err)
                                   : 0;
    return rc;
}

static void leave(void *key)
{
    (void)key;
}

int people_find(struct cli_workspace *workspace, struct site *const sites[SIDES], const char *table,
                struct people *people, struct error *err)
{
    struct census census = {&workspace->arena, .people = people};
    struct reader *overseers[SIDES] = {0};
    int rc = 0;
    *people = (struct people){0};
    for (unsigned side = 0; !rc && side < SIDES && sites[side]; side++)
        if (!(rc = site_overseer(sites[side], &overseers[side], err)))
            rc = add_named_by(&census, census.policies[side] = overseers[side]->policy,
                              &workspace->job, err);
    census.is_at_labels = has_template_for_everyone(census.policies[BEFORE]) ||
                          has_template_for_everyone(census.policies[AFTER]);
    for (unsigned side = 0; !rc && census.is_at_labels && side < SIDES && sites[side]; side++)
        rc = add_named_in_labels(&census, workspace, overseers[side], table, err);
    if (!rc)
        rc = add_person(&census, (struct person){"*", .kind = PERSON_ANYONE}, err);
    reader_release(overseers[BEFORE]);
    reader_release(overseers[AFTER]);
    tdestroy(census.names, leave);
    tdestroy(census.seen, leave);
    return rc;
}

/* Those of the policy's entries that are for the person. */
static struct holders holders_of(const struct person *person, const struct policy *policy)
{
    if (person->kind == PERSON_OF_ALL_GROUPS)
        return policy->groups;
    const struct holders *all = person->kind == PERSON_OF_GROUP ? &policy->groups : &policy->users;
    const struct holder *holder = text_map_get(&all->by_name, text_of(person->name));
    return (struct holders){(struct holder *)holder, .count = holder != NULL};
}

static int stand_in(const struct person *person, struct site *site, struct reader **reader,
                    struct error *err)
{
    struct reader *owner;
    int rc = site_overseer(site, &owner, err);
    if (rc)
        return rc;
    const struct holders holders = holders_of(person, owner->policy);
    rc = site_stand_in(site, &holders, person->kind == PERSON_UNKNOWN ? person->name : NULL, reader,
                       err);
    reader_release(owner);
    return rc;
}

int person_reader(const struct person *person, struct site *site, struct job *job,
                  struct reader **reader, struct error *err)
{
    *reader = NULL;
    if (!site_is_shared(site) && (person->kind != PERSON_USER || person->uid != geteuid()))
        return 0;
    job_leave(job);
    int rc = person->kind == PERSON_USER ? site_reader(site, person->uid, reader, err)
                                         : stand_in(person, site, reader, err);
    job_enter(job);
    if (rc || !(*reader)->auths.lacks_grants)
        return rc;
    reader_release(*reader);
    *reader = NULL;
    return fail_lacking_grants(err);
}

const char *person_title(const struct person *person, struct arena *arena)
{
    return person->kind == PERSON_ANYONE          ? "(anyone else)"
           : person->kind == PERSON_OF_ALL_GROUPS ? "(anyone in all groups)"
           : person->kind == PERSON_OF_GROUP ? arena_printf(arena, "(anyone in %s)", person->name)
                                             : person->name;
}
