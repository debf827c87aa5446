/* cridfs upgrade: rewrites a policy that leaves tables or columns open.
 *
 * Each step's text is tried as a policy, in a file beside the real one, since its paths start
 * there. The real one is replaced only by a text that a mount would accept. */
#include "cli/upgrade/upgrade.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "policy/catalog.h"
#include "policy/root.h"
#include "query/validate.h"

#define ACL "system.posix_acl_access"

struct upgrade {
    struct arena arena;
    struct engine_options options;
    struct site *site; /* has the old policy */
    struct reader *owner;
    const struct policy *policy;
    struct text source;
    struct buf report;
};

static bool is_old_form(const struct policy *policy)
{
    for (size_t i = 0; i < policy->tables.count; i++)
        if (policy->tables.items[i].has_public || policy->tables.items[i].label_columns.count)
            return false;
    return true;
}

/* Takes the place of the policy's check. In the old form, every pattern served tables. */
static int accept_open(const struct policy *policy, struct error *err)
{
    for (size_t i = 0, count = is_old_form(policy) ? policy->tables.count : 0; i < count; i++)
        policy->tables.items[i].serves_tables = true;
    return validate_syntax(policy, err);
}

static int open_site(const struct engine_options *options, const char *config,
                     int (*validate)(const struct policy *, struct error *), struct site **site,
                     struct error *err)
{
    struct site_options wanted = {
        .data = options->data, .config = config, .index = options->index, .validate = validate};
    return site_open(&wanted, site, err);
}

static int count_tables(struct site *site, struct arena *arena, size_t *count, struct error *err)
{
    struct reader *owner;
    struct table_entry *tables;
    int rc = site_overseer(site, &owner, err);
    if (rc)
        return rc;
    rc = catalog_walk(owner, NULL, "", arena, &tables, count, err);
    reader_release(owner);
    return rc;
}

/* Such as `"*": {raw: true}`, but not `"*.png"`. */
static bool has_raw_catch_all(const struct policy *policy)
{
    for (size_t i = 0; is_old_form(policy) && i < policy->tables.count; i++) {
        const struct table_pattern *pattern = &policy->tables.items[i];
        if (policy->tables.protect && pattern->is_raw && !pattern->label &&
            !strchr(pattern->text, '.'))
            return true;
    }
    return false;
}

/* It is if a mount would refuse the policy, or would serve fewer tables than it once did. Where
 * that could come about, it is settled now, so that no later run publishes a copy. */
static int is_needed(struct upgrade *upgrade, bool *needed, struct error *err)
{
    struct site *strict;
    size_t before = 0, now = 0;
    int rc = open_site(&upgrade->options, upgrade->options.config, validate_policy, &strict, err);
    if ((*needed = rc == EINVAL) || rc)
        return *needed ? 0 : rc;
    if (!(rc = count_tables(upgrade->site, &upgrade->arena, &before, err)))
        rc = count_tables(strict, &upgrade->arena, &now, err);
    site_close(strict);
    *needed = now < before || has_raw_catch_all(upgrade->owner->policy);
    return rc;
}

/* With an ACL, the mode's group bits are only its mask, so they must not come alone. */
static bool copy_permissions(const struct policy *policy, int fd)
{
    char acl[XATTR_SIZE_MAX];
    ssize_t len = fgetxattr(policy->fd, ACL, acl, sizeof acl);
    fremovexattr(fd, ACL); /* one that the folder gave it */
    return fchown(fd, policy->status.st_uid, policy->status.st_gid) == 0 &&
           (len <= 0 || fsetxattr(fd, ACL, acl, (size_t)len, 0) == 0) &&
           fchmod(fd, policy->status.st_mode & ALLPERMS) == 0;
}

/* Makes `.NAME.KIND-XXXXXX` beside `path`, with the policy's owner and mode. */
static int write_beside(struct upgrade *upgrade, const char *path, const char *kind,
                        struct text text, char **made, struct error *err)
{
    const char *name = strrchr(path, '/') + 1;
    *made =
        arena_printf(&upgrade->arena, "%.*s.%s.%s-XXXXXX", (int)(name - path), path, name, kind);
    int fd = *made ? mkostemp(*made, O_CLOEXEC) : -1;
    if (fd < 0)
        return fail_system(err, "cannot make a file beside %s", path);
    bool is_written = append_fully(fd, text.data, text.len) &&
                      copy_permissions(upgrade->policy, fd) && fsync(fd) == 0;
    int rc = is_written ? 0 : fail_system(err, "cannot write %s", *made);
    close(fd);
    if (rc)
        unlink(*made);
    return rc;
}

