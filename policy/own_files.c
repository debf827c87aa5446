#include "policy/own_files.h"

#include <limits.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/util.h"
#include "policy/site_state.h"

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

/* A file of records is named from DATA, and gets its whole path here. */
static int add_records(struct policy *policy, const struct root *root, const char **file,
                       struct error *err)
{
    if (!*file)
        return 0;
    if (**file != '/')
        *file = arena_printf(&policy->arena, "%s/%s", root->path, *file);
    return add_file(policy, root, *file, false, err);
}

int own_files_list(struct policy *policy, const struct root *root, struct error *err)
{
    const char *named[] = {policy->path, policy->key_file, policy->audit};
    int code = 0;
    for (size_t i = 0; !code && i < sizeof named / sizeof *named; i++)
        code = named[i] ? add_file(policy, root, named[i], false, err) : 0;
    for (size_t i = 0; !code && i < policy->filters.count; i++)
        code = add_file(policy, root, policy->filters.items[i].run[0], true, err);
    for (size_t i = 0; !code && i < policy->tables.count; i++)
        code = add_records(policy, root, &policy->tables.items[i].consents, err);
    for (size_t i = 0; !code && i < policy->grants.count; i++)
        code = add_records(policy, root, &policy->grants.items[i].file, err);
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

bool own_files_compare(const struct policy *policy, const struct stat *status, bool *is_own)
{
    *is_own = policy->path && is_same_file(status, &policy->status); /* as it was loaded */
    for (size_t i = 0; !*is_own && i < policy->own_file_count; i++) {
        struct stat now;
        if (stat(policy->own_files[i].path, &now) == 0)
            *is_own = is_same_file(status, &now);
        else if (!catalog_is_absence() && errno != EACCES)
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
        if (!(path = path_beside(arena, real, target)))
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

/* Knows copies of the policy's own files, by their names or by how they start. */

enum { SHORTEST_POLICY = 16 };

/* A table that only shares the name, as another program's `audit.log` does, is judged by its first
 * line. A name with no ending, such as `audit`, says too little. */
static bool extends(const char *name, const char *own, bool is_raw)
{
    size_t len = strlen(own);
    name += *name == '#';
    return strchr(own, '.') && strncasecmp(name, own, len) == 0 &&
           (name[len] ? !ascii_letter(name[len]) : is_raw);
}

bool own_files_resemble(const struct policy *policy, const char *file, bool is_raw)
{
    const char *name = basename(file);
    for (size_t i = 0; i < policy->own_file_count; i++)
        if (!policy->own_files[i].is_program &&
            extends(name, basename(policy->own_files[i].path), is_raw))
            return true;
    return extends(name, DEFAULT_POLICY, is_raw);
}

static struct text take_line(const char **at)
{
    struct text line = {*at, strcspn(*at, "\r\n")};
    *at += line.len + strspn(*at + line.len, "\r\n");
    return text_trim(line);
}

static bool holds(struct text line, const char *part)
{
    return memmem(line.data, line.len, part, strlen(part)) != NULL;
}

static bool is_audit_line(struct text line)
{
    return cursor_take(&line, "{\"time\":\"") && holds(line, "\",\"uid\":") &&
           holds(line, ",\"event\":\"") && holds(line, ",\"view\":");
}

static bool is_consents_header(struct text line)
{
    static const char *const HEADINGS[] = {"subject", "purpose", "optional", "until"};
    unsigned found = 0;
    while (line.len) {
        struct text cell = cursor_skip(&line, MIN(strcspn(line.data, ",;\t|\""), line.len));
        for (size_t i = 0; i < COUNT_OF(HEADINGS); i++)
            found |= (unsigned)text_same_name(cell, text_of(HEADINGS[i])) << i;
        cursor_skip(&line, line.len > 0);
    }
    return found + 1 == 1U << COUNT_OF(HEADINGS);
}

/* Not `audit: type=1400 …` or `users: 5`, with which a log may start. */
static bool is_policy_line(struct text line)
{
    struct text key = cursor_skip(&line, MIN(strcspn(line.data, ":"), line.len));
    if (!policy_has_key(key) || !cursor_take(&line, ":"))
        return false;
    struct text value = text_trim((struct text){line.data, MIN(strcspn(line.data, "#"), line.len)});
    bool takes_path = text_equal(key, text_of("audit")) || text_equal(key, text_of("key_file"));
    return takes_path ? !holds(value, " ")
                      : !value.len || *value.data == '{' || cursor_take(&value, "[{");
}

bool own_files_recognise(const struct policy *policy, const char *top)
{
    size_t len = strlen(policy->start);
    if (len >= SHORTEST_POLICY && strncmp(top, policy->start, len) == 0)
        return true;
    struct text line = take_line(&top), rest = line;
    if (cursor_take(&rest, "cridfs-key-") || cursor_take(&rest, "# the cridfs policy") ||
        is_audit_line(line))
        return true;
    while (*top && (!line.len || *line.data == '#' || text_equal(line, text_of("---")) ||
                    cursor_take(&line, "sep=")))
        line = take_line(&top);
    return is_consents_header(line) || is_policy_line(line);
}
