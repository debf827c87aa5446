#include "gate/context.h"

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
