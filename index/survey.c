/* Reading a table for its owner; see survey_table(). */
#include <inttypes.h>

#include "formats/coding.h"
#include "index/build.h"
#include "index/examine.h"
#include "labels/label.h"

enum { MOST_LINES = 50, MOST_HEADERS = 10 };

struct rule_tally {
    uint64_t applies, undecided;
};

struct block_survey {
    const char *file;
    struct job *job;
    struct buf *report;
    struct arena arena;
    const struct table *table;
    const struct input *input;
    struct raw_table raw;
    clues *clues;
    struct rule_tally *tallies; /* by label source */
    uint64_t lines, rows, faults, told, headers, comments, short_rows;
};

static bool may_tell(struct block_survey *survey)
{
    if (++survey->told == MOST_LINES + 1)
        buf_printf(survey->report, "%s: and more, not listed\n", survey->file);
    return survey->told <= MOST_LINES;
}

static void tell(struct block_survey *survey, uint32_t line, const char *message)
{
    buf_printf(survey->report, "%s:%" PRIu64 ": %s\n", survey->file, survey->lines + line + 1,
               message);
}

static void survey_left_out(struct block_survey *survey, const struct raw_block *block)
{
    bool skips = survey->raw.read->skip_malformed;
    const struct batch *batch = &block->batch;
    for (uint32_t row = 0, kept = 0; batch->count < batch->size && row < batch->size; row++) {
        if (kept < batch->count && batch->rows[kept] == row) {
            kept++;
            continue;
        }
        if (raw_row_is_header(block, row)) {
            if (survey->headers++ < MOST_HEADERS)
                tell(survey, grid_line(&block->grid, row), "note: skipped: the headings again");
            continue;
        }
        survey->faults += !skips;
        struct error why;
        error_set(&why, EIO, "%sthe row has %u fields, and the header %u",
                  skips ? "note: withheld: " : "", grid_width(&block->grid, row),
                  survey->table->layout.form.dialect.fields);
        if (!may_tell(survey))
            continue;
        if (!skips)
            grid_explain_width(&block->grid, row, &(enum csv_hint){0}, &why);
        tell(survey, grid_line(&block->grid, row), why.message);
    }
}

/* Names the first row that is padded; the summary counts them. */
static void survey_padded(struct block_survey *survey, const struct examined *examined)
{
    const struct raw_block *block = &examined->raw;
    if (examined->block.short_rows && !survey->short_rows) {
        const uint32_t *row = block->batch.rows;
        while (grid_width(&block->grid, *row) >= block->grid.dialect.fields)
            row++;
        tell(survey, grid_line(&block->grid, *row),
             "note: the first row with fewer fields than the header");
    }
    survey->short_rows += examined->block.short_rows;
}

static int survey_labels(struct block_survey *survey, struct raw_block *block, uint32_t field,
                         struct error *err)
{
    const struct column *labels;
    int rc = batch_column(&block->batch, field, &labels, err);
    for (uint32_t i = 0; !rc && i < block->batch.count; i++) {
        uint32_t row = block->batch.rows[i];
        struct error why;
        if (!label_check(cell_text(labels->cells[row]), &why))
            continue;
        survey->faults++;
        error_prefix(&why, "hidden from all by column '%s'",
                     text_shown(text_of(survey->table->layout.headings[field])).string);
        if (may_tell(survey))
            tell(survey, grid_line(&block->grid, row), why.message);
    }
    return rc;
}

static int survey_rule(struct rule_tally *tally, const struct label_source *source,
                       struct batch *batch, struct error *err)
{
    uint8_t *is_true = arena_alloc(batch->arena, 3 * (size_t)batch->size);
    uint8_t *verdicts = is_true ? is_true + batch->size : NULL;
    uint8_t *is_decided = ARENA_NEW(batch->arena, uint8_t, batch->size);
    int rc = is_true && is_decided ? label_source_verdicts(source, batch, verdicts, err)
                                   : fail_memory(err);
    for (size_t c = 0; !rc && c < source->condition_count; c++) {
        rc = expr_rule_is_true(source->conditions[c], batch, is_true, err);
        for (uint32_t i = 0; !rc && i < batch->count; i++)
            is_decided[batch->rows[i]] |= is_true[batch->rows[i]];
    }
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        bool applies = verdicts[batch->rows[i]] == RULE_APPLIES;
        tally->applies += applies;
        tally->undecided += applies && !is_decided[batch->rows[i]];
    }
    return rc;
}

static int survey_piece(struct block_survey *survey, const struct piece *piece,
                        struct examined *examined, struct error *err)
{
    struct raw_block *block = &examined->raw;
    int rc = examine_piece(&survey->raw, survey->input, piece, examined, err);
    if (rc)
        return rc;
    if (examined->is_withheld) {
        tell(survey, 0, "note: the last line is withheld until it has a line end");
        return 0;
    }
    if (block->is_in_doubt)
        tell(survey, 0, "note: the last line has no line end, so rules cannot read its last field");
    survey_left_out(survey, block);
    survey_padded(survey, examined);
    survey->comments += examined->block.comments;
    if (piece->is_tail) /* the index leaves out its clues */
        rc = stats_find_clues(block, survey->clues, err);
    for (uint32_t m = 0; !rc && m < survey->raw.sources.count; m++) {
        const struct label_source *source = &survey->raw.sources.list[m];
        rc = source->label ? survey_rule(&survey->tallies[m], source, &block->batch, err)
                           : survey_labels(survey, block, source->field, err);
    }
    survey->rows += examined->block.rows;
    survey->lines += examined->block.lines;
    return rc;
}

