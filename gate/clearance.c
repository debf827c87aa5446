#include "gate/clearance.h"

#include "filters/stages.h"
#include "gate/consent_build.h"

struct consent_use {
    struct consent_use *next;
    struct consent_source source;
    struct consent_terms terms;
    bool is_read_once;
};

/* The source has copies, since a table that is followed may outlive its policy. */
static int describe(const struct target *target, const struct table_spec *spec, struct arena *arena,
                    struct consent_source *source, struct error *err)
{
    int rc = purposes_optional(spec, target->purpose, arena, &source->optional, err);
    for (size_t i = 0; !rc && i < source->optional.count; i++)
        if (!(source->optional.items[i] = arena_string(arena, source->optional.items[i])))
            return fail_memory(err);
    if (rc || !(source->file = arena_string(arena, spec->consents)))
        return rc ? rc : fail_memory(err);
    source->purpose = target->purpose->name;
    source->name = consents_name(source->file, source->purpose, &source->optional);
    return 0;
}

int clearance_peek(struct site *site, const struct target *target, struct table_entry *entry,
                   struct error *err)
{
    if (!purposes_need_consent(&entry->spec, target->purpose))
        return 0;
    struct arena scratch = {0};
    struct consent_source source;
    int rc = describe(target, &entry->spec, &scratch, &source, err);
    if (!rc)
        entry->consents = consents_peek(site, &source);
    arena_free(&scratch);
    return rc;
}

static void release_use(void *use)
{
    consents_release(((struct consent_use *)use)->terms.consents);
}

static int renew(struct plan *plan, struct consent_use *use, struct job *job, struct error *err)
{
    struct consents *consents;
    int rc = consents_get(plan->engine, &use->source, job, &consents, err);
    if (rc)
        return rc;
    if (consents->facts.has_unreadable && !use->terms.consents)
        buf_add_string(&plan->notes, "some consent records cannot be read, and grant nothing\n");
    consents_release(use->terms.consents);
    use->terms = (struct consent_terms){consents, clock_date(), use->source.optional};
    return 0;
}

static int find_use(struct plan *plan, const struct target *target, const struct table_spec *spec,
                    struct job *job, struct consent_use **found, struct error *err)
{
    struct arena scratch = {0};
    struct consent_source source;
    int rc = describe(target, spec, &scratch, &source, err);
    arena_free(&scratch);
    for (*found = plan->consents; !rc && *found; *found = (*found)->next)
        if (digest_equal(&(*found)->source.name, &source.name))
            return 0;
    struct consent_use *use = *found = rc ? NULL : ARENA_NEW(&plan->arena, struct consent_use, 1);
    if (!use)
        return rc ? rc : fail_memory(err);
    if ((rc = describe(target, spec, &plan->arena, &use->source, err)) ||
        (rc = arena_defer(&plan->arena, release_use, use, err)) ||
        (rc = renew(plan, use, job, err)))
        return rc;
    use->next = plan->consents;
    plan->consents = use;
    return 0;
}

int clearance_get(struct plan *plan, const struct target *target, struct table_entry *entry,
                  struct job *job, struct clearance *clearance, struct error *err)
{
    *clearance = (struct clearance){&target->auths, target->purpose, NULL};
    struct consent_use *use;
    /* Again, for a table that came while a folder is followed. */
    int rc = admit_table(target, entry, err);
    if (rc || !purposes_need_consent(&entry->spec, target->purpose) ||
        (rc = find_use(plan, target, &entry->spec, job, &use, err)))
        return rc;
    /* A withdrawal that came before these rows holds for them. */
    if (target->follows && (rc = clearance_renew(plan, job, err)))
        return rc;
    use->is_read_once |= !target->follows;
    clearance->terms = &use->terms;
    entry->consents = consents_version(use->terms.consents, use->terms.now);
    return 0;
}

int clearance_renew(struct plan *plan, struct job *job, struct error *err)
{
    for (struct consent_use *use = plan->consents; use; use = use->next) {
        struct consent_version before = consents_version(use->terms.consents, use->terms.now);
        int rc = renew(plan, use, job, err);
        if (rc)
            return rc;
        struct consent_version after = consents_version(use->terms.consents, use->terms.now);
        if (use->is_read_once &&
            (!stamp_equal(&before.stamp, &after.stamp) || before.last_lapse != after.last_lapse))
            return fail(err, EACCES, "the consents of a joined table have changed; open it again");
    }
    return releases_renew(plan, job, err);
}
