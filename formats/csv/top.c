/* Applies the judgements of header.c to a layout, as far as the policy leaves them open. */
#include "base/util.h"
#include "formats/csv/detection.h"
#include "formats/csv/scanner.h"

enum { MOST_ROWS_OF_UNITS = 3 };

static int take_sample(struct arena *arena, const struct outlines *outlines, size_t first,
                       struct sample *sample, struct error *err)
{
    size_t count = MIN(outlines->count - first, SAMPLE_ROWS);
    struct sample_row *rows = arena_alloc(arena, count * sizeof *rows);
    if (!rows)
        return fail_memory(err);
    for (size_t r = 0; r < count; r++)
        sample_read_row(outlines->text, &outlines->rows[first + r], &outlines->dialect, &rows[r]);
    *sample = (struct sample){rows, count};
    return 0;
}

static int move_header(struct detection *detection, size_t titles, struct error *err)
{
    reading_set_titles(&detection->reading, titles, detection->spec);
    return take_sample(&detection->scratch, &detection->reading.outlines, titles, &detection->rows,
                       err);
}

static int start_again(struct detection *detection, struct error *err)
{
    int rc = detection_sniff(detection, err);
    return rc ? rc : move_header(detection, detection->reading.titles, err);
}

static bool is_in_apostrophes(const struct sample_row *row)
{
    for (uint32_t c = 0; c < row->count; c++) {
        struct text cell = row->cells[c];
        if (cell.len < 2 || cell.data[0] != '\'' || cell.data[cell.len - 1] != '\'')
            return false;
    }
    return row->count > 1;
}

/* The rows are left to their reading, but the header has none. */
static int settle_quotes(struct detection *detection, struct error *err)
{
    const struct read_settings *read = &detection->spec->read;
    struct csv_dialect *dialect = &detection->request.dialect;
    const struct outline *header = detection->reading.header;
    if (!read->quote && !dialect->quote && is_in_apostrophes(detection->rows.rows))
        dialect->quote = '\'';
    else if (!read->escape && !dialect->has_backslashes &&
             memmem(detection->request.text.data + header->start, header->end - header->start,
                    "\\\"", 2) &&
             (header->is_broken || header->is_repaired))
        dialect->has_backslashes = true;
    else
        return 0;
    return start_again(detection, err);
}

/* Nothing else divides the header, so spaces may; or else it heads one column. */
static int settle_separator(struct detection *detection, struct error *err)
{
    struct form *form = &detection->layout->form;
    struct sniff_request request = detection->request;
    if (request.separator || detection->reading.header->width > 1)
        return 0;
    struct sniffed spaced;
    struct sample rows;
    request.separator = ' ';
    int rc = sniff(&request, &detection->scratch, &spaced, err);
    if (rc || !spaced.header ||
        (rc = take_sample(&detection->scratch, &spaced.outlines,
                          MIN(detection->reading.titles, spaced.outlines.count - 1), &rows, err)))
        return rc;
    enum likelihood is_spaced = header_is_spaced_out(rows);
    form->guesses.may_be_spaced_out = is_spaced == POSSIBLE;
    form->may_be_one_column = header_is_over_one_column(detection->rows);
    for (size_t r = 1; form->may_be_one_column && r < detection->rows.count; r++)
        form->lessons.is_one_column |= detection->rows.rows[r].outline.width > 1;
    if (is_spaced != LIKELY && !form->lessons.is_one_column)
        return 0;
    form->lessons.is_one_column &= is_spaced != LIKELY;
    detection->separator = is_spaced == LIKELY ? ' ' : NO_DELIMITER;
    return start_again(detection, err);
}

/* Whether the policy knows the row for a header. */
static bool is_named(const struct detection *detection, const struct sample_row *row)
{
    const struct table_spec *spec = detection->spec;
    for (uint32_t c = 0; c < row->count; c++) {
        if (heading_is_label(row->cells[c], &(struct text){0}))
            return true;
        for (size_t i = 0; i < spec->list_count; i++)
            if (column_set_names(&spec->lists[i], row->cells[c]))
                return true;
    }
    return outline_known_names(&detection->reading.outlines, &row->outline, spec);
}

