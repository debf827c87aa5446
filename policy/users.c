#include "policy/users.h"

#include <grp.h>
#include <pthread.h>
#include <pwd.h>
#include <stdlib.h>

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

static int find_user(const char *name, id_t id, char *room, size_t size,
                     struct unix_account *account)
{
    struct passwd user, *found = NULL;
    int code = name ? getpwnam_r(name, &user, room, size, &found)
                    : getpwuid_r(id, &user, room, size, &found);
    if (found)
        *account = (struct unix_account){user.pw_name, user.pw_uid, user.pw_gid, NULL};
    return code;
}

static int find_group(const char *name, id_t id, char *room, size_t size,
                      struct unix_account *account)
{
    struct group group, *found = NULL;
    int code = name ? getgrnam_r(name, &group, room, size, &found)
                    : getgrgid_r(id, &group, room, size, &found);
    if (found)
        *account = (struct unix_account){group.gr_name, group.gr_gid, group.gr_gid, group.gr_mem};
    return code;
}

int account_find(enum account_kind kind, const char *name, id_t id, struct arena *arena,
                 struct unix_account *account, struct error *err)
{
    *account = (struct unix_account){.id = id};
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
    struct unix_account user;
    int code = account_find(ACCOUNT_USER, name, 0, &scratch, &user, err);
    if (!code && !user.name)
        code = fail(err, EINVAL, "no such user '%s'", text_shown(text_of(name)).string);
    *uid = code ? (uid_t)-1 : user.id;
    arena_free(&scratch);
    return code;
}

static int compare_gids(const void *a, const void *b)
{
    gid_t first = *(const gid_t *)a, second = *(const gid_t *)b;
    return (first > second) - (first < second);
}

int account_groups(const struct unix_account *user, struct arena *arena, struct gids *gids,
                   struct error *err)
{
    for (int room = 32; room <= MOST_GROUPS; room *= 4) {
        gid_t *items = ARENA_NEW(arena, gid_t, (size_t)room);
        int count = room;
        if (!items)
            return fail_memory(err);
        if (getgrouplist(user->name, user->group, items, &count) >= 0) {
            qsort(items, (size_t)count, sizeof *items, compare_gids);
            *gids = (struct gids){items, (size_t)count};
            return 0;
        }
    }
    return fail(err, EIO, "cannot list the groups of uid %u", user->id);
}

bool gids_have(const struct gids *gids, gid_t gid)
{
    return gids->count && bsearch(&gid, gids->items, gids->count, sizeof gid, compare_gids);
}

/* The C library has one place in each list for the whole process. */
static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;

static bool is_other(uid_t uid, const uid_t users[2])
{
    return uid != 0 && uid != users[0] && uid != users[1];
}

static bool is_primary_of_other(gid_t gid, const uid_t users[2])
{
    bool found = false;
    pthread_mutex_lock(&listing);
    setpwent();
    for (const struct passwd *user; !found && (user = getpwent());)
        found = user->pw_gid == gid && is_other(user->pw_uid, users);
    endpwent();
    pthread_mutex_unlock(&listing);
    return found;
}

static bool is_listed(gid_t gid)
{
    bool found = false;
    pthread_mutex_lock(&listing);
    setgrent();
    for (const struct group *group; !found && (group = getgrent());)
        found = group->gr_gid == gid;
    endgrent();
    pthread_mutex_unlock(&listing);
    return found;
}

/* A directory that does not list its groups does not list its users either, so any of them may be
 * a member. Only a user's personal group is then known to have no other. */
static int names_others(const struct unix_account *group, const uid_t users[2], struct arena *arena,
                        bool *has_others, struct error *err)
{
    struct unix_account user;
    int code = 0;
    for (char *const *member = group->members; !code && !*has_others && *member; member++) {
        code = account_find(ACCOUNT_USER, *member, 0, arena, &user, err);
        *has_others = !user.name || is_other(user.id, users);
    }
    if (code || *has_others || is_listed(group->id))
        return code;
    code = account_find(ACCOUNT_USER, group->name, 0, arena, &user, err);
    *has_others = !user.name || is_other(user.id, users) || user.group != group->id;
    return code;
}

int group_has_others(gid_t gid, const uid_t users[2], bool *has_others, struct error *err)
{
    struct arena scratch = {0};
    struct unix_account group;
    *has_others = false;
    int code = account_find(ACCOUNT_GROUP, NULL, gid, &scratch, &group, err);
    if (!code && group.name)
        code = names_others(&group, users, &scratch, has_others, err);
    if (!code && !*has_others)
        *has_others = is_primary_of_other(gid, users);
    arena_free(&scratch);
    return code;
}
