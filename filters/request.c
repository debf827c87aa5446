#include "filters/request.h"

#include "base/limits.h"
#include "base/util.h"

static char *path_in(struct arena *arena, const char *folder, struct text name)
{
    return arena_printf(arena, "%s%s%.*s", folder, *folder ? "/" : "", (int)name.len, name.data);
}

static int try_table(struct request *request, struct target *target, struct error *err)
{
    if (!(target->tables = ARENA_NEW(request->arena, struct table_entry, 1)))
        return fail_memory(err);
    target->kind = TARGET_TABLE;
    target->table_count = 1;
    return catalog_table(request->reader, &request->auths, target->path, request->arena,
                         target->tables, err);
}

/* `view` at the top is the top itself, unless DATA has a folder of that name. */
static int try_folder(struct request *request, struct target *target, struct error *err)
{
    struct stamp stamp;
    int rc = catalog_folder(request->reader, target->path, &stamp, err);
    if (rc == ENOENT && strcmp(target->path, "view") == 0)
        target->path = "";
    else if (rc)
        return rc;
    target->kind = TARGET_FOLDER;
    return catalog_walk(request->reader, &request->auths, target->path, request->arena,
                        &target->tables, &target->table_count, err);
}

/* Tries the first `len` bytes of the name. */
static int try_stem(struct request *request, const char *folder, const char *name, size_t len,
                    struct target *target, struct error *err)
{
    struct text stem = {name, len};
    *target = (struct target){.path = path_in(request->arena, folder, stem), .keys = name + len};
    if (!target->path)
        return fail_memory(err);
    int rc = catalog_is_table_name(stem) ? try_table(request, target, err) : ENOENT;
    return rc == ENOENT && *target->keys ? try_folder(request, target, err) : rc;
}

/* A table's own name may hold `?` or `@`, so the longest reading that exists wins. */
static int find_target(struct request *request, const char *folder, const char *name,
                       struct target *target, struct error *err)
{
    size_t len = strlen(name);
    int rc = try_stem(request, folder, name, len, target, err);
    for (size_t at = query_is_probe(name) ? 0 : len; rc == ENOENT && at-- > 1;)
        if (name[at] == '?' || name[at] == '@')
            rc = try_stem(request, folder, name, at, target, err);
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
    /* The reader is shown the version, so no size goes into it; nor an inode, which may differ
     * from one machine to the next. */
    struct digester shown, key;
    digest_begin(&shown);
    digest_begin(&key);
    digest_add(&shown, &request->reader->policy_digest, sizeof(struct digest));
    auths_digest(&request->reader->auths, &shown);
    int64_t modified = 0;
    for (size_t i = 0; i < request->target.table_count; i++) {
        const struct table_entry *table = &request->target.tables[i];
        digest_add_string(&shown, table->file);
        digest_add(&shown, &table->settings, sizeof table->settings);
        digest_add_number(&shown, (uint64_t)table->stamp.modified);
        digest_add_number(&shown, (uint64_t)table->stamp.changed);
        digest_add_string(&key, table->path);
        digest_add(&key, &table->stamp, sizeof table->stamp);
        modified = MAX(modified, table->stamp.modified);
    }
    struct digest version = digest_end(&shown);
    digest_add(&key, &version, sizeof version);
    digest_add_string(&key, request->path);
    *identity = (struct view_identity){digest_end(&key), digest_hex(&version), modified};

    const char *wanted = request->target.query.version;
    if (wanted && strcmp(wanted, identity->version.string) != 0)
        return fail(err, ESTALE, "version '%s' is gone", text_shown(text_of(wanted)).string);
    return 0;
}
