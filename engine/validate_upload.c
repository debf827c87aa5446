#include "engine/validate_upload.h"

#include "base/util.h"
#include "engine/attributes.h"
#include "engine/packer.h"
#include "engine/stream.h"
#include "index/build.h"
#include "index/survey.h"

enum { COPY_BYTES = 256 << 10, MAGIC_BYTES = 4 };

struct upload_check {
    struct arena arena;
    struct engine *engine;
    struct job *job;
    struct deposit *deposit;
    const struct table_entry *entry; /* as it will be served */
    struct staged staged;
    struct table_entry source; /* as the query reads it */
    struct target target;
    struct buf attributes;
};

static bool has_label_columns(const struct table *table)
{
    struct text column;
    for (uint32_t field = 0; field < table->layout.form.dialect.fields; field++)
        if (heading_is_label(text_of(table->layout.headings[field]), &column))
            return true;
    return false;
}

/* The index names no line in a table that may hide some, and lets a malformed label pass. But the
 * uploader wrote every line, so gets the first fault that `cridfs check` would list. */
static int find_fault(const struct upload_check *upload_check, const struct table *table,
                      struct input *input, const struct table_spec *spec, struct error *err)
{
    *err = table->facts.fault;
    if (err->code ? strncmp(err->message, "line ", 5) == 0 : !has_label_columns(table))
        return err->code;
    int rc = input_begin(input, table->facts.stamp.size, &table->facts.coding, err);
    struct buf report = {0};
    if (rc || !survey_table(table, input, "", spec, upload_check->job, &report)) {
        buf_free(&report);
        return rc ? rc : err->code;
    }
    const char *line = buf_string(&report), *end;
    while ((end = strchr(line, '\n')) && memmem(line, (size_t)(end - line), ": note: ", 8))
        line = end + 1;
    rc = err->code ? err->code : EIO;
    if (end && line[1] != ' ')
        error_set(err, rc, "line %.*s", (int)(end - line - 1), line + 1);
    else if (!err->code)
        error_set(err, rc, "a label in the table is malformed");
    buf_free(&report);
    return error_code(rc);
}

static void release_table(void *table)
{
    table_release(table);
}

/* Its index is under a name that nothing else has, and is unlinked at once. */
static int check_table(struct upload_check *upload_check, int fd, const struct table_entry *entry,
                       struct table **table, struct error *err)
{
    struct engine *engine = upload_check->engine;
    struct input input = {
        .fd = fd, .metrics = &engine->metrics, .memory = engine->memory.limit / 2};
    struct table_request request = {
        .path = entry->path, .file = entry->file, .input = &input, .spec = &entry->spec};
    randombytes_buf(&request.name, sizeof request.name);
    int rc = table_build(&request, NULL, engine->store, upload_check->job, table, err);
    volume_remove(engine->store, &request.name);
    if (!rc && !(rc = arena_defer(&upload_check->arena, release_table, *table, err)))
        rc = find_fault(upload_check, *table, &input, &entry->spec, err);
    input_end(&input);
    return rc;
}

static int check_whole(const struct table *table, struct error *err)
{
    if (table->facts.tail_withheld || table->facts.tail_in_doubt)
        return fail(err, EIO, "the last line has no line end, so it may be cut short; add one");
    return 0;
}

static int copy(struct upload_check *upload_check, struct error *err)
{
    struct input input = {.fd = upload_check->staged.fd, .metrics = &upload_check->engine->metrics};
    struct stamp stamp = {0};
    char *bytes = arena_alloc(&upload_check->arena, COPY_BYTES);
    int rc = bytes ? input_stamp(&input, &stamp, err) : fail_memory(err);
    for (uint64_t at = 0; !rc && at < stamp.size; at += COPY_BYTES) {
        size_t len = MIN(stamp.size - at, COPY_BYTES);
        if (!(rc = job_yield(upload_check->job, err)) &&
            !(rc = input_read_file(&input, at, len, bytes, err)))
            rc = deposit_append(upload_check->deposit, bytes, len, err);
    }
    return rc;
}

/* The policy hides nothing from the query, and `malformed: skip` may drop no row. But padding a
 * short row could move a secret into a public column, so a guarded table stays guarded. */
static struct table_spec open_spec(const struct table_spec *spec)
{
    static struct row_rule guard = {.where = "1 = 0", .label = ""};
    struct table_spec open = {.read = spec->read, .rules = &guard};
    open.read.skip_malformed = false;
    open.rule_count = spec_guards_cells(spec) || spec->list_count;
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
    return read->decimal == ',' && (query->let.count || query->agg || query->group) ? "decimal"
                                                                                    : NULL;
}

static int fit_table(struct upload_check *upload_check, struct error *err)
{
    struct target *target = &upload_check->target;
    const struct read_settings *read = &upload_check->entry->spec.read;
    upload_check->source.spec = open_spec(&upload_check->entry->spec);
    int rc = check_table(upload_check, upload_check->staged.fd, &upload_check->source,
                         &upload_check->staged.table, err);
    if (rc || (rc = check_whole(upload_check->staged.table, err)))
        return rc;
    target->tracks_labels = target->query.labels = has_label_columns(upload_check->staged.table);
    target->query.no_header = read->header == HEADER_ABSENT;
    target->separator = plain_separator(target->path);
    if (text_ends_with(text_of(target->path), ".psv"))
        target->separator = '|';
    const char *setting = misreading(target, read);
    if (setting && upload_check->staged.table->layout.form.dialect.fields)
        return fail(err, EIO, "the policy's `read: {%s}` would misread what the query writes",
                    setting);
    return 0;
}

