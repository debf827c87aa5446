/* Which version of its sources a request means. The reader is shown the version, so no size goes
 * into it; nor an inode, which may differ from one machine to the next. */
#include "query/identity.h"

#include "base/util.h"
#include "index/origin.h"
#include "policy/policy.h"

struct identifier {
    struct digester shown, key;
    int64_t modified;
    bool is_provisional; /* some consents have yet to be read */
};

static void add_table(struct identifier *identifier, const struct table_entry *table)
{
    digest_add_string(&identifier->shown, table->file);
    digest_add(&identifier->shown, &table->settings, sizeof table->settings);
    digest_add_number(&identifier->shown, (uint64_t)table->stamp.modified);
    digest_add_number(&identifier->shown, (uint64_t)table->stamp.changed);
    digest_add_number(&identifier->shown, table->consents.state);
    digest_add_number(&identifier->shown, (uint64_t)table->consents.stamp.modified);
    digest_add_number(&identifier->shown, (uint64_t)table->consents.stamp.changed);
    digest_add_number(&identifier->shown, table->consents.last_lapse);
    digest_add(&identifier->key, &table->consents.stamp, sizeof table->consents.stamp);
    identifier->is_provisional |= table->consents.state == CONSENTS_UNREAD;
    digest_add_string(&identifier->key, table->path);
    digest_add(&identifier->key, &table->stamp, sizeof table->stamp);
    identifier->modified =
        MAX(identifier->modified, MAX(table->stamp.modified, table->consents.stamp.modified));
}

static void add_target(struct identifier *identifier, const struct target *target);

static void add_source(struct identifier *identifier, const struct target *target)
{
    digest_add_string(&identifier->key, target->path);
    for (size_t i = 0; i < target->table_count; i++)
        add_table(identifier, &target->tables[i]);
    for (size_t i = 0; i < target->input_count; i++)
        add_target(identifier, &target->inputs[i]);
}

static void add_target(struct identifier *identifier, const struct target *target)
{
    add_source(identifier, target);
    for (size_t i = 0; i < target->query.join.count; i++)
        add_target(identifier, &target->joins[i].target);
}

int request_identify(const struct request *request, struct view_identity *identity,
                     struct error *err)
{
    struct identifier identifier = {.modified = 0};
    digest_begin(&identifier.shown);
    digest_begin(&identifier.key);
    digest_add(&identifier.shown, &request->reader->policy_digest, sizeof(struct digest));
    auths_digest(&request->reader->auths, &identifier.shown);
    add_target(&identifier, &request->target);
    for (const struct filter_call *call = request->filters; call; call = call->next) {
        struct stamp stamp;
        stamp_at(call->filter->run[0], &stamp);
        digest_add(&identifier.key, &stamp, sizeof stamp);
    }
    struct digest version = digest_end(&identifier.shown);
    digest_add(&identifier.key, &version, sizeof version);
    digest_add_string(&identifier.key, request->path);
    *identity = (struct view_identity){digest_end(&identifier.key), digest_hex(&version),
                                       identifier.modified, 0};
    const char *wanted = request->target.query.version;
    if (wanted && !identifier.is_provisional && strcmp(wanted, identity->version.string) != 0)
        return fail(err, ESTALE, "version '%s' is gone", text_shown(text_of(wanted)).string);
    return 0;
}

struct digest request_source_key(const struct request *request, const struct target *target)
{
    struct identifier identifier = {.modified = 0};
    digest_begin(&identifier.shown);
    digest_begin(&identifier.key);
    add_source(&identifier, target);
    struct digest shown = digest_end(&identifier.shown);
    digest_add(&identifier.key, &shown, sizeof shown);
    digest_add(&identifier.key, &request->reader->policy_digest, sizeof(struct digest));
    auths_digest(&target->auths, &identifier.key);
    digest_add_string(&identifier.key, target->purpose ? target->purpose->name : NULL);
    digest_add_number(&identifier.key, target->bad_is_null);
    digest_add_number(&identifier.key, target->min_group);
    return digest_end(&identifier.key);
}

static void add_terms(struct digester *digester, const struct target *target)
{
    auths_digest(&target->auths, digester);
    digest_add_number(digester, target->purpose && target->purpose->needs_consent);
    digest_add_number(digester, target->input_count);
    if (target->view)
        digest_add(digester, &target->view->digest, sizeof(struct digest));
    for (size_t i = 0; i < target->table_count; i++) {
        digest_add_string(digester, target->tables[i].path);
        digest_add(digester, &target->tables[i].settings, sizeof(struct digest));
    }
    for (size_t i = 0; i < target->input_count; i++)
        add_terms(digester, &target->inputs[i]);
    for (size_t i = 0; i < target->query.join.count; i++)
        add_terms(digester, &target->joins[i].target);
}

struct digest request_terms(const struct request *request)
{
    struct digester digester;
    digest_begin(&digester);
    digest_add(&digester, &request->reader->policy->key_digest, sizeof(struct digest));
    add_terms(&digester, &request->target);
    for (const struct filter_call *call = request->filters; call; call = call->next)
        digest_add(&digester, &call->filter->digest, sizeof(struct digest));
    return digest_end(&digester);
}

void origin_add_table(const struct site *site, const struct table_entry *table, struct buf *origin)
{
    origin_add(origin, site_data_path(site), table->file, &table->stamp, NULL);
    if (table->consents.state != CONSENTS_UNUSED)
        origin_add(origin, NULL, table->spec.consents, &table->consents.stamp, NULL);
}

void origin_add_target(const struct site *site, const struct target *target, struct buf *origin)
{
    for (size_t i = 0; i < target->table_count; i++)
        origin_add_table(site, &target->tables[i], origin);
    for (size_t i = 0; i < target->input_count; i++)
        origin_add_target(site, &target->inputs[i], origin);
    for (size_t i = 0; i < target->query.join.count; i++)
        origin_add_target(site, &target->joins[i].target, origin);
}
