/* What is allowed in a site, but unlikely to be meant. */
#include <unistd.h>

#include "policy/catalog.h"
#include "policy/outsiders.h"
#include "policy/site_state.h"
#include "policy/sources.h"
#include "policy/users.h"

/* Such a pattern is for files that are yet to come, or only withholds. */
static bool may_match_nothing(const struct policy *policy, const struct table_pattern *pattern)
{
    return pattern->sets_raw || (pattern->list.items && !pattern->list.count) ||
           text_map_get(&policy->uploads.by_pattern, text_of(pattern->text));
}

static void note_matches(const struct table_patterns *patterns, const char *path, bool *is_matched)
{
    struct candidates found = {0};
    glob_index_find(&patterns->index, path, &found);
    for (size_t i; candidates_next(&found, &i);)
        is_matched[i] = is_matched[i] || glob_matches(&patterns->items[i].glob, path);
}

static const char *hint_for(const char *pattern)
{
    if (pattern[catalog_unpacked_length(pattern)])
        return "; a compressed table is served without its .gz or .zst";
    if (source_format_of(pattern) || strcasestr(pattern, ".xlsx/") ||
        strcasestr(pattern, ".json.") || strcasestr(pattern, ".xml."))
        return "; such a file is a table only where a pattern ends in its own extension, and none "
               "makes it raw";
    return "";
}

static void warn_of_patterns(const struct reader *owner, struct arena *arena, struct buf *lines)
{
    const struct policy *policy = owner->policy;
    struct table_entry *tables;
    size_t count;
    struct error err;
    bool *is_matched = ARENA_NEW(arena, bool, policy->tables.count);
    if (is_matched ? catalog_walk(owner, NULL, "", arena, &tables, &count, &err)
                   : fail_memory(&err)) {
        buf_printf(lines, "%s\n", err.message);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        note_matches(&policy->tables, tables[i].path, is_matched);
        note_matches(&policy->tables, tables[i].file, is_matched);
    }
    for (size_t i = 0; i < policy->tables.count; i++) {
        const struct table_pattern *pattern = &policy->tables.items[i];
        if (!is_matched[i] && !may_match_nothing(policy, pattern))
            buf_printf(lines, "%s:%u: the pattern '%s' matches nothing%s\n", policy->path,
                       pattern->line, text_shown(text_of(pattern->text)).string,
                       hint_for(pattern->text));
    }
    if (policy->tables.count == 0)
        buf_printf(lines, "%s: no pattern under 'tables', so nothing is served\n", policy->path);
}

/* Why a table that a pattern matches is not served, or NULL if none matches. */
static const char *why_passed_over(const struct policy *policy, const struct table_entry *file)
{
    const char *why = NULL;
    struct candidates found = {0};
    glob_index_find(&policy->tables.index, file->path, &found);
    for (const struct table_pattern *pattern; (pattern = tables_next(&policy->tables, &found));) {
        if (!glob_matches(&pattern->glob, file->path))
            continue;
        if (pattern->serves_tables)
            return "it looks like a copy of a policy, a key, a consents file or an audit log, or "
                   "is a link to a table that is not served";
        why = "a pattern with only 'raw' serves no table; give it a pattern of its own";
    }
    return why;
}

static void warn_of_unserved(const struct reader *owner, struct arena *arena, struct buf *lines)
{
    struct table_entry *files, table;
    size_t count;
    struct error err;
    if (catalog_walk_files(owner, arena, &files, &count, &err))
        return; /* warn_of_patterns() has told why */
    for (size_t i = 0; i < count; i++) {
        const char *why = files[i].is_raw ? NULL : why_passed_over(owner->policy, &files[i]);
        if (why && catalog_table(owner, NULL, files[i].path, arena, &table, &err) == ENOENT)
            buf_printf(lines, "%s is not served: %s\n", text_shown(text_of(files[i].path)).string,
                       why);
    }
}

static void warn_of_accounts(const struct policy *policy, enum account_kind kind,
                             struct arena *arena, struct buf *lines)
{
    const struct holders *holders = kind == ACCOUNT_USER ? &policy->users : &policy->groups;
    for (size_t i = 0; i < holders->count; i++) {
        const struct holder *holder = &holders->items[i];
        struct unix_account account;
        struct error err;
        arena_reset(arena);
        if (!holder->is_id && !account_find(kind, holder->name, 0, arena, &account, &err) &&
            !account.name)
            buf_printf(lines, "%s:%u: there is no %s '%s'\n", policy->path, holder->line,
                       kind == ACCOUNT_USER ? "user" : "group",
                       text_shown(text_of(holder->name)).string);
    }
}

void site_warnings(struct site *site, struct buf *lines)
{
    struct policy *policy = site_policy(site);
    struct arena arena = {0};
    if (policy->path) {
        const struct reader owner = {.site = site, .policy = policy};
        warn_of_patterns(&owner, &arena, lines);
        warn_of_unserved(&owner, &arena, lines);
        warn_of_accounts(policy, ACCOUNT_USER, &arena, lines);
        warn_of_accounts(policy, ACCOUNT_GROUP, &arena, lines);
        outsiders_warn_of_data(policy, &site->root, lines);
    } else if (faccessat(site->root.fd, "cridfs.yml", F_OK, 0) == 0) {
        buf_printf(lines, "%s/cridfs.yml is not read, so every table is served; name it %s\n",
                   site->root.path, DEFAULT_POLICY);
    }
    arena_free(&arena);
    policy_release(policy);
}
