#include "engine/validate_upload.h"

#include "engine/compressor.h"
#include "engine/stream.h"
#include "formats/writers.h"
#include "gate/attributes.h"
#include "gate/owner.h"

enum { MAGIC_BYTES = 4 };

struct upload_check {
    struct arena arena;
    struct engine *engine;
    struct job *job;
    struct deposit *deposit;
    const struct table_entry *entry; /* as it will be served */
    struct staged staged;
    enum packing packing;
    struct table_entry source; /* as the query reads it */
    struct target target;
    struct buf attributes;
};

/* Fails as well if the last line may be cut short. */
static int check_whole(struct upload_check *check, int fd, const struct table_entry *entry,
                       struct upload_facts *facts, struct error *err)
{
    int rc = inspect_upload(check->engine, fd, entry, &check->arena, check->job, facts, err);
    if (!rc && facts->may_be_cut)
        return fail(err, EIO, "the last line has no line end, so it may be cut short; add one");
    return rc;
}

/* The policy hides nothing from the query, and `malformed: skip` may drop no row. But padding a
 * short row could move a secret into a public column, so a guarded table stays guarded. */
static struct table_spec open_spec(const struct table_spec *spec)
{
    static struct row_rule guard = {.where = "1 = 0", .label = ""};
    struct table_spec open = {.read = spec->read, .rules = &guard};
    open.read.skip_malformed = false;
    open.rule_count = spec_guards_cells(spec) || spec->list_count || spec->tag_count;
    return open;
}

/* The policy's `read` settings hold for what is stored, too. */
static const char *misreading(const struct target *target, const struct read_settings *read)
{
    const struct query *query = &target->query;
    if (read->delimiter && read->delimiter != target->separator)
        return "delimiter";
    if (read->skip.is_set && read->skip.lines)
        return "skip";
    if (read->skip_after.lines)
        return "skip_after";
    if (read->footer.lines)
        return "footer";
    if (read->quote && read->quote != '"')
        return "quote";
    if (read->escape == ESCAPE_BACKSLASH)
        return "escape";
    if (read->comment && *read->comment)
        return "comment";
    if (read->encoding && strcasecmp(read->encoding, "utf-8") != 0 &&
        strcasecmp(read->encoding, "utf8") != 0)
        return "encoding";
    return read->decimal == ',' &&
                   (query->let.count || query->agg || query->group || query->window || query->then)
               ? "decimal"
               : NULL;
}

static int fit_table(struct upload_check *check, struct error *err)
{
    struct target *target = &check->target;
    const struct read_settings *read = &check->entry->spec.read;
    check->source.spec = open_spec(&check->entry->spec);
    /* Scans with the same digest share their compiled rules, and this one has none. */
    struct digester settings;
    digest_begin(&settings);
    digest_add_string(&settings, "upload");
    digest_add(&settings, &check->entry->settings, sizeof check->entry->settings);
    check->source.settings = digest_end(&settings);
    struct upload_facts facts;
    int rc = check_whole(check, check->staged.fd, &check->source, &facts, err);
    if (rc)
        return rc;
    check->staged.table = facts.table;
    check->packing = facts.packing;
    target->tracks_labels = target->query.labels = facts.has_labels;
    target->query.no_header = read->header == HEADER_ABSENT;
    target->separator = plain_separator(target->path);
    if (text_ends_with(text_of(target->path), ".psv"))
        target->separator = '|';
    const char *setting = misreading(target, read);
    if (setting && facts.headings.count)
        return fail(err, EIO, "the policy's `read: {%s}` would misread what the query writes",
                    setting);
    return 0;
}

static int make_target(struct upload_check *check, const char *keys, struct error *err)
{
    struct target *target = &check->target;
    check->source = *check->entry;
    check->source.staged = &check->staged;
    *target = (struct target){.kind = check->source.is_raw ? TARGET_RAW : TARGET_TABLE,
                              .path = check->source.path,
                              .keys = keys,
                              .tables = &check->source,
                              .table_count = 1,
                              .auths.holds_all = true,
                              .in_policy = true};
    int rc = upload_parse_query(&check->arena, keys, &target->query, err);
    target->bad_is_null = target->query.bad_is_null;
    return rc || check->source.is_raw ? rc : fit_table(check, err);
}

