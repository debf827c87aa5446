/* Which version of its sources a request means. The reader is shown the version, so no size goes
 * into it; nor an inode, which may differ from one machine to the next. */
#include "query/identity.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/util.h"
#include "expr/program.h"
#include "policy/policy.h"

struct identifier {
    const struct reader *reader;
    struct digester shown, key;
    int64_t modified;
    bool is_provisional; /* some consents have yet to be read */
    bool asks_today;     /* a query or a process calls today() */
};

struct security_context target_context(const struct reader *reader, const struct target *target)
{
    return (struct security_context){reader, &target->auths, target->purpose,
                                     target->tracks_labels};
}

static void add_context(struct digester *digester, const struct reader *reader,
                        const struct target *target)
{
    struct security_context context = target_context(reader, target);
    context_digest(&context, digester);
}

static bool keys_call_today(const char *keys)
{
    if (!strchr(keys, '%'))
        return expr_may_call_today(keys);
    char *decoded = strdup(keys);
    bool may = !decoded || !text_percent_decode(decoded) || expr_may_call_today(decoded);
    free(decoded);
    return may;
}

static bool process_calls_today(const struct target *target)
{
    return target->program && expr_may_call_today(target->view->process);
}

static bool settings_call_today(const struct table_entry *table)
{
    return table->spec.rule_day || table->spec.mask_day;
}

bool target_uses_today(const struct target *target)
{
    bool does = keys_call_today(target->keys) || process_calls_today(target);
    for (size_t i = 0; !does && i < target->table_count; i++)
        does = settings_call_today(&target->tables[i]);
    for (size_t i = 0; !does && target_part(target, i); i++)
        does = target_uses_today(target_part(target, i));
    return does;
}

/* Some clients go by the time of the last change, so that moves too. */
static void add_today(struct identifier *identifier)
{
    const int64_t today = identifier->reader->today;
    digest_add_number(&identifier->shown, (uint64_t)today);
    digest_add_number(&identifier->key, (uint64_t)today);
    identifier->modified = MAX(identifier->modified, today * DAY_SECONDS * SECOND);
}

static void add_call_of_today(struct identifier *identifier)
{
    identifier->asks_today = true;
    add_today(identifier);
}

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
    identifier->is_provisional |= table->consents.state == CONSENTS_UNREAD;
    entry_digest(table, &identifier->key);
    identifier->modified =
        MAX(identifier->modified, MAX(table->stamp.modified, table->consents.stamp.modified));
    if (settings_call_today(table))
        add_today(identifier);
}

static void add_target(struct identifier *identifier, const struct target *target);

static void add_source(struct identifier *identifier, const struct target *target)
{
    digest_add_string(&identifier->key, target->view ? named_view_key(target->view) : target->path);
    for (const struct setting *setting = target->program ? target->program->settings : NULL;
         setting; setting = setting->next)
        digest_add(&identifier->key, setting->written.data, setting->written.len);
    add_context(&identifier->key, identifier->reader, target);
    if (process_calls_today(target))
        add_call_of_today(identifier);
    for (size_t i = 0; i < target->table_count; i++)
        add_table(identifier, &target->tables[i]);
    for (size_t i = 0; i < target->input_count; i++)
        add_target(identifier, &target->inputs[i]);
}

static void add_target(struct identifier *identifier, const struct target *target)
{
    digest_add_string(&identifier->key, target->path);
    add_source(identifier, target);
    if (keys_call_today(target->keys))
        add_call_of_today(identifier);
    for (size_t i = 0; i < target->query.join.count; i++)
        add_target(identifier, &target->joins[i].target);
}

int request_identify(const struct request *request, struct view_identity *identity,
                     struct error *err)
{
    struct identifier identifier = {.reader = request->reader};
    digest_begin(&identifier.shown);
    digest_begin(&identifier.key);
    digest_add(&identifier.shown, &request->reader->policy_digest, sizeof(struct digest));
    auths_digest(&request->reader->auths, &identifier.shown);
    add_target(&identifier, &request->target);
    for (const struct filter_call *call = request->filters; call; call = call->next) {
        digest_add_string(&identifier.key, call->filter->run[0]);
        digest_add(&identifier.key, &call->stamp, sizeof call->stamp);
        digest_add_number(&identifier.shown, (uint64_t)call->stamp.modified);
        identifier.modified = MAX(identifier.modified, call->stamp.modified);
    }
    struct digest version = digest_end(&identifier.shown);
    digest_add(&identifier.key, &version, sizeof version);
    digest_add_string(&identifier.key, request->path);
    *identity = (struct view_identity){digest_end(&identifier.key), digest_hex(&version),
                                       identifier.modified, 0};
    /* A process may have had its day from the clock, at any time since its reader did. */
    if (identifier.asks_today && request->reader->today != clock_today())
        return fail(err, ESTALE, "today() has changed at midnight UTC; open the view again");
    const char *wanted = request->target.query.version;
    if (wanted && !identifier.is_provisional && strcmp(wanted, identity->version.string) != 0)
        return fail(err, ESTALE, "version '%s' is gone", text_shown(text_of(wanted)).string);
    return 0;
}

static struct digest source_key(const struct request *request, const struct target *target,
                                const char *path)
{
    struct identifier identifier = {.reader = request->reader};
    digest_begin(&identifier.shown);
    digest_begin(&identifier.key);
    digest_add_string(&identifier.key, path);
    add_source(&identifier, target);
    digest_add(&identifier.key, &request->reader->policy_digest, sizeof(struct digest));
    digest_add_number(&identifier.key, target->bad_is_null);
    digest_add_number(&identifier.key, target->min_group);
    return digest_end(&identifier.key);
}

struct digest request_source_key(const struct request *request, const struct target *target)
{
    return source_key(request, target, target->path);
}

struct digest request_run_key(const struct request *request, const struct target *process)
{
    return source_key(request, process, NULL);
}

static void add_terms(struct digester *digester, const struct reader *reader,
                      const struct target *target)
{
    add_context(digester, reader, target);
    digest_add_number(digester, target->input_count);
    if (target->view)
        digest_add(digester, &target->view->digest, sizeof(struct digest));
    for (size_t i = 0; i < target->table_count; i++) {
        digest_add_string(digester, target->tables[i].path);
        digest_add(digester, &target->tables[i].settings, sizeof(struct digest));
    }
    for (size_t i = 0; target_part(target, i); i++)
        add_terms(digester, reader, target_part(target, i));
}

struct digest request_terms(const struct request *request)
{
    struct digester digester;
    digest_begin(&digester);
    add_terms(&digester, request->reader, &request->target);
    for (const struct filter_call *call = request->filters; call; call = call->next)
        digest_add(&digester, &call->filter->digest, sizeof(struct digest));
    return digest_end(&digester);
}

void origin_add_target(const struct site *site, const struct target *target, struct buf *origin)
{
    for (size_t i = 0; i < target->table_count; i++)
        origin_add_table(site, &target->tables[i], origin);
    for (size_t i = 0; target_part(target, i); i++)
        origin_add_target(site, target_part(target, i), origin);
}