/* A header one short has fewer cells than its rows, as a title has. */
static int find_row_names(struct detection *detection, struct error *err)
{
    const struct read_settings *read = &detection->spec->read;
    size_t titles = detection->reading.titles;
    bool is_told = read->header == HEADER_PRESENT;
    bool *is_found = &detection->layout->form.guesses.has_row_names;
    if ((*is_found = header_is_one_short(detection->rows, !is_told)) || titles == 0)
        return 0;
    int rc = move_header(detection, titles - 1, err);
    if (rc || (*is_found = header_is_one_short(detection->rows, true)))
        return rc;
    return move_header(detection, titles, err);
}

/* A title above rows that have no header. */
static bool heads_bare_rows(struct sample rows)
{
    struct sample body = sample_after(rows, 0);
    const struct outline *title = &rows.rows->outline;
    return body.count > 1 && body.rows->figures &&
           (!rows.rows->figures || 2 * title->width < body.rows->outline.reach) &&
           title->width < body.rows->outline.reach &&
           (title->width == 1 || outline_is_spaced(title) ||
            title->width + 2 < body.rows->outline.reach) &&
           body.rows[1].outline.width == body.rows->outline.width &&
           header_is_missing(body) == LIKELY;
}

static int find_more_titles(struct detection *detection, struct error *err)
{
    int rc = 0;
    while (!rc && !detection->spec->read.skip.is_set &&
           !is_named(detection, detection->rows.rows)) {
        size_t more = header_count_titles(detection->rows);
        if (!more && detection->spec->read.header == HEADER_DETECTED)
            more = heads_bare_rows(detection->rows);
        /* Headings are public, so a row that may be hidden becomes one only by the policy's word.
         */
        bool may_hide = spec_guards_cells(detection->spec) || detection->spec->list_count;
        if (!more || (may_hide && !is_named(detection, &detection->rows.rows[more])))
            break;
        rc = move_header(detection, detection->reading.titles + more, err);
    }
    return rc;
}

static uint32_t lines_before(const struct detection *detection, size_t offset)
{
    const char *head = detection->sample.data;
    return count_line_ends(head, (size_t)(detection->request.text.data - head) + offset);
}

/* The `skip_after` that takes this many rows. */
static uint32_t lines_below(const struct detection *detection, uint32_t rows)
{
    const struct outline *header = detection->reading.header;
    return lines_before(detection, header[rows].end) - lines_before(detection, header->end);
}

static void judge_rows_below(struct detection *detection)
{
    struct guesses *guesses = &detection->layout->form.guesses;
    struct sample rows = detection->rows;
    if (detection->spec->read.skip_after.is_set || guesses->has_row_names)
        return;
    enum likelihood goes_on = UNLIKELY;
    while (rows.rows->count > 1 && guesses->rows_below_header < MOST_ROWS_OF_UNITS &&
           (goes_on = header_goes_on(rows, 1 + guesses->rows_below_header)) == LIKELY)
        guesses->rows_below_header++;
    guesses->may_have_units = goes_on == POSSIBLE;
    struct sample body = sample_after(rows, guesses->rows_below_header);
    guesses->may_start_with_total = body.count > 2 && row_says_total(body.rows);
    for (size_t r = 1; r < body.count; r++)
        guesses->may_start_with_total &= !row_says_total(&body.rows[r]);
    if (body.count)
        guesses->lines_to_doubt = lines_below(detection, guesses->rows_below_header + 1);
}

