/* Where new tables may appear, and where an open one has gone. */
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "policy/catalog.h"
#include "policy/site_state.h"

int moves_open_folder(const struct reader *reader, const char *path)
{
    return root_open_at(&reader->site->root, path, O_PATH | O_DIRECTORY);
}

static bool covers(const struct glob *glob, const struct table_entry *table)
{
    return glob_matches(glob, table->path) || glob_matches(glob, table->file);
}

/* The last name that an open file had, or NULL if that is outside DATA. */
static const char *name_of(const struct reader *reader, int fd, char path[PATH_MAX + 1])
{
    static const char DELETED[] = " (deleted)";
    ssize_t len = readlink(fd_path(fd).string, path, PATH_MAX);
    ssize_t stem = len - (ssize_t)strlen(DELETED);
    if (len <= 0)
        return NULL;
    path[len] = '\0';
    if (stem > 0 && strcmp(path + stem, DELETED) == 0)
        path[stem] = '\0';
    return root_relative(&reader->site->root, path);
}

bool moves_brought_settings(const struct reader *reader, const struct table_entry *table, int fd)
{
    char path[PATH_MAX + 1];
    const char *name = name_of(reader, fd, path);
    const struct table_patterns *patterns = &reader->policy->tables;
    struct candidates found = {0};
    if (name)
        glob_index_find(&patterns->index, name, &found);
    for (const struct table_pattern *pattern; (pattern = tables_next(patterns, &found));)
        if (!pattern->is_empty && glob_matches(&pattern->glob, name) &&
            !covers(&pattern->glob, table))
            return true;
    return false;
}

static struct digest settings_of(const struct reader *reader, const struct table_entry *table)
{
    const struct table_patterns *patterns = &reader->policy->tables;
    struct digester settings;
    bool is_served = false;
    digest_begin(&settings);
    struct candidates found = {0};
    glob_index_find(&patterns->index, table->path, &found);
    glob_index_find(&patterns->index, table->file, &found);
    for (const struct table_pattern *pattern; (pattern = tables_next(patterns, &found));) {
        if (!covers(&pattern->glob, table))
            continue;
        is_served |= pattern->serves_tables;
        if (!pattern->is_empty)
            digest_add(&settings, &pattern->digest, sizeof pattern->digest);
    }
    digest_add(&settings, &is_served, sizeof is_served);
    return digest_end(&settings);
}

bool moves_same_settings(const struct reader *old, const struct reader *new,
                         const struct table_entry *table)
{
    if (old->today != new->today && (table->spec.rule_day || table->spec.mask_day))
        return false;
    if (digest_equal(&old->policy_digest, &new->policy_digest))
        return true;
    struct digest before = settings_of(old, table), after = settings_of(new, table);
    return digest_equal(&before, &after);
}
