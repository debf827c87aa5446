#include "engine/upload.h"

#include <stdlib.h>

#include "engine/deploy.h"
#include "engine/validate_upload.h"
#include "index/store.h"
#include "policy/deployed.h"
#include "policy/policy.h"

/* What upload_prepare() leaves. */
struct prepared {
    struct arena arena;
    struct reader *reader;
    struct permit permit;
    const char *name;
    struct program_hash hash;
    struct deposit *deposit; /* NULL if there is nothing to publish */
};

struct upload {
    struct engine *engine;
    uid_t uid;
    uint64_t max_size;
    struct spill *staged; /* NULL after a failure */
    struct error failure;
    struct prepared prepared;
    char folder[];
};

/* So that `x.csv` and `x.csv.gz` cannot both find their name free. */
static pthread_mutex_t publishing = PTHREAD_MUTEX_INITIALIZER;

/* What takes a query may come later, so a name is refused by its shape, too. */
static bool reads_as_query(const struct reader *reader, const char *path, size_t name_at,
                           struct arena *arena)
{
    for (size_t at = name_at + 1; path[at]; at++) {
        if (path[at] != '?' && path[at] != '@')
            continue;
        const char *stem = arena_copy(arena, path, at);
        struct query query;
        struct stamp stamp;
        struct error ignored;
        if (!stem || !catalog_is_raw(reader, stem) || strcmp(stem, "view") == 0 ||
            views_find(&reader->policy->views, text_of(stem)) ||
            catalog_folder(reader, NULL, stem, &stamp, &ignored) != ENOENT ||
            query_parse(arena, path + at, &query, &ignored) != EINVAL)
            return true;
    }
    return false;
}

static int permit_name(const struct reader *reader, const char *folder, const char *name,
                       struct arena *arena, struct permit *permit, struct error *err)
{
    if (is_deploy_folder(folder)) {
        *permit = (struct permit){.max_size = reader->policy->deploy.max_size};
        return deployed_permit(reader, name, err);
    }
    int rc = permit_file(reader, folder, name, arena, permit, err);
    if (!rc && reads_as_query(reader, permit->entry.path, *folder ? strlen(folder) + 1 : 0, arena))
        return fail(err, EACCES, "the name of an upload may not read as a query");
    return rc;
}

int upload_permit(const struct reader *reader, const char *folder, const char *name,
                  struct error *err)
{
    struct arena arena = {0};
    int rc = permit_name(reader, folder, name, &arena, &(struct permit){0}, err);
    arena_free(&arena);
    return rc;
}

static int open_staged(struct upload *upload, struct error *err)
{
    struct share *share = engine_share(upload->engine, upload->uid);
    int rc = share_take_files(share, 1, err);
    if (!rc && (rc = spill_open(&share->disk, &upload->staged, err)))
        budget_give(&share->files, 1);
    return rc;
}

int upload_begin(struct engine *engine, struct reader *reader, const char *folder, const char *name,
                 struct upload **made, struct error *err)
{
    struct arena arena = {0};
    struct permit permit;
    int rc = *name == '.' && !is_deploy_folder(folder)
                 ? permit_folder(reader, folder, &permit, err)
                 : permit_name(reader, folder, name, &arena, &permit, err);
    arena_free(&arena);
    if (rc)
        return rc;
    size_t size = strlen(folder) + 1;
    struct upload *upload = malloc(sizeof *upload + size);
    if (!upload)
        return fail_memory(err);
    *upload = (struct upload){.engine = engine, .uid = reader->uid, .max_size = permit.max_size};
    memcpy(upload->folder, folder, size);
    if ((rc = open_staged(upload, err)))
        free(upload);
    else
        *made = upload;
    return rc;
}

static void undo(struct prepared *prepared)
{
    deposit_close(prepared->deposit);
    arena_free(&prepared->arena);
    reader_release(prepared->reader);
    *prepared = (struct prepared){0};
}

void upload_close(struct upload *upload)
{
    if (!upload)
        return;
    undo(&upload->prepared);
    spill_close(upload->staged);
    budget_give(&engine_share(upload->engine, upload->uid)->files, 1);
    free(upload);
}

