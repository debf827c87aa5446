/* The consents that scans go by. */
#include "gate/gate.h"

/* As the file stands now. The caller releases them. */
static int consents_get(struct engine *engine, const struct record_source *source, struct job *job,
                        struct record_index **consents, struct error *err)
{
    int rc = engine_records(engine, source, job, consents, err);
    if (!rc || rc == ENOMEM || job_check(job, err))
        return rc ? error_code(err->code) : 0;
    /* Even a line's number would count other people's records. */
    engine_log(engine, source->file, err->message);
    return fail(err, EIO, "the table's consents cannot be read; `cridfs check` says why");
}

struct consent_use {
    struct consent_use *next;
    struct engine *engine;
    struct buf *notes;
    struct consent_source source;
    struct consent_terms terms;
    bool is_read_once;
};

/* The source has copies, since a table that is followed may outlive its policy. */
static int describe(const struct purpose *purpose, const struct table_spec *spec,
                    struct arena *arena, struct consent_source *source, struct error *err)
{
    int rc = purposes_optional(spec, purpose, arena, &source->optional, err);
    for (size_t i = 0; !rc && i < source->optional.count; i++)
        if (!(source->optional.items[i] = arena_string(arena, source->optional.items[i])))
            return fail_memory(err);
    const char *file = rc ? NULL : arena_string(arena, spec->consents);
    if (!file)
        return rc ? rc : fail_memory(err);
    source->purpose = purpose->name;
    consent_source_bind(source, file);
    return 0;
}

int context_peek_consents(const struct security_context *context, struct table_entry *entry,
                          struct error *err)
{
    if (!purposes_need_consent(&entry->spec, context->purpose))
        return 0;
    struct arena scratch = {0};
    struct consent_source source;
    struct stamp stamp;
    int rc = describe(context->purpose, &entry->spec, &scratch, &source, err);
    if (!rc) {
        struct record_index *known =
            record_cache_find(site_records(context->reader->site), &source.records, &stamp);
        entry->consents = known ? consents_version(known, clock_date())
                                : (struct consent_version){CONSENTS_UNREAD, stamp, 0};
        record_index_release(known);
    }
    arena_free(&scratch);
    return rc;
}

static void release_use(void *use)
{
    record_index_release(((struct consent_use *)use)->terms.consents);
}

static int renew(struct consent_use *use, struct job *job, struct error *err)
{
    struct record_index *consents;
    int rc = consents_get(use->engine, &use->source.records, job, &consents, err);
    if (rc)
        return rc;
    if (consents->has_unreadable && !use->terms.consents)
        buf_add_string(use->notes, "some consent records cannot be read, and grant nothing\n");
    record_index_release(use->terms.consents);
    use->terms = (struct consent_terms){consents, clock_date(), use->source.optional};
    return 0;
}

static int find_use(struct engine *engine, const struct purpose *purpose,
                    const struct consent_uses *uses, const struct table_spec *spec, struct job *job,
                    struct consent_use **found, struct error *err)
{
    struct arena scratch = {0};
    struct consent_source source;
    int rc = describe(purpose, spec, &scratch, &source, err);
    arena_free(&scratch);
    for (*found = *uses->first; !rc && *found; *found = (*found)->next)
        if (digest_equal(&(*found)->source.records.name, &source.records.name))
            return 0;
    struct consent_use *use = *found = rc ? NULL : ARENA_NEW(uses->arena, struct consent_use, 1);
    if (!use)
        return rc ? rc : fail_memory(err);
    *use = (struct consent_use){.engine = engine, .notes = uses->notes};
    if ((rc = describe(purpose, spec, uses->arena, &use->source, err)) ||
        (rc = arena_defer(uses->arena, release_use, use, err)) || (rc = renew(use, job, err)))
        return rc;
    use->next = *uses->first;
    *uses->first = use;
    return 0;
}

int context_get_consents(struct engine *engine, const struct security_context *context,
                         const struct consent_uses *uses, struct table_entry *entry,
                         struct job *job, const struct consent_terms **terms, struct error *err)
{
    *terms = NULL;
    if (!purposes_need_consent(&entry->spec, context->purpose))
        return 0;
    struct consent_use *use;
    int rc = find_use(engine, context->purpose, uses, &entry->spec, job, &use, err);
    /* A withdrawal that came before these rows holds for them. */
    if (rc || (uses->follows && (rc = consent_uses_renew(*uses->first, job, err))))
        return rc;
    use->is_read_once |= !uses->follows;
    *terms = &use->terms;
    entry->consents = consents_version(use->terms.consents, use->terms.now);
    return 0;
}

int consent_uses_renew(struct consent_use *first, struct job *job, struct error *err)
{
    for (struct consent_use *use = first; use; use = use->next) {
        struct consent_version before = consents_version(use->terms.consents, use->terms.now);
        int rc = renew(use, job, err);
        if (rc)
            return rc;
        struct consent_version after = consents_version(use->terms.consents, use->terms.now);
        if (use->is_read_once &&
            (!stamp_equal(&before.stamp, &after.stamp) || before.last_lapse != after.last_lapse))
            return fail(err, EACCES, "the consents of a joined table have changed; open it again");
    }
    return 0;
}
