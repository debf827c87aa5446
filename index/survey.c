#include "index/survey.h"

#include <inttypes.h>

#include "index/cutter.h"
#include "index/raw.h"
#include "labels/label.h"

enum { MOST_LINES = 50 };

struct rule_tally {
    uint64_t applies, null;
};

struct survey {
    const char *file;
    struct job *job;
    struct buf *report;
    struct arena arena;
    struct layout layout;
    struct raw_table raw;
    struct rule_tally *tallies; /* by mark */
    uint64_t lines, rows, faults, told;
};

static bool may_tell(struct survey *survey)
{
    if (++survey->told == MOST_LINES + 1)
        buf_printf(survey->report, "%s: and more, not listed\n", survey->file);
    return survey->told <= MOST_LINES;
}

static void tell(struct survey *survey, uint32_t line, const char *message)
{
    buf_printf(survey->report, "%s:%" PRIu64 ": %s\n", survey->file, survey->lines + line + 1,
               message);
}

static void survey_widths(struct survey *survey, const struct raw_block *block)
{
    bool skips = survey->raw.read->skip_malformed;
    for (uint32_t row = 0; block->batch.count < block->batch.size && row < block->batch.size;
         row++) {
        if (raw_row_fits(block, row))
            continue;
        survey->faults += !skips;
        struct error why;
        error_set(&why, EIO, "%sthe row has %u fields, and the header %u",
                  skips ? "note: withheld: " : "", grid_width(&block->grid, row),
                  survey->layout.form.dialect.fields);
        if (may_tell(survey))
            tell(survey, grid_line(&block->grid, row), why.message);
    }
}

static int survey_labels(struct survey *survey, struct raw_block *block, uint32_t field,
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
                     text_shown(text_of(survey->layout.headings[field])).string);
        if (may_tell(survey))
            tell(survey, grid_line(&block->grid, row), why.message);
    }
    return rc;
}

static int survey_rule(struct rule_tally *tally, const struct mark *mark, struct batch *batch,
                       struct error *err)
{
    uint8_t *verdicts;
    int rc = mark_verdicts(mark, batch, &verdicts, err);
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        tally->applies += verdicts[batch->rows[i]] == RULE_APPLIES;
        tally->null += verdicts[batch->rows[i]] == RULE_NULL;
    }
    return rc;
}

static int survey_piece(struct survey *survey, struct piece *piece, struct arena *scratch,
                        uint32_t *line, struct error *err)
{
    struct raw_block block = {.batch = {.job = survey->job, .arena = scratch}};
    bool has_line_end = piece_has_line_end(piece);
    int rc = piece_check_text(piece, line, err);
    if (rc || (rc = raw_split(&block, &survey->raw, piece->data, piece->len, 0, line, err)))
        return rc;
    if (!has_line_end && raw_tail_is_unsafe(&block)) {
        tell(survey, 0, "note: the last line is withheld until it has a line end");
        return 0;
    }
    survey_widths(survey, &block);
    for (uint32_t m = 0; !rc && m < survey->raw.marks.count; m++) {
        const struct mark *mark = &survey->raw.marks.list[m];
        rc = mark->rule ? survey_rule(&survey->tallies[m], mark, &block.batch, err)
                        : survey_labels(survey, &block, mark->field, err);
    }
    survey->rows += block.batch.count;
    survey->lines += grid_line(&block.grid, block.grid.rows);
    return rc;
}

static void sum_up(const struct survey *survey)
{
    const struct marks *marks = &survey->raw.marks;
    buf_printf(survey->report, "%s: %" PRIu64 " rows, %u columns\n", survey->file, survey->rows,
               marks->columns.count);
    for (uint32_t m = 0; m < marks->count; m++) {
        const struct row_rule *rule = marks->list[m].rule;
        if (rule)
            buf_printf(survey->report,
                       "%s: rule \"%s\" labels %" PRIu64 " rows; %" PRIu64
                       " stay unlabelled because a cell is empty or missing\n",
                       survey->file, text_shown(text_of(rule->where)).string,
                       survey->tallies[m].applies, survey->tallies[m].null);
    }
}

static void survey_rows(struct survey *survey, const struct input *input, uint64_t size)
{
    const struct form *form = &survey->layout.form;
    struct cutter cutter = {input, &form->dialect, form->rows_start, size};
    struct arena scratch = {0};
    struct error err;
    uint32_t line = 0;
    int rc = 0;
    survey->lines = form->lines_before_rows;
    while (!rc && !cutter_is_done(&cutter)) {
        struct piece piece;
        line = 0;
        rc = cutter_next(&cutter, &scratch, &piece, &err);
        if (!rc)
            rc = survey_piece(survey, &piece, &scratch, &line, &err);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    survey->faults += rc != 0;
    if (rc)
        tell(survey, line, err.message);
    else
        sum_up(survey);
}

uint64_t survey_table(const struct input *input, const char *file, const struct table_spec *spec,
                      struct job *job, struct buf *report)
{
    struct survey survey = {.file = file, .job = job, .report = report};
    struct stamp stamp;
    struct error err;
    int rc = input_stamp(input, &stamp, &err);
    if (!rc)
        rc = layout_detect(input, stamp.size, &survey.arena, &survey.layout, &err);
    if (!rc)
        rc = raw_table_bind(&survey.raw, &survey.arena, &survey.layout, spec, &err);
    if (!rc &&
        !(survey.tallies = ARENA_NEW(&survey.arena, struct rule_tally, survey.raw.marks.count)))
        rc = fail_memory(&err);
    if (rc)
        tell(&survey, 0, err.message);
    else
        survey_rows(&survey, input, stamp.size);
    arena_free(&survey.arena);
    return survey.faults + (rc != 0);
}