static int check_size(uint64_t offset, uint64_t len, uint64_t most, struct error *err)
{
    if (offset > most || len > most - offset)
        return fail(err, E2BIG, "the upload is larger than its max_size, %llu bytes",
                    (unsigned long long)most);
    return 0;
}

static int begin_change(struct upload *upload, uint64_t offset, size_t len, struct error *err)
{
    undo(&upload->prepared);
    return upload->staged ? check_size(offset, len, upload->max_size, err)
                          : error_code((*err = upload->failure).code);
}

static int end_change(struct upload *upload, int rc, const struct error *err)
{
    if (rc) {
        upload->failure = *err;
        spill_close(upload->staged);
        upload->staged = NULL;
    }
    return rc;
}

int upload_write(struct upload *upload, uint64_t offset, const char *bytes, size_t len,
                 struct error *err)
{
    int rc = begin_change(upload, offset, len, err);
    return end_change(upload, rc ? rc : spill_write(upload->staged, offset, bytes, len, err), err);
}

int upload_truncate(struct upload *upload, uint64_t size, struct error *err)
{
    int rc = begin_change(upload, size, 0, err);
    return end_change(upload, rc ? rc : spill_resize(upload->staged, size, err), err);
}

uint64_t upload_size(const struct upload *upload)
{
    return upload->staged ? spill_size(upload->staged) : 0;
}

static bool is_same_work(const struct prepared *a, const struct prepared *b)
{
    return a->deposit && strcmp(a->name, b->name) == 0 &&
           digest_equal(&a->reader->policy_digest, &b->reader->policy_digest);
}

static int fill(struct upload *upload, struct prepared *next, struct job *job, struct error *err)
{
    const int staged = spill_fd(upload->staged);
    int rc;
    if (is_deploy_folder(upload->folder))
        rc = deploy_prepare(next->reader, next->name, staged, upload_size(upload), &next->deposit,
                            &next->hash, err);
    else if (!(rc = deposit_open(upload->engine->site, upload->folder, &next->deposit, err)))
        rc = validate_upload(upload->engine, next->reader, &next->permit, staged, next->deposit,
                             job, err);
    if (rc)
        return input_errno(rc, err);
    job_leave(job);
    rc = deposit_sync(next->deposit, err);
    job_enter(job);
    return rc;
}

int upload_prepare(struct upload *upload, const char *name, struct job *job, struct error *err)
{
    if (!upload->staged)
        return (*err = upload->failure).code;
    struct prepared next = {0};
    next.name = arena_string(&next.arena, name);
    int rc = next.name
                 ? site_reader_for_job(upload->engine->site, upload->uid, job, &next.reader, err)
                 : fail_memory(err);
    if (!rc &&
        !(rc = permit_name(next.reader, upload->folder, name, &next.arena, &next.permit, err)))
        rc = check_size(0, upload_size(upload), next.permit.max_size, err);
    if (!rc && is_same_work(&upload->prepared, &next)) {
        undo(&next);
        return 0;
    }
    undo(&upload->prepared);
    if (rc || (rc = fill(upload, &next, job, err)))
        undo(&next);
    upload->prepared = next;
    return rc;
}

const char *upload_program_hash(const struct upload *upload)
{
    return *upload->prepared.hash.string ? upload->prepared.hash.string : NULL;
}

/* Another upload may have taken the name or the room since this one was prepared. */
static int store(const struct upload *upload, struct prepared *prepared, struct error *err)
{
    if (is_deploy_folder(upload->folder)) {
        int rc = deployed_check_room(prepared->reader, prepared->name, upload_size(upload), err);
        return rc ? rc : deposit_replace(prepared->deposit, prepared->name, err);
    }
    int rc = permit_is_free(prepared->reader, &prepared->permit.entry, &prepared->arena, err);
    return rc ? rc : deposit_link(prepared->deposit, prepared->name, err);
}

int upload_publish(struct upload *upload, struct error *err)
{
    struct prepared *prepared = &upload->prepared;
    if (!prepared->deposit)
        return fail(err, EIO, "the upload has not been checked since it was last written");
    pthread_mutex_lock(&publishing);
    int rc = store(upload, prepared, err);
    pthread_mutex_unlock(&publishing);
    undo(prepared);
    return rc;
}
