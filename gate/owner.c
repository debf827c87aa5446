#include "gate/owner.h"

#include <inttypes.h>

#include "base/util.h"
#include "gate/gate.h"
#include "gate/row_group.h"
#include "index/build.h"
#include "policy/consent.h"
#include "policy/peek.h"
#include "policy/policy.h"

enum { COPY_BYTES = 256 << 10 };

int inspect_headings(const struct reader *reader, const struct table_entry *table,
                     struct arena *arena, struct headings *headings, struct error *err)
{
    struct layout layout;
    int rc = peek_layout(reader, table, arena, &layout, err);
    if (!rc)
        *headings = layout_headings(&layout);
    return rc;
}

int inspect_index(struct engine *engine, const struct reader *reader, struct table_entry *table,
                  struct job *job, struct error *err)
{
    struct arena arena = {0};
    struct opened opened;
    const struct label_sources *sources;
    const struct table_reader *fitted;
    int rc = opened_get(&opened, &arena, engine, reader, table, job, err);
    if (!rc && opened.table->facts.fault.code)
        rc = (*err = opened.table->facts.fault).code;
    if (!rc && !(rc = opened_bind(&opened, table, reader->uid, &arena, &sources, err)))
        rc = table_reader_open(opened.table, &table->spec, sources, &arena, &fitted, err);
    if (!rc && !opened.table->volume)
        rc = fail(err, E2BIG, "its index cannot be stored; see --index-size, and the disk");
    struct row_groups groups;
    if (!rc && !(rc = row_groups_open(&groups, &opened, fitted, &arena, err)))
        rc = row_groups_store(&groups, gate_store_profiles, job, err);
    arena_free(&arena);
    return rc;
}

/* A workbook's sheets have one file. */
static const char *reported_name(const struct table_entry *table)
{
    return table->spec.read.sheet ? table->path : table->file;
}

static uint64_t check_purposes(const struct policy *policy, const struct table_entry *table,
                               struct buf *report)
{
    if (table->spec.consents && !table->spec.purposes_count)
        buf_printf(report,
                   "%s: warning: it has 'consents' but no 'purposes', so no consent is asked\n",
                   reported_name(table));
    for (size_t i = 0; i < policy->purposes.count; i++) {
        struct error err;
        if (purposes_admit(&table->spec, &policy->purposes.items[i], &err) == EIO) {
            buf_printf(report, "%s:1: %s\n", reported_name(table), err.message);
            return 1;
        }
    }
    return 0;
}

static uint64_t check_unlisted(const struct table_entry *table, const struct layout *layout,
                               struct arena *arena, struct buf *report)
{
    struct label_sources sources;
    struct error told; /* by the survey */
    if (label_sources_bind(&sources, arena, layout_headings(layout), &table->spec, &told))
        return 0;
    uint64_t faults = 0;
    for (uint32_t i = 0; i < sources.columns.count; i++) {
        const struct field *column = &sources.columns.fields[i];
        if (!sources.fields[column->slot].is_unlisted)
            continue;
        buf_printf(report,
                   "%s:%" PRIu64
                   ": column '%s' is in neither 'public' nor 'columns', so nobody gets it\n",
                   reported_name(table), MAX(layout->form.header_line, 1),
                   text_shown(text_of(column->name)).string);
        faults++;
    }
    return faults;
}

