/* Each volume of a table's index (index/record_index.h) has a value for each user: their tokens, in
 * order. So what a reader costs does not depend on how many others there are. */
#include "policy/grants.h"

#include <endian.h>
#include <xxhash.h>

#include "base/util.h"
#include "index/record_index.h"
#include "labels/label.h"
#include "policy/users.h"

enum { COLUMN_USER, COLUMN_UNTIL, COLUMN_VALUES };

/* Stored as it stands, and followed by its token. The key is another part of the user's hash. */
struct stored_grant {
    uint32_t check, until, len;
};

struct grants_source {
    struct record_source records;
    const struct grants_table *table;
    const char *columns[COLUMN_VALUES + MOST_TEMPLATE_NAMES];
};

static int read_name(const struct yaml_node *node, void *target, struct error *err)
{
    *(const char **)target = node->text;
    return yaml_require(node, text_trim(text_of(node->text)).len, "a name", err);
}

static int read_table(const struct yaml_node *node, void *target, struct error *err)
{
    static const struct yaml_key KEYS[] = {
        {"from", read_name, offsetof(struct grants_table, file), true},
        {"user", read_name, offsetof(struct grants_table, user), true},
        {"auth", read_name, offsetof(struct grants_table, auth), true},
        {"until", read_name, offsetof(struct grants_table, until), false},
        {0}};
    struct grants_table *table = target;
    table->digest = yaml_digest(node);
    table->line = node->line;
    int code = yaml_read_keys(node, KEYS, table, err);
    if (code || !token_template_parse(node->file->arena, text_of(table->auth), &table->names,
                                      &table->token, err))
        return code;
    error_prefix(err, "bad authorisation '%s'", text_shown(text_of(table->auth)).string);
    return yaml_locate(yaml_find(node, "auth"), err);
}

int grants_read(const struct yaml_node *node, void *target, struct error *err)
{
    struct grants *grants = target;
    grants->items = yaml_read_items(node, YAML_LIST, read_table, sizeof *grants->items, err);
    grants->count = node->count;
    return grants->items ? 0 : err->code;
}

bool grants_bear_on(const struct grants *grants, const char *label)
{
    for (struct text rest = text_of(label), token; label_next_token(&rest, &token);)
        for (size_t i = 0; i < grants->count; i++)
            if (memchr(token.data, '\\', token.len) ||
                token_template_may_give(&grants->items[i].token, token))
                return true;
    return false;
}

uint64_t grants_stamp(const struct grants *grants)
{
    uint64_t all = 0;
    for (size_t i = 0; i < grants->count; i++) {
        struct stamp stamp;
        stamp_at(grants->items[i].file, &stamp);
        all = XXH3_64bits_withSeed(&stamp, sizeof stamp, all);
    }
    return all;
}

/* One row of a table. */
struct grant {
    struct text user, token;
    uint32_t until;
    const char *flaw; /* why it grants nothing, or NULL */
    bool is_fault;
    char room[LONGEST_TOKEN + PADDING];
};

/* A program that met an empty cell in the column may have saved each uid as `1001.0`. */
static struct text plain_user(struct text user)
{
    struct text digits = {user.data, user.len - (text_ends_with(user, ".0") ? 2 : 0)};
    if (!text_to_count(digits, &(uint64_t){0}))
        return user;
    while (digits.len > 1 && *digits.data == '0')
        digits = (struct text){digits.data + 1, digits.len - 1};
    return digits;
}

static void read_grant(const struct grants_table *table, const struct records *records,
                       uint32_t row, struct grant *grant)
{
    struct text values[MOST_TEMPLATE_NAMES];
    for (uint32_t i = 0; i < table->names.count; i++)
        values[i] = text_trim(cell_text(records->cells[COLUMN_VALUES + i][row]));
    grant->user = plain_user(text_trim(cell_text(records->cells[COLUMN_USER][row])));
    grant->token = token_template_fill(&table->token, values, grant->room);
    grant->is_fault =
        !records->is_unfinished &&
        !until_read(table->until ? records->cells[COLUMN_UNTIL][row] : EMPTY_CELL, &grant->until);
    grant->flaw = records->is_unfinished ? "warning: the row has no line end"
                  : grant->is_fault      ? UNTIL_FAULT
                  : !grant->user.len     ? "warning: the row names no user"
                  : !grant->token.len    ? "warning: a cell is empty, or is unfit for a token"
                                         : NULL;
}

