#include "policy/own_files.h"

#include <limits.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

static int add_file(struct policy *policy, const struct root *root, const char *path,
                    bool is_program, struct error *err)
{
    for (size_t i = 0; path && i < policy->own_file_count; i++)
        if (strcmp(policy->own_files[i].path, path) == 0)
            return 0;
    const char *real = path ? path_resolved(&policy->arena, path) : NULL;
    if (!real && path && errno != ENOMEM)
        real = path; /* whoever needs the file says what is wrong with it */
    policy->own_files = arena_extend(&policy->arena, policy->own_files, policy->own_file_count,
                                     sizeof *policy->own_files);
    if (!real || !policy->own_files)
        return fail_memory(err);
    policy->own_files[policy->own_file_count++] =
        (struct own_file){path, root_relative(root, real), is_program};
    return 0;
}

int own_files_list(struct policy *policy, const struct root *root, struct error *err)
{
    const char *named[] = {policy->path, policy->key_file, policy->audit};
    int code = 0;
    for (size_t i = 0; !code && i < sizeof named / sizeof *named; i++)
        code = named[i] ? add_file(policy, root, named[i], false, err) : 0;
    for (size_t i = 0; !code && i < policy->filters.count; i++)
        code = add_file(policy, root, policy->filters.items[i].run[0], true, err);
    for (size_t i = 0; !code && i < policy->tables.count; i++) {
        const char **consents = &policy->tables.items[i].consents;
        if (!*consents)
            continue;
        if (**consents != '/')
            *consents = arena_printf(&policy->arena, "%s/%s", root->path, *consents);
        code = add_file(policy, root, *consents, false, err);
    }
    return code;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool own_files_have_name(const struct policy *policy, const char *file)
{
    for (size_t i = 0; i < policy->own_file_count; i++) {
        const char *name = policy->own_files[i].name_in_data;
        if (name && strcmp(file, name) == 0)
            return true;
    }
    return false;
}

/* Whether errno says that a path leads to nothing, and not that the system is in trouble. */
static bool leads_nowhere(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG ||
           errno == EACCES;
}

bool own_files_compare(const struct policy *policy, const struct stat *status, bool *is_own)
{
    *is_own = policy->path && is_same_file(status, &policy->status); /* as it was loaded */
    for (size_t i = 0; !*is_own && i < policy->own_file_count; i++) {
        struct stat now;
        if (stat(policy->own_files[i].path, &now) == 0)
            *is_own = is_same_file(status, &now);
        else if (!leads_nowhere())
            return false;
    }
    return true;
}

/* Links that lead nowhere yet are followed too. Too many of them are taken to lead there. */
static int would_lead_to(const struct root *root, const char *path, const char *file,
                         struct arena *arena, bool *leads, struct error *err)
{
    for (int links = 0; links < MOST_LINKS; links++) {
        const char *real = path_resolved(arena, path);
        if (!real)
            return errno == ENOMEM ? fail_memory(err) : 0;
        const char *inside = root_relative(root, real);
        if (inside && strcasecmp(inside, file) == 0)
            break;
        char target[PATH_MAX + 1] = "";
        if (readlink(real, target, PATH_MAX) <= 0)
            return 0;
        int folder = *target == '/' ? 0 : (int)(strrchr(real, '/') + 1 - real);
        if (!(path = arena_printf(arena, "%.*s%s", folder, real, target)))
            return fail_memory(err);
    }
    *leads = true;
    return 0;
}

int own_files_foresee(const struct policy *policy, const struct root *root, const char *file,
                      struct arena *arena, bool *is_own, struct error *err)
{
    int code = 0;
    *is_own = own_files_have_name(policy, file);
    for (size_t i = 0; !code && !*is_own && i < policy->own_file_count; i++)
        code = would_lead_to(root, policy->own_files[i].path, file, arena, is_own, err);
    return code;
}