uint64_t inspect_check(struct engine *engine, const struct reader *reader,
                       struct table_entry *table, struct job *job, struct buf *report)
{
    struct arena arena = {0};
    struct opened opened;
    struct error err;
    uint64_t faults = 1;
    if (opened_get(&opened, &arena, engine, reader, table, job, &err))
        buf_printf(report, "%s:1: %s\n", reported_name(table), err.message);
    else
        faults = survey_table(opened.table, &opened.input, reported_name(table), &table->spec, job,
                              report) +
                 check_unlisted(table, &opened.table->layout, &arena, report);
    faults += check_purposes(reader->policy, table, report);
    arena_free(&arena);
    return faults;
}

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
static int find_fault(const struct table *table, struct input *input, const struct table_spec *spec,
                      struct job *job, struct error *err)
{
    *err = table->facts.fault;
    if (err->code ? strncmp(err->message, "line ", 5) == 0 : !has_label_columns(table))
        return err->code;
    int rc = input_begin(input, table->facts.stamp.size, &table->facts.coding, err);
    struct buf report = {0};
    if (rc || !survey_table(table, input, "", spec, job, &report)) {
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

/* Its index is under a name that nothing else has, and is unlinked at once. */
int inspect_upload(struct engine *engine, int fd, const struct table_entry *entry,
                   struct arena *arena, struct job *job, struct upload_facts *facts,
                   struct error *err)
{
    struct input input = source_input(engine, job->user, fd);
    struct table_request request = {
        .path = entry->path, .file = entry->file, .input = &input, .spec = &entry->spec};
    randombytes_buf(&request.name, sizeof request.name);
    struct table *table;
    int rc = table_build(&request, NULL, engine->store, job, &table, err);
    volume_remove(engine->store, &request.name);
    if (!rc && !(rc = table_release_with(table, arena, err)))
        rc = find_fault(table, &input, &entry->spec, job, err);
    input_end(&input);
    if (rc)
        return rc;
    *facts = (struct upload_facts){.table = table,
                                   .headings = layout_headings(&table->layout),
                                   .packing = table->facts.coding.packing,
                                   .has_labels = has_label_columns(table),
                                   .has_title = table->layout.form.title_lines,
                                   .may_be_cut =
                                       table->facts.tail_withheld || table->facts.tail_in_doubt};
    for (uint64_t block = 0; block < table->facts.block_count; block++)
        facts->has_misfits |= table->blocks[block].misfits > 0;
    return 0;
}

int copy_upload(struct engine *engine, int fd, struct deposit *deposit, struct arena *arena,
                struct job *job, struct error *err)
{
    struct input input = source_input(engine, job->user, fd);
    struct stamp stamp = {0};
    char *bytes = arena_alloc(arena, COPY_BYTES);
    int rc = bytes ? input_stamp(&input, &stamp, err) : fail_memory(err);
    for (uint64_t at = 0; !rc && at < stamp.size; at += COPY_BYTES) {
        size_t len = MIN(stamp.size - at, COPY_BYTES);
        if (!(rc = job_yield(job, err)) && !(rc = input_read_file(&input, at, len, bytes, err)))
            rc = deposit_append(deposit, bytes, len, err);
    }
    return rc;
}

/* For `check`: the faults of one file of consents, each with its line. */
struct owner_survey {
    const struct policy *policy;
    struct record_report report;
};

static int take_records(void *context, const struct records *records, struct arena *scratch,
                        struct error *err)
{
    (void)scratch, (void)err;
    struct owner_survey *survey = context;
    for (const uint32_t *row = records->rows; row < records->rows + records->count; row++) {
        struct text purpose = cell_text(records->cells[CONSENT_PURPOSE][*row]);
        bool is_fault = !records->is_unfinished &&
                        !until_read(records->cells[CONSENT_UNTIL][*row], &(uint32_t){0});
        const char *remark = is_fault ? UNTIL_FAULT : NULL;
        if (records->is_unfinished)
            remark = "warning: the record has no line end";
        else if (!remark && !purposes_find_alike(&survey->policy->purposes, purpose))
            remark = "warning: the policy has no such purpose";
        if (remark)
            record_report_add(&survey->report, records, *row, remark, is_fault);
    }
    return 0;
}

uint64_t inspect_consents(const struct reader *reader, struct job *job, struct buf *report)
{
    const struct table_patterns *patterns = &reader->policy->tables;
    uint64_t faults = 0;
    for (size_t i = 0; i < patterns->count; i++) {
        struct owner_survey survey = {reader->policy,
                                      {patterns->items[i].consents, .lines = report}};
        struct record_reading reading = {survey.report.file, CONSENT_COLUMNS, take_records, &survey,
                                         .job = job};
        struct error err;
        if (patterns->items[i].is_first_with_consents && records_read(&reading, &err))
            record_report_failure(&survey.report, &err);
        faults += survey.report.faults;
    }
    return faults;
}
