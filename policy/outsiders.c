/* Each file is judged by its owner, its mode and its access list, and counts only if every folder
 * above it lets some other user through. Those need not be one and the same user, so a doubt ends
 * in a refusal. */
#include "policy/outsiders.h"

#include <endian.h>
#include <limits.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include "base/file.h"
#include "policy/users.h"

#define ACCESS_LIST "system.posix_acl_access"

struct access_survey {
    uid_t insiders[2]; /* besides root */
    struct arena arena;
    /* What the last look found: who has the access, and the command that takes it away. */
    const char *who, *remedy;
};

static bool is_outsider(const struct access_survey *survey, uid_t uid)
{
    return uid != 0 && uid != survey->insiders[0] && uid != survey->insiders[1];
}

static int note(struct access_survey *survey, const char *who, const char *remedy,
                struct error *err)
{
    survey->who = who;
    survey->remedy = remedy;
    return who ? 0 : fail_memory(err);
}

static int look_at_user(struct access_survey *survey, uid_t uid, const char *remedy,
                        struct error *err)
{
    if (!is_outsider(survey, uid))
        return 0;
    return note(survey, arena_printf(&survey->arena, "uid %u", uid), remedy, err);
}

static int look_at_group(struct access_survey *survey, gid_t gid, const char *remedy,
                         struct error *err)
{
    bool has_others;
    int code = group_has_others(gid, survey->insiders, &has_others, err);
    if (code || !has_others)
        return code;
    return note(survey, arena_printf(&survey->arena, "the members of gid %u", gid), remedy, err);
}

/* Where there is a list, the mode's bits for the group are its mask. `wanted` is within that. */
static int look_at_list(struct access_survey *survey, const char *path, gid_t group, mode_t wanted,
                        struct error *err)
{
    enum { HEADER = sizeof(struct posix_acl_xattr_header) };
    char *list = arena_alloc(&survey->arena, XATTR_SIZE_MAX);
    if (!list)
        return fail_memory(err);
    ssize_t size = getxattr(path, ACCESS_LIST, list, XATTR_SIZE_MAX);
    if (size < 0 && errno != ENODATA && errno != ENOTSUP)
        return fail_system(err, "cannot read the access list of %s", path);
    if (size <= HEADER)
        return look_at_group(survey, group, "chmod go-w", err);
    const struct posix_acl_xattr_entry *entries = (const void *)(list + HEADER);
    int code = 0;
    for (size_t i = 0; !code && !survey->who && i < ((size_t)size - HEADER) / sizeof *entries;
         i++) {
        unsigned tag = le16toh(entries[i].e_perm) & wanted ? le16toh(entries[i].e_tag) : 0;
        id_t id = tag == ACL_GROUP_OBJ ? group : le32toh(entries[i].e_id);
        if (tag == ACL_USER)
            code = look_at_user(survey, id, "chmod go-w", err);
        else if (tag == ACL_GROUP || tag == ACL_GROUP_OBJ)
            code = look_at_group(survey, id, "chmod go-w", err);
    }
    return code;
}

/* Sets `who` if an outsider has any of the access in `wanted`, which is of S_IRWXO. An owner can
 * take any access. */
static int look_at(struct access_survey *survey, const char *path, mode_t wanted, struct error *err)
{
    struct stat status;
    survey->who = NULL;
    if (stat(path, &status) != 0)
        return fail_system(err, "cannot look at %s", path);
    int code = look_at_user(survey, status.st_uid, "chown root", err);
    if (code || survey->who)
        return code;
    if (status.st_mode & wanted)
        return note(survey, "all users", "chmod go-w", err);
    wanted &= status.st_mode >> 3;
    return wanted ? look_at_list(survey, path, status.st_gid, wanted, err) : 0;
}

/* Takes back what was found of `real`, which has no link in it, if no outsider can get there. */
static int drop_if_unreachable(struct access_survey *survey, const char *real, struct error *err)
{
    const char *who = survey->who, *remedy = survey->remedy;
    int code = 0;
    for (const char *slash = real; !code && survey->who && (slash = strchr(slash + 1, '/'));) {
        const char *above = arena_copy(&survey->arena, real, (size_t)(slash - real));
        code = above ? look_at(survey, above, S_IXOTH, err) : fail_memory(err);
    }
    return code || !survey->who ? code : note(survey, who, remedy, err);
}

/* Sets `who` if an outsider can replace an entry of the folder. Under the sticky bit only the
 * folder's owner and the entry's can. */
static int look_at_folder(struct access_survey *survey, const char *folder,
                          const struct stat *entry, struct error *err)
{
    struct stat status;
    struct statvfs volume;
    survey->who = NULL;
    if (stat(folder, &status) != 0 || statvfs(folder, &volume) != 0)
        return fail_system(err, "cannot look at %s", folder);
    if (volume.f_flag & ST_RDONLY)
        return 0;
    bool is_guarded = (status.st_mode & S_ISVTX) && !is_outsider(survey, entry->st_uid);
    int code = look_at(survey, folder, is_guarded ? 0 : S_IWOTH, err);
    return code ? code : drop_if_unreachable(survey, folder, err);
}

