#include "engine/view.h"

#include <stdlib.h>

#include "base/util.h"
#include "engine/result.h"
#include "engine/stream.h"
#include "engine/upload.h"
#include "gate/attributes.h"
#include "gate/scan.h"
#include "index/store.h"
#include "policy/policy.h"
#include "query/identity.h"

struct view {
    atomic_uint references;
    struct arena arena;
    struct engine *engine;
    struct reader *reader;
    const char *folder, *name;
    struct request request;
    struct view_identity identity;
};

/* Kept for the views that are listed, so that `ls -l` need not compute them twice. */
struct known_size {
    struct digest key;
    uint64_t size;
};

int view_find(struct engine *engine, struct reader *reader, const char *folder, const char *name,
              struct view **found, struct error *err)
{
    struct view *view = malloc(sizeof *view);
    if (!view)
        return fail_memory(err);
    *view = (struct view){.references = 1, .engine = engine, .reader = reader_hold(reader)};
    view->folder = arena_string(&view->arena, folder);
    view->name = arena_string(&view->arena, name);
    int rc = view->folder && view->name ? 0 : fail_memory(err);
    if (!rc)
        rc = request_resolve(&view->request, &view->arena, reader, folder, name, err);
    if (!rc)
        rc = request_identify(&view->request, &view->identity, err);
    if (rc)
        view_release(view);
    else
        *found = view;
    return rc;
}

struct view *view_hold(struct view *view)
{
    view->references++;
    return view;
}

void view_release(struct view *view)
{
    if (!view || --view->references)
        return;
    arena_free(&view->arena);
    reader_release(view->reader);
    free(view);
}

const struct reader *view_reader(const struct view *view)
{
    return view->reader;
}

const struct view_identity *view_identity(const struct view *view)
{
    return &view->identity;
}

const struct request *view_request(const struct view *view)
{
    return &view->request;
}

struct audit_reads *view_reads(const struct view *view, struct job *job)
{
    struct stream *stream;
    struct error ignored;
    if (!view->reader->policy->audit ||
        stream_make(view, view->folder, view->name, job, &stream, &ignored))
        return NULL;
    struct audit_reads *reads = audit_reads_hold(stream_reads(stream));
    stream_close(stream);
    return reads;
}

int64_t view_deadline(const struct view *view)
{
    return MIN(view->request.deadline, INT64_MAX / 2); /* so that a time can be added */
}

int64_t view_period(const struct view *view)
{
    static const char *const KEYS[] = {"purpose", "format", "header", NULL};
    const struct target *target = &view->request.target;
    return target->view && target->view->period && !query_key_beyond(&target->query, KEYS)
               ? target->view->period
               : 0;
}

const char *view_path(const struct view *view)
{
    return view->request.target.path;
}

bool view_is_stream(const struct view *view)
{
    return view->request.target.query.stream || view_follows(view);
}

bool view_is_raw(const struct view *view)
{
    return view->request.target.kind == TARGET_RAW && !view->request.filters;
}

bool view_follows(const struct view *view)
{
    return view->request.target.query.follow;
}

static bool is_listed(const struct view *view)
{
    return *view->request.target.keys == '\0' && !view_is_stream(view) && !view->request.filters;
}

/* Only where a size is kept, so that a newer one replaces it. Whether it holds is decided by the
 * key beside it, which has the whole security context. */
static struct digest size_name(const struct view *view)
{
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, "size");
    digest_add_string(&digester, site_data_path(view->engine->site));
    digest_add_string(&digester, view->request.path);
    auths_digest(&view->reader->auths, &digester);
    return digest_end(&digester);
}

static bool recall_size(const struct view *view, const struct digest *key, uint64_t *size)
{
    struct known_size known;
    struct digest name = size_name(view);
    if (!memo_recall(view->engine->store, &name, &known, sizeof known) ||
        !digest_equal(&known.key, key))
        return false;
    *size = known.size;
    return true;
}

static void remember_size(const struct view *view, const struct result *result)
{
    struct known_size known = {result_identity(result)->key, result_size(result)};
    struct digest name = size_name(view);
    uint64_t size;
    if (recall_size(view, &known.key, &size))
        return;
    struct buf origin = {0};
    origin_add_target(view->engine->site, &view->request.target, &origin);
    memo_keep(view->engine->store, &name, &origin, &known, sizeof known);
    buf_free(&origin);
}

static void release_view(void *view)
{
    view_release(view);
}

/* The name is resolved again only if a source has changed, since it may mean something else now. */
int view_plan(const struct view *view, struct bell *bell, struct job *job, struct plan **plan,
              struct error *err)
{
    struct shared_request shared = {&view->request, release_view, view_hold((struct view *)view)};
    int rc = plan_resolved(view->engine, view->reader, shared, bell, job, plan, err);
    if (rc ? rc != ENOENT && rc != SOURCE_CHANGED
           : digest_equal(&(*plan)->identity.key, &view->identity.key))
        return rc;
    if (!rc)
        plan_close(*plan);
    return plan_open(view->engine, view->reader, view->folder, view->name, bell, job, plan, err);
}

bool view_known_size(struct view *view, struct job *job, uint64_t *size)
{
    if (!is_listed(view))
        return false;
    if (view->request.target.kind == TARGET_RAW) {
        *size = view->request.target.tables->stamp.size;
        return true;
    }
    if (recall_size(view, &view->identity.key, size))
        return true;
    struct plan *plan;
    struct error ignored;
    if (view->request.target.kind != TARGET_TABLE ||
        !opened_is_indexed(view->engine, view->request.target.tables) ||
        view_plan(view, NULL, job, &plan, &ignored))
        return false;
    bool known = plan->verbatim && digest_equal(&plan->identity.key, &view->identity.key);
    if (known)
        *size = result_verbatim_size(plan);
    plan_close(plan);
    return known;
}

static int compute(struct view *view, struct job *job, struct plan *plan, struct result **result,
                   struct error *err)
{
    bool index_has_size = plan->verbatim != NULL;
    int rc = result_make(plan, job, result, err);
    if (!rc && is_listed(view) && !index_has_size)
        remember_size(view, *result);
    return rc;
}

int view_compute(struct view *view, struct job *job, struct result **result, struct error *err)
{
    if (view_follows(view))
        return fail(err, EINVAL, "a view that follows can only be streamed");
    int rc = SOURCE_CHANGED;
    for (int attempt = 0; rc == SOURCE_CHANGED && attempt < PLAN_ATTEMPTS; attempt++) {
        struct plan *plan;
        struct stream *stream;
        if (view->request.filters && !(rc = stream_open(view, job, &stream, err)))
            rc = result_of_stream(stream, job, result, err);
        else if (!view->request.filters && !(rc = view_plan(view, NULL, job, &plan, err)))
            rc = compute(view, job, plan, result, err);
    }
    return input_errno(rc, err);
}

int stream_open(struct view *view, struct job *job, struct stream **stream, struct error *err)
{
    return stream_make(view, view->folder, view->name, job, stream, err);
}

bool view_may_have_attributes(const struct view *view)
{
    const struct target *target = &view->request.target;
    return !*target->keys && (target->kind == TARGET_TABLE || target->kind == TARGET_RAW) &&
           attributes_exist(view->reader, target->tables);
}

int view_attributes(struct view *view, struct job *job, struct buf *attributes, struct error *err)
{
    return view_may_have_attributes(view)
               ? attributes_show(view->engine, view->reader, view->request.target.tables, job,
                                 attributes, err)
               : 0;
}