static int name_columns(struct upgrade *upgrade, const char *config, struct text text,
                        struct buf *out, struct error *err)
{
    struct engine_options options = upgrade->options;
    options.config = config;
    options.validate = accept_open;
    struct document document;
    struct engine *engine;
    struct reader *owner;
    int rc = document_read(&document, &upgrade->arena, config, text, err);
    if (rc || (rc = engine_open(&options, &engine, err)))
        return rc;
    if (!(rc = site_overseer(engine->site, &owner, err))) {
        rc = upgrade_positions(engine, owner, &document, out, &upgrade->report, err);
        reader_release(owner);
    }
    engine_close(engine);
    return rc;
}

/* Tries the text as a mount would. Given `mended`, a refusal is answered with names for positions.
 */
static int try_text(struct upgrade *upgrade, struct text text, struct buf *mended,
                    struct error *err)
{
    char *trial;
    struct site *site;
    int rc = write_beside(upgrade, upgrade->policy->path, "new", text, &trial, err);
    if (rc)
        return rc;
    rc = open_site(&upgrade->options, trial, validate_policy, &site, err);
    if (!rc)
        site_close(site);
    else if (rc == EINVAL && mended)
        rc = name_columns(upgrade, trial, text, mended, err);
    unlink(trial);
    return rc;
}

static int replace_policy(struct upgrade *upgrade, struct text text, struct error *err)
{
    const char *real = path_resolved(&upgrade->arena, upgrade->policy->path);
    char *old, *new;
    int rc =
        real ? write_beside(upgrade, real, "old", upgrade->source, &old, err) : fail_memory(err);
    if (rc || (rc = write_beside(upgrade, real, "new", text, &new, err)))
        return rc;
    if (rename(new, real) != 0) {
        rc = fail_system(err, "cannot replace %s", real);
        unlink(new);
        return rc;
    }
    printf("%sWrote %s, and kept its old text as %s\n"
           "A new table or column is now served only once the policy names it. Next, run `cridfs "
           "check`.\n",
           buf_string(&upgrade->report), upgrade->policy->path, old);
    for (size_t i = 0; i < upgrade->policy->uploads.count; i++)
        fprintf(stderr,
                "cridfs: warning: an upload to '%s' is taken only if a pattern under 'tables' "
                "would serve it\n",
                upgrade->policy->uploads.items[i].pattern);
    return 0;
}

static int rewrite(struct upgrade *upgrade, struct error *err)
{
    const struct policy *policy = upgrade->policy;
    size_t size = (size_t)policy->status.st_size;
    char *source = arena_zeroed(&upgrade->arena, size + 1);
    if (!source || !read_fully(policy->fd, source, size, 0))
        return fail_system(err, "cannot read %s", policy->path);
    upgrade->source = (struct text){source, size};
    struct document document;
    struct buf closed = {0}, named = {0};
    int rc = document_read(&document, &upgrade->arena, policy->path, upgrade->source, err);
    if (!rc)
        rc = upgrade_tables(upgrade->owner, &document, &closed, &upgrade->report, err);
    if (!rc)
        rc = try_text(upgrade, text_of(buf_string(&closed)), &named, err);
    struct text text = text_of(buf_string(named.len ? &named : &closed));
    if (!rc && named.len)
        rc = try_text(upgrade, text, NULL, err);
    if (!rc)
        rc = replace_policy(upgrade, text, err);
    buf_free(&closed);
    buf_free(&named);
    return rc ? fail_within(err, "%s is left as it was", policy->path) : 0;
}

int command_upgrade(const struct invocation *call, struct error *err)
{
    struct upgrade upgrade = {.options = call->engine};
    bool needed = false;
    int rc = open_site(&call->engine, call->engine.config, accept_open, &upgrade.site, err);
    if (!rc && !(rc = site_overseer(upgrade.site, &upgrade.owner, err)))
        rc = is_needed(&upgrade, &needed, err);
    if (!rc) {
        upgrade.policy = upgrade.owner->policy;
        if (needed)
            rc = rewrite(&upgrade, err);
        else if (upgrade.policy->path)
            printf("%s needs no change\n", upgrade.policy->path);
        else
            printf("%s has no policy, so there is nothing to upgrade\n", call->engine.data);
    }
    reader_release(upgrade.owner);
    site_close(upgrade.site);
    buf_free(&upgrade.report);
    arena_free(&upgrade.arena);
    return rc;
}
