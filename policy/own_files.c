#include "policy/own_files.h"

#include <limits.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

static int add_file(struct policy *policy, const struct root *root, const char *path,
                    struct error *err)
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
        (struct own_file){path, root_relative(root, real)};
    return 0;
}

int own_files_list(struct policy *policy, const struct root *root, struct error *err)
{
    const char *named[] = {policy->path, policy->key_file, policy->audit};
    int code = 0;
    for (size_t i = 0; !code && i < sizeof named / sizeof *named; i++)
        code = named[i] ? add_file(policy, root, named[i], err) : 0;
    for (size_t i = 0; !code && i < policy->filters.count; i++)
        code = add_file(policy, root, policy->filters.items[i].run[0], err);
    for (size_t i = 0; !code && i < policy->tables.count; i++) {
        const char **consents = &policy->tables.items[i].consents;
        if (!*consents)
            continue;
        if (**consents != '/')
            *consents = arena_printf(&policy->arena, "%s/%s", root->path, *consents);
        code = add_file(policy, root, *consents, err);
    }
    return code;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool own_files_include(const struct policy *policy, const char *file, const struct stat *status)
{
    if (status && policy->path && is_same_file(status, &policy->status)) /* as it was loaded */
        return true;
    for (size_t i = 0; i < policy->own_file_count; i++) {
        const struct own_file *own = &policy->own_files[i];
        struct stat now;
        if ((own->name_in_data && strcmp(file, own->name_in_data) == 0) ||
            (status && stat(own->path, &now) == 0 && is_same_file(status, &now)))
            return true;
    }
    return false;
}

/* Links that lead nowhere yet are followed too. In doubt, it does lead there. */
static bool would_lead_to(const struct root *root, const char *path, const char *file,
                          struct arena *arena)
{
    for (int links = 0; path && links < MOST_LINKS; links++) {
        const char *real = path_resolved(arena, path);
        if (!real)
            return errno == ENOMEM;
        const char *inside = root_relative(root, real);
        if (inside && strcasecmp(inside, file) == 0)
            return true;
        char target[PATH_MAX + 1] = "";
        if (readlink(real, target, PATH_MAX) <= 0)
            return false;
        int folder = *target == '/' ? 0 : (int)(strrchr(real, '/') + 1 - real);
        path = arena_printf(arena, "%.*s%s", folder, real, target);
    }
    return true;
}

bool own_files_would_include(const struct policy *policy, const struct root *root, const char *file,
                             struct arena *arena)
{
    for (size_t i = 0; i < policy->own_file_count; i++)
        if (would_lead_to(root, policy->own_files[i].path, file, arena))
            return true;
    return own_files_include(policy, file, NULL);
}