static int pour(struct upload_check *check, struct stream *stream, struct error *err)
{
    struct buf bytes = {0};
    struct compressor *compressor = NULL;
    int rc = 0;
    for (bool is_last = false; !rc && !is_last;) {
        size_t before = bytes.len;
        if ((rc = job_yield(check->job, err)) ||
            (rc = stream_read(stream, check->job, &bytes, err)))
            break;
        is_last = bytes.len == before;
        struct text text = {bytes.data, bytes.len};
        if (!compressor && !is_last && bytes.len < MAGIC_BYTES)
            continue;
        if (!compressor)
            rc = compressor_open(&check->arena, check->packing, text, check->deposit, &compressor,
                                 err);
        if (!rc && text.len)
            rc = compressor_write(compressor, text, err);
        bytes.len = 0;
    }
    buf_free(&bytes);
    return rc ? rc : compressor_write(compressor, (struct text){"", 0}, err);
}

static int check_labels_kept(struct upload_check *check, const struct schema *written,
                             const struct upload_facts *stored, struct error *err)
{
    struct schema headings = {0};
    int rc = 0;
    for (uint32_t field = 0; !rc && field < stored->headings.count; field++)
        rc = schema_add(&headings, &check->arena, stored->headings.names[field], field, err);
    for (uint32_t i = 0; !rc && i < written->count; i++) {
        struct text name = text_of(written->fields[i].name), column;
        if (heading_is_label(name, &column) && !schema_find(&headings, name))
            return fail(err, EIO, "a filter dropped the label column '%s'",
                        text_shown(name).string);
    }
    return rc;
}

static bool reads_back(const struct schema *written, const struct upload_facts *stored,
                       bool no_header)
{
    uint32_t fields = stored->headings.count;
    bool same = fields == written->count && !stored->has_title;
    for (uint32_t i = 0; same && !no_header && i < fields; i++)
        same = text_same_name(text_of(written->fields[i].name), text_of(stored->headings.names[i]));
    return same || fields == 0;
}

static int check_output(struct upload_check *check, const struct schema *written, struct error *err)
{
    const struct query *query = &check->target.query;
    struct upload_facts stored;
    int rc = check_whole(check, deposit_fd(check->deposit), check->entry, &stored, err);
    if (rc)
        return rc;
    if (stored.has_misfits)
        return fail(err, EIO, "a row has the wrong number of fields");
    if (query->filter.count)
        return check_labels_kept(check, written, &stored, err);
    if (!reads_back(written, &stored, query->no_header))
        return fail(err, EIO, "under this name it would be read with other columns; see `read`");
    return 0;
}

static int pass_through(struct upload_check *check, struct reader *reader, const char *keys,
                        struct error *err)
{
    struct plan *plan;
    struct stream *stream;
    int rc = make_target(check, keys, err);
    if (rc || (rc = plan_staged(check->engine, reader, &check->target, check->job, &plan, err)) ||
        (rc = stream_of_plan(plan, &stream, err)))
        return rc;
    stream_keep_attributes(stream, &check->attributes);
    rc = pour(check, stream, err);
    if (!rc && !check->entry->is_raw && check_output(check, &plan->pipeline->schema, err))
        rc = fail_within(err, "after the upload's query");
    stream_close(stream);
    return rc ? rc
              : attributes_store(check->engine, deposit_fd(check->deposit),
                                 (struct text){check->attributes.data, check->attributes.len},
                                 check->job, err);
}

int validate_upload(struct engine *engine, struct reader *reader, const struct permit *permit,
                    int fd, struct deposit *deposit, struct job *job, struct error *err)
{
    const struct table_entry *entry = &permit->entry;
    const struct table_spec *spec = &entry->spec;
    if (entry->is_raw && spec_guards_cells(spec))
        return fail(err, EIO, "the policy gives a raw object columns, rules or purposes");
    if (permit->query && spec->read.format != SOURCE_TEXT)
        return fail(err, EIO,
                    "the policy gives this upload a query, which writes only text tables; upload "
                    "it as CSV");
    struct upload_check check = {
        .engine = engine, .job = job, .deposit = deposit, .entry = entry, .staged.fd = fd};
    int rc = 0;
    if (permit->query)
        rc = pass_through(&check, reader, permit->query, err);
    else if (entry->is_raw || !(rc = inspect_upload(engine, fd, entry, &check.arena, job,
                                                    &(struct upload_facts){0}, err)))
        rc = copy_upload(engine, fd, deposit, &check.arena, job, err);
    arena_free(&check.arena);
    buf_free(&check.attributes);
    return rc;
}
