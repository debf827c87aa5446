#include "filters/request.h"

#include "base/limits.h"

static char *path_in(struct arena *arena, const char *folder, struct text name)
{
    return arena_printf(arena, "%s%s%.*s", folder, *folder ? "/" : "", (int)name.len, name.data);
}

/* Tries the first `len` bytes of the name as a table. */
static int try_table(struct request *request, const char *folder, const char *name, size_t len,
                     struct target *target, struct error *err)
{
    struct text stem = {name, len};
    if (!catalog_is_table_name(stem))
        return ENOENT;
    const char *path = path_in(request->arena, folder, stem);
    if (!path)
        return fail_memory(err);
    target->keys = name + len;
    return catalog_table(request->reader, &request->auths, path, request->arena, &target->table,
                         err);
}

/* A table's own name may hold `?` or `@`, so the longest reading that exists wins. */
static int find_target(struct request *request, const char *folder, const char *name,
                       struct target *target, struct error *err)
{
    size_t len = strlen(name);
    int rc = try_table(request, folder, name, len, target, err);
    for (size_t at = query_is_probe(name) ? 0 : len; rc == ENOENT && at-- > 1;)
        if (name[at] == '?' || name[at] == '@')
            rc = try_table(request, folder, name, at, target, err);
    if (rc == ENOENT)
        return fail(err, ENOENT, "no such table");
    return rc ? rc : query_parse(request->arena, target->keys, &target->query, err);
}

static int choose_auths(struct request *request, const char *list, struct error *err)
{
    request->auths = (struct auths){0};
    if (auths_parse(&request->auths, request->arena, list, err))
        return fail_within(err, "auths");
    for (size_t i = 0; i < request->auths.count; i++)
        if (!auths_has(&request->reader->auths, request->auths.tokens[i]))
            return fail(err, EACCES, "auths: you do not hold '%s'",
                        text_shown(request->auths.tokens[i]).string);
    return 0;
}

int request_resolve(struct request *request, struct arena *arena, const struct reader *reader,
                    const char *folder, const char *name, struct error *err)
{
    if (strlen(name) > MAX_VIEW_NAME)
        return fail(err, E2BIG, "a view's name may have %d bytes at most", MAX_VIEW_NAME);
    *request = (struct request){arena, reader, path_in(arena, folder, text_of(name)), reader->auths,
                                .target.keys = ""};
    if (!request->path)
        return fail_memory(err);
    name = request->path + strlen(request->path) - strlen(name);
    struct target *target = &request->target;
    int rc = find_target(request, folder, name, target, err);
    if (rc || !target->query.auths)
        return rc;
    rc = choose_auths(request, target->query.auths, err);
    return rc ? rc : find_target(request, folder, name, target, err);
}

int request_identify(const struct request *request, struct view_identity *identity,
                     struct error *err)
{
    const struct table_entry *table = &request->target.table;
    /* The reader is shown the version, so no size goes into it; nor an inode, which may differ
     * from one machine to the next. */
    struct digester shown, key;
    digest_begin(&shown);
    digest_begin(&key);
    digest_add(&shown, &request->reader->policy_digest, sizeof(struct digest));
    auths_digest(&request->reader->auths, &shown);
    digest_add_string(&shown, table->file);
    digest_add(&shown, &table->settings, sizeof table->settings);
    digest_add_number(&shown, (uint64_t)table->stamp.modified);
    digest_add_number(&shown, (uint64_t)table->stamp.changed);
    digest_add_string(&key, table->path);
    digest_add(&key, &table->stamp, sizeof table->stamp);
    struct digest version = digest_end(&shown);
    digest_add(&key, &version, sizeof version);
    digest_add_string(&key, request->path);
    *identity =
        (struct view_identity){digest_end(&key), digest_hex(&version), table->stamp.modified};

    const char *wanted = request->target.query.version;
    if (wanted && strcmp(wanted, identity->version.string) != 0)
        return fail(err, ESTALE, "version '%s' is gone", text_shown(text_of(wanted)).string);
    return 0;
}
