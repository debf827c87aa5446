/* What is allowed in a site, but unlikely to be meant. */
#include <fcntl.h>
#include <unistd.h>

#include "policy/catalog.h"
#include "policy/site_state.h"
#include "policy/users.h"

static void warn_of_patterns(const struct reader *owner, struct arena *arena, struct buf *lines)
{
    const struct policy *policy = owner->policy;
    struct table_entry *tables;
    size_t count;
    struct error err;
    if (catalog_walk(owner, NULL, "", arena, &tables, &count, &err)) {
        buf_printf(lines, "%s\n", err.message);
        return;
    }
    for (size_t i = 0; i < policy->tables.count; i++) {
        const struct table_pattern *pattern = &policy->tables.items[i];
        size_t at = 0;
        while (at < count && !glob_matches(&pattern->glob, tables[at].path) &&
               !glob_matches(&pattern->glob, tables[at].file))
            at++;
        bool is_packed = pattern->text[catalog_unpacked_length(pattern->text)];
        if (at == count && !pattern->is_raw)
            buf_printf(lines, "%s:%u: the pattern '%s' matches nothing%s\n", policy->path,
                       pattern->line, text_shown(text_of(pattern->text)).string,
                       is_packed ? "; a compressed table is served without its .gz or .zst" : "");
    }
    if (policy->tables.count == 0)
        buf_printf(lines, "%s: no pattern under 'tables', so nothing is served\n", policy->path);
}

static void warn_of_accounts(const struct policy *policy, enum account_kind kind,
                             struct arena *arena, struct buf *lines)
{
    const struct grants *grants = kind == ACCOUNT_USER ? &policy->users : &policy->groups;
    for (size_t i = 0; i < grants->count; i++) {
        const struct grant *grant = &grants->items[i];
        struct account account;
        struct error err;
        arena_reset(arena);
        if (!grant->is_id && !account_find(kind, grant->name, 0, arena, &account, &err) &&
            !account.name)
            buf_printf(lines, "%s:%u: there is no %s '%s'\n", policy->path, grant->line,
                       kind == ACCOUNT_USER ? "user" : "group",
                       text_shown(text_of(grant->name)).string);
    }
}

/* Whether DATA, and every folder above it, lets in more than its owner. */
static bool is_open_to_others(const struct root *root, struct arena *arena)
{
    char *path = arena_string(arena, root->path);
    for (char *slash; path && (slash = strrchr(path, '/')); *slash = '\0') {
        struct stat status;
        if (stat(path, &status) == 0 && !(status.st_mode & (S_IXGRP | S_IXOTH)))
            return false;
    }
    return true;
}

void site_warnings(struct site *site, struct buf *lines)
{
    struct policy *policy = site_policy(site);
    struct arena arena = {0};
    if (policy->path) {
        warn_of_patterns(&(struct reader){.site = site, .policy = policy}, &arena, lines);
        warn_of_accounts(policy, ACCOUNT_USER, &arena, lines);
        warn_of_accounts(policy, ACCOUNT_GROUP, &arena, lines);
        if (is_open_to_others(&site->root, &arena))
            buf_printf(lines, "other users could read %s directly; run chmod 700 on it\n",
                       site->root.path);
    } else if (faccessat(site->root.fd, "cridfs.yml", F_OK, 0) == 0) {
        buf_printf(lines, "%s/cridfs.yml is not read, so every table is served; name it %s\n",
                   site->root.path, DEFAULT_POLICY);
    }
    arena_free(&arena);
    policy_release(policy);
}