static int make_target(struct upload_check *upload_check, const char *keys, struct error *err)
{
    struct target *target = &upload_check->target;
    upload_check->source = *upload_check->entry;
    upload_check->source.staged = &upload_check->staged;
    *target = (struct target){.kind = upload_check->source.is_raw ? TARGET_RAW : TARGET_TABLE,
                              .path = upload_check->source.path,
                              .keys = keys,
                              .tables = &upload_check->source,
                              .table_count = 1,
                              .auths.holds_all = true,
                              .in_policy = true};
    int rc = upload_parse_query(&upload_check->arena, keys, &target->query, err);
    target->bad_is_null = target->query.bad_is_null;
    return rc || upload_check->source.is_raw ? rc : fit_table(upload_check, err);
}

static int pour(struct upload_check *upload_check, struct stream *stream, struct error *err)
{
    const struct table *table = upload_check->staged.table;
    enum packing packing = table ? table->facts.coding.packing : PACKING_NONE;
    struct buf bytes = {0};
    struct packer *packer = NULL;
    int rc = 0;
    for (bool is_last = false; !rc && !is_last;) {
        size_t before = bytes.len;
        if ((rc = job_yield(upload_check->job, err)) ||
            (rc = stream_read(stream, upload_check->job, &bytes, err)))
            break;
        is_last = bytes.len == before;
        struct text text = {bytes.data, bytes.len};
        if (!packer && !is_last && bytes.len < MAGIC_BYTES)
            continue;
        if (!packer)
            rc = packer_open(&upload_check->arena, packing, text, upload_check->deposit, &packer,
                             err);
        if (!rc && text.len)
            rc = packer_write(packer, text, err);
        bytes.len = 0;
    }
    buf_free(&bytes);
    return rc ? rc : packer_write(packer, (struct text){"", 0}, err);
}

static int check_labels_kept(struct upload_check *upload_check, const struct schema *written,
                             const struct layout *stored, struct error *err)
{
    struct schema headings = {0};
    int rc = 0;
    for (uint32_t field = 0; !rc && field < stored->form.dialect.fields; field++)
        rc = schema_add(&headings, &upload_check->arena, stored->headings[field], field, err);
    for (uint32_t i = 0; !rc && i < written->count; i++) {
        struct text name = text_of(written->fields[i].name), column;
        if (heading_is_label(name, &column) && !schema_find(&headings, name))
            return fail(err, EIO, "a filter dropped the label column '%s'",
                        text_shown(name).string);
    }
    return rc;
}

static bool reads_back(const struct schema *written, const struct layout *stored, bool no_header)
{
    uint32_t fields = stored->form.dialect.fields;
    bool same = fields == written->count && !stored->form.title_lines;
    for (uint32_t i = 0; same && !no_header && i < fields; i++)
        same = text_same_name(text_of(written->fields[i].name), text_of(stored->headings[i]));
    return same || fields == 0;
}

static int check_output(struct upload_check *upload_check, const struct schema *written,
                        struct error *err)
{
    const struct query *query = &upload_check->target.query;
    struct table *table;
    int rc = check_table(upload_check, deposit_fd(upload_check->deposit), upload_check->entry,
                         &table, err);
    if (rc || (rc = check_whole(table, err)))
        return rc;
    for (uint64_t block = 0; block < table->facts.block_count; block++)
        if (table->blocks[block].misfits)
            return fail(err, EIO, "a row has the wrong number of fields");
    if (query->filter.count)
        return check_labels_kept(upload_check, written, &table->layout, err);
    if (!reads_back(written, &table->layout, query->no_header))
        return fail(err, EIO, "under this name it would be read with other columns; see `read`");
    return 0;
}

static int pass_through(struct upload_check *upload_check, struct reader *reader, const char *keys,
                        struct error *err)
{
    struct plan *plan;
    struct stream *stream;
    int rc = make_target(upload_check, keys, err);
    if (rc ||
        (rc = plan_staged(upload_check->engine, reader, &upload_check->target, upload_check->job,
                          &plan, err)) ||
        (rc = stream_of_plan(plan, &stream, err)))
        return rc;
    stream_keep_attributes(stream, &upload_check->attributes);
    rc = pour(upload_check, stream, err);
    if (!rc && !upload_check->entry->is_raw &&
        check_output(upload_check, &plan->pipeline->schema, err))
        rc = fail_within(err, "after the upload's query");
    stream_close(stream);
    return rc ? rc
              : attributes_store(
                    upload_check->engine, deposit_fd(upload_check->deposit),
                    (struct text){upload_check->attributes.data, upload_check->attributes.len},
                    upload_check->job, err);
}

int validate_upload(struct engine *engine, struct reader *reader, const struct permit *permit,
                    int fd, struct deposit *deposit, struct job *job, struct error *err)
{
    const struct table_entry *entry = &permit->entry;
    const struct table_spec *spec = &entry->spec;
    if (entry->is_raw && spec_guards_cells(spec))
        return fail(err, EIO, "the policy gives a raw object columns, rules or purposes");
    struct upload_check upload_check = {
        .engine = engine, .job = job, .deposit = deposit, .entry = entry, .staged.fd = fd};
    int rc = 0;
    if (permit->query)
        rc = pass_through(&upload_check, reader, permit->query, err);
    else if (entry->is_raw ||
             !(rc = check_table(&upload_check, fd, entry, &upload_check.staged.table, err)))
        rc = copy(&upload_check, err);
    arena_free(&upload_check.arena);
    buf_free(&upload_check.attributes);
    return rc;
}
