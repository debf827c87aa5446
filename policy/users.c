/* From a uid to its name, its groups, and what the policy grants to those. */
#include "policy/users.h"

#include <grp.h>
#include <pwd.h>

#include "policy/site.h"

enum { LARGEST_RECORD = 16 << 20, MOST_GROUPS = 1 << 17 };

bool id_parse(const char *text, id_t *id)
{
    uint64_t number;
    if (!text_to_count(text_of(text), &number) || number >= (id_t)-1)
        return false;
    *id = (id_t)number;
    return true;
}

static int find_user(const char *name, id_t id, char *room, size_t size, struct account *account)
{
    struct passwd user, *found = NULL;
    int code = name ? getpwnam_r(name, &user, room, size, &found)
                    : getpwuid_r(id, &user, room, size, &found);
    if (found)
        *account = (struct account){user.pw_name, user.pw_uid, user.pw_gid};
    return code;
}

static int find_group(const char *name, id_t id, char *room, size_t size, struct account *account)
{
    struct group group, *found = NULL;
    int code = name ? getgrnam_r(name, &group, room, size, &found)
                    : getgrgid_r(id, &group, room, size, &found);
    if (found)
        *account = (struct account){group.gr_name, group.gr_gid, group.gr_gid};
    return code;
}

int account_find(enum account_kind kind, const char *name, id_t id, struct arena *arena,
                 struct account *account, struct error *err)
{
    *account = (struct account){.id = id};
    int code = ERANGE;
    for (size_t size = 1024; code == ERANGE && size <= LARGEST_RECORD; size *= 4) {
        char *room = arena_alloc(arena, size);
        if (!room)
            return fail_memory(err);
        code = (kind == ACCOUNT_USER ? find_user : find_group)(name, id, room, size, account);
    }
    if (code == 0 || code == ENOENT || code == ESRCH)
        return 0;
    errno = code;
    error_set_system(err, "cannot read the user database");
    return err->code = code == ENOMEM ? ENOMEM : EIO;
}

int user_find(const char *name, uid_t *uid, struct error *err)
{
    if (id_parse(name, uid))
        return 0;
    struct arena scratch = {0};
    struct account user;
    int code = account_find(ACCOUNT_USER, name, 0, &scratch, &user, err);
    if (!code && !user.name)
        code = fail(err, EINVAL, "no such user '%s'", text_shown(text_of(name)).string);
    *uid = code ? (uid_t)-1 : user.id;
    arena_free(&scratch);
    return code;
}

static int list_groups(const struct account *user, struct arena *arena, gid_t **groups, int *count,
                       struct error *err)
{
    for (int room = 32; room <= MOST_GROUPS; room *= 4) {
        *groups = ARENA_NEW(arena, gid_t, (size_t)room);
        *count = room;
        if (!*groups)
            return fail_memory(err);
        if (getgrouplist(user->name, user->group, *groups, count) >= 0)
            return 0;
    }
    return fail(err, EIO, "cannot list the groups of uid %u", user->id);
}

static int grant_to(const struct account *account, const struct grants *grants, struct arena *arena,
                    struct auths *auths, struct error *err)
{
    int code = 0;
    for (size_t i = 0; !code && i < grants->count; i++) {
        const struct grant *grant = &grants->items[i];
        if (grant->is_id ? grant->id == account->id
                         : account->name && strcmp(grant->name, account->name) == 0)
            code = auths_add_all(auths, arena, &grant->auths, err);
    }
    return code;
}

int users_grant(const struct policy *policy, uid_t uid, struct arena *arena, struct auths *auths,
                struct error *err)
{
    struct arena scratch = {0};
    struct account user, group;
    gid_t *groups = NULL;
    int count = 0;
    int code = account_find(ACCOUNT_USER, NULL, uid, &scratch, &user, err);
    if (!code)
        code = grant_to(&user, &policy->users, arena, auths, err);
    if (!code && user.name && policy->groups.count)
        code = list_groups(&user, &scratch, &groups, &count, err);
    for (int i = 0; !code && i < count; i++) {
        code = account_find(ACCOUNT_GROUP, NULL, groups[i], &scratch, &group, err);
        if (!code)
            code = grant_to(&group, &policy->groups, arena, auths, err);
    }
    arena_free(&scratch);
    return code;
}