/* Keys with the top bit set lie clear of the index's own. */
static uint64_t key_of(const struct record_facts *facts, struct text user, uint32_t *check)
{
    XXH128_hash_t hash =
        XXH3_128bits_withSecret(user.data, user.len, facts->secret, sizeof facts->secret);
    *check = (uint32_t)hash.low64;
    return hash.high64 >> 1 | UINT64_C(1) << 62;
}

/* A payload is a stored grant's head, and then what it is sorted by: its key and its token. */
static int take_records(void *context, const struct records *records, struct arena *scratch,
                        struct error *err)
{
    struct record_build *build = context;
    const struct grants_table *table =
        CONTAINER_OF(build->source, struct grants_source, records)->table;
    struct sort_entry *entries = arena_alloc(scratch, records->count * sizeof *entries);
    uint32_t count = 0;
    for (uint32_t i = 0; entries && i < records->count; i++) {
        struct grant grant;
        read_grant(table, records, records->rows[i], &grant);
        if (grant.flaw)
            continue;
        struct stored_grant head = {.until = grant.until, .len = (uint32_t)grant.token.len};
        const uint64_t key = htobe64(key_of(&build->facts, grant.user, &head.check));
        char *payload = arena_zeroed(scratch, sizeof head + sizeof key + head.len + 1);
        if (!payload)
            return fail_memory(err);
        char *order = mempcpy(payload, &head, sizeof head);
        memcpy(mempcpy(order, &key, sizeof key), grant.token.data, head.len);
        entries[count++] = (struct sort_entry){{order, sizeof key + head.len + 1},
                                               {payload, sizeof head + sizeof key + head.len}};
    }
    return entries ? sorter_add(build->sorter, build->job, entries, count, err) : fail_memory(err);
}

struct user_writer {
    struct volume_writer *volume;
    uint64_t key, count;
    struct buf value;
};

static int end_user(struct user_writer *writer, struct error *err)
{
    if (writer->count)
        volume_put(writer->volume, writer->key, writer->value.data, writer->value.len);
    writer->count = writer->value.len = 0;
    return buf_check(&writer->value, err);
}

static int fail_too_many(struct error *err)
{
    return fail(err, E2BIG, "a user has more than %d grants", MOST_SET_TOKENS);
}

static int add_to_user(void *context, const char *payload, struct error *err)
{
    struct user_writer *writer = context;
    struct stored_grant head;
    uint64_t key;
    memcpy(&head, payload, sizeof head);
    memcpy(&key, payload + sizeof head, sizeof key);
    int rc = be64toh(key) == writer->key ? 0 : end_user(writer, err);
    writer->key = be64toh(key);
    buf_add(&writer->value, &head, sizeof head);
    buf_add(&writer->value, payload + sizeof head + sizeof key, head.len);
    return rc || ++writer->count <= MOST_SET_TOKENS ? rc : fail_too_many(err);
}

static int write_users(struct record_build *build, struct error *err)
{
    struct user_writer writer = {.volume = build->writer};
    int rc = record_build_each(build, add_to_user, &writer, err);
    if (!rc)
        rc = end_user(&writer, err);
    buf_free(&writer.value);
    return rc;
}

static void bind_source(struct grants_source *source, const struct grants_table *table)
{
    static const struct record_kind GRANTS = {take_records, write_users, NULL};
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, "grants");
    digest_add_string(&digester, table->file);
    digest_add(&digester, &table->digest, sizeof table->digest);
    *source = (struct grants_source){{&GRANTS,
                                      table->file,
                                      {source->columns, COLUMN_VALUES + table->names.count},
                                      digest_end(&digester)},
                                     table,
                                     {table->user, table->until ? table->until : table->user}};
    memcpy(source->columns + COLUMN_VALUES, table->names.items, sizeof table->names.items);
}