static void describe_labels(const struct block_survey *survey, const struct table_spec *spec)
{
    const struct label_sources *sources = &survey->raw.sources;
    struct buf *report = survey->report;
    buf_printf(report, "%s: labels:", survey->file);
    for (size_t i = 0; i < spec->label_count; i++)
        buf_printf(report, " %s on the table;", text_shown(text_of(spec->labels[i])).string);
    for (size_t i = 0; i < spec->column_count; i++)
        buf_printf(report, " %s on column %s;", text_shown(text_of(spec->columns[i].label)).string,
                   text_shown(text_of(spec->columns[i].name)).string);
    for (uint32_t c = 0; c < sources->columns.count; c++) {
        const struct field_labels *field = &sources->fields[sources->columns.fields[c].slot];
        for (size_t i = 0; i < field->rule_count; i++)
            if (field->rules[i] >= spec->column_count)
                buf_printf(
                    report, " %s on column %s by a tag;",
                    text_shown(text_of(spec_column_rule(spec, field->rules[i])->label)).string,
                    text_shown(text_of(sources->columns.fields[c].name)).string);
    }
    for (uint32_t m = 0; m < sources->count; m++) {
        const struct label_source *source = &sources->list[m];
        const char *from =
            source->label ? source->label : survey->table->layout.headings[source->field];
        buf_printf(report, source->label ? " %s by a rule;" : " from column %s;",
                   text_shown(text_of(from)).string);
    }
    if (!sources->guarded && !spec->label_count)
        buf_add_string(report, " none;");
    report->len -= !report->failed;
    buf_add_char(report, '\n');
}

static void sum_up(const struct block_survey *survey, const struct table_spec *spec)
{
    const struct table *table = survey->table;
    const struct label_sources *sources = &survey->raw.sources;
    struct buf *report = survey->report;
    buf_printf(report, "%s: %" PRIu64 " rows, %u columns, ", survey->file, survey->rows,
               sources->columns.count);
    coding_describe(&table->facts.coding, report);
    buf_add_string(report, ", ");
    layout_describe(&table->layout, report);
    buf_add_char(report, '\n');
    if (survey->comments)
        buf_printf(report, "%s: note: comment lines skipped: %" PRIu64 "\n", survey->file,
                   survey->comments);
    if (survey->short_rows)
        buf_printf(report, "%s: note: short rows padded with empty cells: %" PRIu64 "\n",
                   survey->file, survey->short_rows);
    describe_labels(survey, spec);
    for (uint32_t m = 0; m < sources->count; m++) {
        const char *rule = sources->list[m].where;
        if (rule)
            buf_printf(report,
                       "%s: rule \"%s\" labels %" PRIu64 " rows, %" PRIu64
                       " of them because a cell is empty, missing or unreadable\n",
                       survey->file, text_shown(text_of(rule)).string, survey->tallies[m].applies,
                       survey->tallies[m].undecided);
    }
    spelling_describe(&table->layout, &spec->read, survey->clues, survey->file, report);
}

static void survey_rows(struct block_survey *survey)
{
    const struct form *form = &survey->table->layout.form;
    struct input rows;
    struct cutter cutter;
    table_begin_cutter(survey->table, survey->input, &rows, &cutter);
    struct arena scratch = job_scratch(survey->job);
    survey->lines = form->lines_before_rows;
    while (!cutter.is_done) {
        struct examined examined = {.raw.batch = {.job = survey->job, .arena = &scratch}};
        struct piece piece;
        struct error err;
        if (cutter_next(&cutter, &scratch, &piece, &err) ||
            (piece.bytes.len && survey_piece(survey, &piece, &examined, &err))) {
            survey->faults++;
            tell(survey, examined.fault_line, err.message);
            break;
        }
        arena_reset(&scratch);
    }
    arena_free(&scratch);
}

uint64_t survey_table(const struct table *table, const struct input *input, const char *file,
                      const struct table_spec *spec, struct job *job, struct buf *report)
{
    struct block_survey survey = {
        .file = file, .job = job, .report = report, .table = table, .input = input};
    struct error err;
    int rc = raw_table_bind(&survey.raw, &survey.arena, table, spec, NULL, &err);
    survey.tallies = ARENA_NEW(&survey.arena, struct rule_tally, survey.raw.sources.count);
    survey.clues = (clues *)arena_copy(&survey.arena, table->clues,
                                       table->layout.form.dialect.fields * sizeof(clues));
    if (rc || ((!survey.tallies || !survey.clues) && (rc = fail_memory(&err)))) {
        tell(&survey, 0, err.message);
    } else {
        survey_rows(&survey);
        sum_up(&survey, spec);
    }
    arena_free(&survey.arena);
    return survey.faults + (rc != 0);
}
