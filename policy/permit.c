#include "policy/permit.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/util.h"
#include "labels/label.h"
#include "policy/own_files.h"
#include "policy/site_state.h"
#include "policy/sources.h"

static int refuse(struct error *err)
{
    return fail(err, EACCES, "you may not upload a file of this name");
}

static bool is_allowed(const struct reader *reader, const struct upload_rule *rule)
{
    return label_judge(text_of(rule->allow), &reader->auths) == LABEL_SHOWS;
}

static int check_absent(const struct reader *reader, const char *file, struct error *err)
{
    if (root_has(&reader->site->root, file, 0))
        return fail(err, EEXIST, "the name is taken, and an upload never replaces a file");
    return catalog_is_absence() ? 0 : catalog_fault(file, err);
}

static int check_folder(const struct reader *reader, const char *folder, struct error *err)
{
    int fd;
    int rc = catalog_open_folder(reader, folder, O_PATH, &fd, err);
    if (!rc)
        close(fd);
    return rc == ENOENT ? fail(err, EACCES, "an upload needs a folder that is in the data") : rc;
}

/* A packed file is matched by both its names. */
static int add_rules(const struct reader *reader, const char *file, const char *path,
                     struct permit *permit, struct error *err)
{
    const struct upload_rules *rules = &reader->policy->uploads;
    bool is_matched = false, is_at_odds = false;
    struct candidates found = {0};
    glob_index_find(&rules->index, file, &found);
    glob_index_find(&rules->index, path, &found);
    for (size_t i; candidates_next(&found, &i);) {
        const struct upload_rule *rule = &rules->items[i];
        if (!glob_matches(&rule->glob, file) && !glob_matches(&rule->glob, path))
            continue;
        if (!is_allowed(reader, rule))
            return refuse(err);
        is_matched = true;
        permit->max_size = MIN(permit->max_size, rule->max_size);
        if (rule->query && *rule->query) {
            is_at_odds |= permit->query && strcmp(permit->query, rule->query) != 0;
            permit->query = rule->query;
        }
    }
    if (is_at_odds)
        return fail(err, EACCES, "the policy's uploads give this name two different queries");
    return is_matched ? 0 : refuse(err);
}

static bool may_be_joined(const struct named_views *views, const char *name)
{
    for (size_t i = 0; i < views->count; i++) {
        const char *join =
            strstr(views->items[i].from ? views->items[i].from : views->items[i].process, "join=");
        if (join && (strstr(join, name) || strchr(join, '%')))
            return true;
    }
    return false;
}

static int refuse_shadow(struct error *err)
{
    return fail(err, EACCES, "a file of this name would shadow a table or a view");
}

static int check_unused(const struct reader *reader, const char *path, struct arena *arena,
                        struct error *err)
{
    bool is_taken = views_find(&reader->policy->views, text_of(path));
    int rc = is_taken ? 0 : catalog_is_taken(reader, path, arena, &is_taken, err);
    return !rc && is_taken ? refuse_shadow(err) : rc;
}

/* `x.csv.parquet` and `x.json.csv` are names for tables that have no such file. */
static int check_stem_unused(const struct reader *reader, const char *path, struct arena *arena,
                             struct error *err)
{
    const char *file, *sheet;
    int rc = source_split_path(path, arena, &file, &sheet, err);
    if (!rc && !file && source_format_of(path) == SOURCE_PARQUET &&
        !(file = arena_copy(arena, path, strlen(path) - strlen(".parquet"))))
        rc = fail_memory(err);
    return rc || !file || sheet ? rc : check_unused(reader, file, arena, err);
}

int permit_is_free(const struct reader *reader, const struct table_entry *entry,
                   struct arena *arena, struct error *err)
{
    const struct named_views *views = &reader->policy->views;
    int rc = check_absent(reader, entry->file, err);
    if (rc)
        return rc;
    if (views_make_folder(views, entry->path) || strcmp(entry->path, "view") == 0)
        return refuse_shadow(err);
    if ((rc = check_stem_unused(reader, entry->path, arena, err)))
        return rc;
    rc = check_unused(reader, entry->path, arena, err);
    /* A join looks beside its table first, so a file there would take the place of one at the top.
     */
    for (const char *name = entry->path; !rc && (name = strchr(name, '/'));)
        if (may_be_joined(views, ++name))
            rc = check_unused(reader, name, arena, err);
    return rc;
}

static int check_not_own(const struct reader *reader, const char *file, struct arena *arena,
                         struct error *err)
{
    bool is_own = strcasecmp(file, DEFAULT_POLICY) == 0;
    int rc =
        is_own ? 0
               : own_files_foresee(reader->policy, &reader->site->root, file, arena, &is_own, err);
    return is_own ? fail(err, EACCES, "the policy keeps this name for its own use") : rc;
}

int permit_file(const struct reader *reader, const char *folder, const char *name,
                struct arena *arena, struct permit *permit, struct error *err)
{
    *permit = (struct permit){.max_size = INT64_MAX};
    if (!*name || *name == '.' || strchr(name, '/') || strlen(name) > NAME_MAX)
        return refuse(err);
    const char *file = arena_printf(arena, "%s%s%s", folder, *folder ? "/" : "", name);
    const char *path = file ? catalog_served_name(reader, file, arena) : NULL;
    int rc = path ? add_rules(reader, file, path, permit, err) : fail_memory(err);
    if (rc || (rc = check_folder(reader, folder, err)) ||
        (rc = check_not_own(reader, file, arena, err)) ||
        (rc = check_not_own(reader, path, arena, err)))
        return rc;
    rc = catalog_foresee(reader, file, arena, &permit->entry, err);
    return rc ? rc : permit_is_free(reader, &permit->entry, arena, err);
}

/* Whether it may match some name directly in the folder. */
static bool reaches(const struct glob *glob, const char *folder)
{
    if (glob->at_any_depth || (*folder && glob_matches(glob, folder)))
        return true;
    size_t depth = 0, fixed = 0;
    for (const char *rest = folder; *rest; depth++)
        path_next(&rest);
    for (size_t i = 0; i < glob->count; i++)
        fixed += !text_equal(glob->names[i], text_of("**"));
    if (depth == 0)
        return fixed <= 1;
    struct glob above = {glob->names, glob->count - 1, false};
    return (fixed < glob->count || depth == above.count) &&
           (above.count == 0 || glob_matches(&above, folder));
}

int permit_folder(const struct reader *reader, const char *folder, struct permit *permit,
                  struct error *err)
{
    const struct upload_rules *rules = &reader->policy->uploads;
    *permit = (struct permit){0};
    struct candidates found = {0};
    glob_index_find_beneath(&rules->index, folder, &found);
    for (size_t i; candidates_next(&found, &i);)
        if (is_allowed(reader, &rules->items[i]) && reaches(&rules->items[i].glob, folder))
            permit->max_size = MAX(permit->max_size, MIN(rules->items[i].max_size, INT64_MAX));
    return permit->max_size ? check_folder(reader, folder, err)
                            : fail(err, EACCES, "you may not upload to this folder");
}