/* Appends texts that point into the volume. */
static void gather(const struct record_part *part, const char *user,
                   struct entitlement *entitlement, struct buf *tokens)
{
    struct text value;
    struct stored_grant head;
    uint32_t check;
    if (!volume_get(part->volume, key_of(&part->facts, text_of(user), &check), &value))
        return;
    for (const char *at = value.data; at < value.data + value.len; at += sizeof head + head.len) {
        memcpy(&head, at, sizeof head);
        if (head.check == check && entitlement_takes(entitlement, head.until))
            buf_add(tokens, &(struct text){at + sizeof head, head.len}, sizeof(struct text));
    }
}

static void release_index(void *index)
{
    record_index_release(index);
}

/* Digits always mean a uid, even if somebody has them for a name. */
static void gather_all(const struct record_index *index, struct entitlement *entitlement,
                       struct buf *tokens)
{
    const char *name = entitlement->name;
    for (uint32_t i = 0; i < index->part_count; i++) {
        if (name && name[strspn(name, "0123456789")])
            gather(&index->parts[i], name, entitlement, tokens);
        gather(&index->parts[i], entitlement->uid, entitlement, tokens);
    }
}

int grants_add(const struct grants *grants, struct record_getter getter, uid_t asker,
               struct entitlement *entitlement, struct error *err)
{
    struct auths *auths = entitlement->auths;
    struct arena indexes = {0};
    struct buf tokens = {0};
    int rc = 0;
    for (size_t i = 0; !rc && getter.get && i < grants->count; i++) {
        struct grants_source source;
        struct record_index *index;
        bind_source(&source, &grants->items[i]);
        if ((rc = getter.get(getter.context, asker, &source.records, &index, err))) {
            auths->lacks_grants = true;
            rc = rc == ENOMEM ? rc : 0;
        } else if (!(rc = arena_defer(&indexes, release_index, index, err))) {
            gather_all(index, entitlement, &tokens);
        }
    }
    const size_t count = tokens.len / sizeof(struct text);
    if (!rc && !(rc = count > MOST_SET_TOKENS ? fail_too_many(err) : buf_check(&tokens, err)) &&
        count && !(auths->granted = token_set_make(entitlement->arena, (void *)tokens.data, count)))
        rc = fail_memory(err);
    buf_free(&tokens);
    arena_free(&indexes);
    return rc;
}

/* A reading of one table for its owner. */
struct grants_survey {
    const struct grants_table *table;
    int (*take_user)(void *context, struct text user, struct error *err);
    void *context;
    struct record_report report;
};

static int survey_records(void *context, const struct records *records, struct arena *scratch,
                          struct error *err)
{
    (void)scratch;
    struct grants_survey *survey = context;
    int rc = 0;
    for (uint32_t i = 0; !rc && i < records->count; i++) {
        struct grant grant;
        read_grant(survey->table, records, records->rows[i], &grant);
        if (grant.flaw && survey->report.lines)
            record_report_add(&survey->report, records, records->rows[i], grant.flaw,
                              grant.is_fault);
        else if (!grant.flaw && survey->take_user)
            rc = survey->take_user(survey->context, grant.user, err);
    }
    return rc;
}

static int survey_grants(struct grants_survey *survey, struct job *job, struct error *err)
{
    struct grants_source source;
    bind_source(&source, survey->table);
    return records_read(&(struct record_reading){survey->table->file, source.records.columns,
                                                 survey_records, survey, .job = job},
                        err);
}

int grants_each_user(const struct grants *grants, struct job *job,
                     int (*take)(void *context, struct text user, struct error *err), void *context,
                     struct error *err)
{
    for (const struct grants_table *table = grants->items; table < grants->items + grants->count;
         table++)
        if (survey_grants(&(struct grants_survey){table, take, .context = context}, job, err))
            return fail_within(err, "%s", table->file);
    return 0;
}

uint64_t grants_check(const struct grants *grants, struct job *job, struct buf *report)
{
    uint64_t faults = 0;
    for (size_t i = 0; i < grants->count; i++) {
        struct grants_survey survey = {&grants->items[i],
                                       .report = {grants->items[i].file, .lines = report}};
        struct error err;
        if (survey_grants(&survey, job, &err))
            record_report_failure(&survey.report, &err);
        faults += survey.report.faults;
    }
    return faults;
}