int top_settle(struct detection *detection, struct error *err)
{
    struct guesses *guesses = &detection->layout->form.guesses;
    enum header_setting told = detection->spec->read.header;
    int rc = move_header(detection, detection->reading.titles, err);
    if (rc || (rc = settle_quotes(detection, err)) || (rc = settle_separator(detection, err)) ||
        (rc = settle_quotes(detection, err)) || told == HEADER_ABSENT ||
        (rc = find_row_names(detection, err)) || guesses->has_row_names ||
        (rc = find_more_titles(detection, err)))
        return rc;
    if (told == HEADER_DETECTED && !is_named(detection, detection->rows.rows)) {
        enum likelihood is_missing = header_is_missing(detection->rows);
        guesses->lacks_header = is_missing == LIKELY;
        guesses->may_lack_header = is_missing == POSSIBLE;
    }
    if (!guesses->lacks_header)
        judge_rows_below(detection);
    guesses->may_hold_another =
        header_comes_anew(sample_after(detection->rows, guesses->rows_below_header));
    return 0;
}

uint32_t top_header_line(const struct detection *detection)
{
    return 1 + lines_before(detection, detection->reading.header->start);
}

/* A title such as `Pay,,` would take the label that is meant for the column `pay` beneath it. */
static const struct sample_row *find_rival(const struct detection *detection)
{
    enum { ROWS_SEARCHED = 10 };
    const struct sample_row *header = detection->rows.rows;
    size_t end = detection->spec->read.skip.is_set ? 0 : MIN(detection->rows.count, ROWS_SEARCHED);
    for (const struct sample_row *row = header + 1; row < header + end; row++)
        if (row->outline.values > header->outline.values && !row->figures &&
            is_named(detection, row))
            return row;
    return NULL;
}

static bool has_tagged_cell(const struct table_spec *spec, const struct sample_row *row)
{
    for (uint32_t c = 0; c < row->count; c++)
        if (spec_has_tag_for(spec, row->cells[c], false))
            return true;
    return false;
}

int top_refuse_lost_tags(struct detection *detection, struct error *err)
{
    const struct table_spec *spec = detection->spec;
    const struct form *form = &detection->layout->form;
    const size_t titles = detection->reading.titles;
    struct sample top;
    int rc = take_sample(&detection->scratch, &detection->reading.outlines, 0, &top, err);
    if (rc || titles >= top.count)
        return rc;
    const bool has_tags = has_tagged_cell(spec, &top.rows[titles]);
    for (size_t r = 0; !spec->read.skip.is_set && r < titles; r++)
        if (has_tagged_cell(spec, &top.rows[r]) && (!has_tags || top.rows[r].outline.values > 1))
            return fail(err, EIO,
                        "a line above the header has a name that a tag covers; if it is a title, "
                        "set `read: {skip: %u}`, or else `skip: %u`",
                        top_header_line(detection) - 1,
                        lines_before(detection, top.rows[r].outline.start));
    return has_tags && form->guesses.lacks_header ? top_refuse_guesses(detection, err) : 0;
}

int top_refuse_guesses(const struct detection *detection, struct error *err)
{
    const struct form *form = &detection->layout->form;
    const struct guesses *guesses = &form->guesses;
    uint32_t above = top_header_line(detection) - 1;
    const struct sample_row *rival = find_rival(detection);
    if (rival)
        return fail(
            err, EIO,
            "two lines have a column's name; if the first is a title, set `read: {skip: %u}`, "
            "or else `skip: %u`",
            lines_before(detection, rival->outline.start), above);
    if (guesses->lacks_header)
        return fail(err, EIO,
                    "the table seems to have no header; set `read: {header: false, skip: %u}`, or "
                    "`header: true` if it has",
                    above);
    if (guesses->has_row_names && detection->spec->read.header != HEADER_PRESENT)
        return fail(err, EIO,
                    "the header is one name short; if the first column has none, set `read: "
                    "{header: true, skip: %u}`",
                    above);
    if (guesses->rows_below_header || guesses->may_start_with_total)
        return fail(
            err, EIO,
            "what looks like %s lies below the header; set `read: {skip_after: %u}` to skip "
            "it, or `skip_after: 0` if it is data",
            guesses->may_start_with_total ? "a total" : "a row of units",
            lines_below(detection, guesses->rows_below_header + guesses->may_start_with_total));
    if (form->lessons.is_one_column)
        return fail(
            err, EIO,
            "rows have more fields than the header; if the table has one column, set `read: "
            "{delimiter: none}`");
    return 0;
}
