#include "gate/context.h"

#include "gate/consent_build.h"
#include "gate/gate.h"
#include "index/origin.h"
#include "policy/policy.h"

int context_admit(const struct security_context *context, const struct table_entry *entry,
                  struct error *err)
{
    int rc = purposes_admit(&entry->spec, context->purpose, err);
    if (!rc && context->tracks_labels && entry->spec.purposes_count)
        rc = fail(err, EACCES, "labels cannot say that a table is only for a purpose");
    return rc ? fail_within(err, "%s", text_shown(text_of(entry->path)).string) : 0;
}

void context_digest(const struct security_context *context, struct digester *digester)
{
    auths_digest(context->auths, digester);
    digest_add_string(digester, context->purpose ? context->purpose->name : NULL);
    digest_add_number(digester, context->purpose && context->purpose->needs_consent);
    digest_add(digester, &context->reader->policy->key_digest, sizeof(struct digest));
}

void entry_digest(const struct table_entry *entry, struct digester *digester)
{
    digest_add_string(digester, entry->path);
    digest_add_string(digester, entry->file);
    digest_add(digester, &entry->stamp, sizeof entry->stamp);
    digest_add(digester, &entry->settings, sizeof entry->settings);
    digest_add_number(digester, entry->consents.state);
    digest_add(digester, &entry->consents.stamp, sizeof entry->consents.stamp);
    digest_add_number(digester, entry->consents.last_lapse);
}

void origin_add_table(const struct site *site, const struct table_entry *entry, struct buf *origin)
{
    origin_add(origin, site_data_path(site), entry->file, &entry->stamp, NULL);
    if (entry->consents.state != CONSENTS_UNUSED)
        origin_add(origin, NULL, entry->spec.consents, &entry->consents.stamp, NULL);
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
    if (rc || !(source->file = arena_string(arena, spec->consents)))
        return rc ? rc : fail_memory(err);
    source->purpose = purpose->name;
    source->name = consents_name(source->file, source->purpose, &source->optional);
    return 0;
}

int context_peek_consents(const struct security_context *context, struct table_entry *entry,
                          struct error *err)
{
    if (!purposes_need_consent(&entry->spec, context->purpose))
        return 0;
    struct arena scratch = {0};
    struct consent_source source;
    int rc = describe(context->purpose, &entry->spec, &scratch, &source, err);
    if (!rc)
        entry->consents = consents_peek(context->reader->site, &source);
    arena_free(&scratch);
    return rc;
}

static void release_use(void *use)
{
    consents_release(((struct consent_use *)use)->terms.consents);
}

static int renew(struct consent_use *use, struct job *job, struct error *err)
{
    struct consents *consents;
    int rc = consents_get(use->engine, &use->source, job, &consents, err);
    if (rc)
        return rc;
    if (consents->facts.has_unreadable && !use->terms.consents)
        buf_add_string(use->notes, "some consent records cannot be read, and grant nothing\n");
    consents_release(use->terms.consents);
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
        if (digest_equal(&(*found)->source.name, &source.name))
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