/* A path, followed a name at a time as the kernel would. */
struct walk {
    const char *real; /* so far, with no link in it; "" is the top */
    const char *rest;
    int links;
};

static int follow_link(struct walk *walk, const char *link, struct arena *arena, struct error *err)
{
    char target[PATH_MAX + 1] = "";
    errno = ELOOP;
    if (++walk->links > MOST_LINKS || readlink(link, target, PATH_MAX) < 0)
        return fail_system(err, "cannot follow %s", link);
    walk->real = *target == '/' ? "" : walk->real;
    walk->rest = arena_printf(arena, "%s/%s", target, walk->rest);
    return walk->rest ? 0 : fail_memory(err);
}

/* Stays where it is, with `who` set, if an outsider can replace the next name. */
static int step(struct access_survey *survey, struct walk *walk, struct error *err)
{
    struct text name = path_next(&walk->rest);
    if (name.len == 0 || text_equal(name, text_of(".")))
        return 0;
    if (text_equal(name, text_of(".."))) {
        const char *slash = strrchr(walk->real, '/');
        walk->real =
            arena_copy(&survey->arena, walk->real, slash ? (size_t)(slash - walk->real) : 0);
        return walk->real ? 0 : fail_memory(err);
    }
    const char *next =
        arena_printf(&survey->arena, "%s/%.*s", walk->real, (int)name.len, name.data);
    struct stat status;
    if (!next)
        return fail_memory(err);
    if (lstat(next, &status) != 0)
        return fail_system(err, "cannot look at %s", next);
    int code = look_at_folder(survey, *walk->real ? walk->real : "/", &status, err);
    if (code || survey->who)
        return code;
    if (S_ISLNK(status.st_mode))
        return follow_link(walk, next, &survey->arena, err);
    walk->real = next;
    return 0;
}

static int check_policy(struct access_survey *survey, const struct policy *policy, const char *path,
                        struct error *err)
{
    if (policy->status.st_mode & S_IWOTH) /* wherever it lies, since it may have another name */
        return fail(err, EINVAL, "the policy is writable by others; run chmod o-w on it");
    struct walk walk = {"", policy->status.st_nlink ? path : "", 0};
    int code = 0;
    while (!code && !survey->who && *walk.rest)
        code = step(survey, &walk, err);
    if (code)
        return code;
    if (survey->who)
        return fail(err, EINVAL,
                    "%s can replace the policy, through the folder %s; run %s on that folder, or "
                    "keep the policy elsewhere",
                    survey->who, *walk.real ? walk.real : "/", survey->remedy);
    code = look_at(survey, fd_path(policy->fd).string, S_IWOTH, err);
    if (!code && *walk.real && policy->status.st_nlink == 1)
        code = drop_if_unreachable(survey, walk.real, err);
    if (code || !survey->who)
        return code;
    return fail(err, EINVAL, "the policy is writable by %s; run %s on it", survey->who,
                survey->remedy);
}

int outsiders_check_policy(const struct policy *policy, const char *path, struct error *err)
{
    struct access_survey survey = {.insiders = {geteuid(), policy->status.st_uid}};
    int code = check_policy(&survey, policy, path, err);
    arena_free(&survey.arena);
    return code ? fail_within(err, "%s", policy->path) : 0;
}

/* Leave to search is enough, since the mount tells the tables' names. The tables' own modes do not
 * count, since tomorrow's may have any. */
static int check_closed(const struct root *root, const char *advice, struct error *err)
{
    struct stat status;
    if (fstat(root->fd, &status) != 0)
        return fail_system(err, "cannot look at %s", root->path);
    struct access_survey survey = {.insiders = {geteuid(), status.st_uid}};
    int code = look_at(&survey, fd_path(root->fd).string, S_IROTH | S_IXOTH, err);
    if (!code)
        code = drop_if_unreachable(&survey, root->path, err);
    if (!code && survey.who)
        code = fail(err, EINVAL, "other users could read %s directly (%s); run chmod 700 on it%s",
                    root->path, survey.who, advice);
    arena_free(&survey.arena);
    return code;
}

static bool needs_closed_data(const struct policy *policy)
{
    return policy_is_shared(policy) && policy_protects(policy);
}

int outsiders_check_data(const struct policy *policy, const struct root *root, struct error *err)
{
    return needs_closed_data(policy) ? check_closed(root, ", or mount with --open-data", err) : 0;
}

void outsiders_warn_of_data(const struct policy *policy, const struct root *root, struct buf *lines)
{
    struct error err;
    if (check_closed(root, needs_closed_data(policy) ? ", or it mounts only with --open-data" : "",
                     &err))
        buf_printf(lines, "%s\n", err.message);
}
