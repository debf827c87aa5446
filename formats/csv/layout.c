#include "formats/csv/layout.h"

#include "base/cursor.h"
#include "base/limits.h"
#include "base/util.h"
#include "formats/csv/detection.h"
#include "formats/csv/scanner.h"
#include "formats/exact.h"
#include "formats/json/lines.h"

enum {
    FIRST_SAMPLE = 64 << 10,
    LARGEST_SAMPLE = MAX_ROW_BYTES + (1 << 20),
    ROWS_WANTED = 4,    /* below the header, before a sample is enough */
    ROWS_SEARCHED = 10, /* for a label heading that is out of place */
};

/* Whether any way to divide the text gives a label heading. In an encoding that is not known yet,
 * any byte beyond ASCII may be a space. */
static bool holds_label(const struct detection *detection, const char *from, const char *to)
{
    const char borders[] = {',', ';', '\t', '|', '"', '\r', '\n', detection->request.separator};
    for (const char *at = from; at < to && (at = memchr(at, '@', (size_t)(to - at))); at++) {
        struct text rest = {at, (size_t)(to - at)};
        if (!cursor_take(&rest, "@label"))
            continue;
        while (rest.len && !memchr(borders, *rest.data, sizeof borders) &&
               ((uint8_t)*rest.data <= ' ' || (*rest.data & 0x80)))
            cursor_skip(&rest, 1);
        if (!rest.len || memchr(borders, *rest.data, sizeof borders))
            return true;
    }
    return false;
}

/* In `count` rows from the one numbered `first`, as far as there are any. */
static bool rows_hold_label(const struct detection *detection, size_t first, size_t count)
{
    const struct outlines *outlines = &detection->reading.outlines;
    size_t end = MIN(first + count, outlines->count);
    return first < end && holds_label(detection, outlines->text.data + outlines->rows[first].start,
                                      outlines->text.data + outlines->rows[end - 1].end);
}

/* Takes Excel's `sep=;` line if it comes next, and gives the separator; else 0. */
static char take_separator_line(struct text *text)
{
    size_t len = past_line_end(*text, 0);
    struct text rest = {text->data, len};
    while (cursor_take(&rest, " ") || cursor_take(&rest, "\""))
        continue;
    if (!cursor_take(&rest, "sep="))
        return 0;
    while (cursor_peek(rest, 0) == ' ' && cursor_peek(rest, 1) > '"')
        cursor_skip(&rest, 1);
    char separator = (char)(cursor_take(&rest, "\\t") ? '\t' : cursor_peek(rest, 0));
    if (separator == '"' || is_line_end(separator) || ascii_letter(separator) ||
        ascii_digit(separator) || (separator & 0x80))
        return 0;
    for (size_t at = 0; at < rest.len; at++)
        if (rest.data[at] != separator && !strchr(SEPARATORS "\" \r\n", rest.data[at]))
            return 0;
    if (separator)
        cursor_skip(text, len);
    return separator;
}

static bool is_told_table(const struct detection *detection)
{
    return detection->request.separator || detection->spec->read.header != HEADER_DETECTED;
}

static bool is_log(const struct detection *detection)
{
    return text_ends_with(detection->name, ".log") && !is_told_table(detection);
}

static void pass_preface(struct detection *detection)
{
    const struct read_settings *read = &detection->spec->read;
    struct sniff_request *request = &detection->request;
    struct text text = {detection->sample.data, detection->sample.len};
    while (cursor_take(&text, "\xEF\xBB\xBF"))
        continue;
    request->separator = (char)(detection->separator ? detection->separator : read->delimiter);
    char stated = (char)(is_log(detection) ? 0 : take_separator_line(&text));
    for (uint64_t line = stated != 0; read->skip.is_set && line < read->skip.lines && text.len;
         line++)
        cursor_skip(&text, past_line_end(text, 0));
    if (!request->separator)
        request->separator = stated;
    request->text = text;
}

int detection_sniff(struct detection *detection, struct error *err)
{
    pass_preface(detection);
    arena_reset(&detection->scratch);
    return sniff(&detection->request, &detection->scratch, &detection->reading, err);
}

static int read_sample(struct detection *detection, size_t size, struct error *err)
{
    struct buf *sample = &detection->sample;
    size_t wanted = size - sample->len, got;
    char *room = buf_reserve(sample, wanted);
    if (!room)
        return fail_memory(err);
    int rc = input_read(detection->input, sample->len, wanted, room, &got, err);
    if (rc)
        return rc;
    sample->len += got;
    detection->request.is_cut = got == wanted;
    return detection_sniff(detection, err);
}

static bool sample_is_enough(const struct detection *detection)
{
    const struct sniffed *reading = &detection->reading;
    if (!detection->request.is_cut)
        return true;
    if (!reading->header || is_log(detection))
        return reading->header != NULL;
    size_t below = reading->outlines.count - reading->titles - 1;
    return below >= ROWS_WANTED + detection->spec->read.skip_after.lines &&
           !reading->outlines.rows->is_unclosed &&
           !(reading->header->is_comment && reading->header[below].is_comment);
}

static bool is_plain_lines(const struct detection *detection)
{
    const struct sniffed *reading = &detection->reading;
    if (is_log(detection))
        return true;
    if (is_told_table(detection) ||
        !(text_ends_with(detection->name, ".txt") || text_ends_with(detection->name, ".dat")))
        return false;
    struct text top = detection->request.text;
    if (cursor_peek(top, 0) == '"' && memmem(top.data, past_line_end(top, 0), "\" \"", 3) &&
        reading->header && reading->header->width == 1 && !reading->header->is_open)
        return false; /* as R writes a table */
    bool is_labelled = rows_hold_label(detection, reading->titles, 1) && reading->header->width > 1;
    return !reading_is_table(reading) && !(is_labelled && reading->support.first_agrees);
}

/* `start` is an offset in the request's text. */
static void set_rows_start(struct detection *detection, size_t start)
{
    struct form *form = &detection->layout->form;
    const char *head = detection->sample.data;
    form->rows_start = (size_t)(detection->request.text.data - head) + start;
    form->lines_before_rows = count_line_ends(head, form->rows_start);
    form->head_checksum = block_checksum(head, form->rows_start);
}

static int make_headings(struct detection *detection, uint32_t fields, struct error *err)
{
    if (fields > MAX_COLUMNS)
        return fail(err, E2BIG, "the table has more than %d columns", MAX_COLUMNS);
    detection->layout->form.dialect.fields = fields;
    detection->layout->headings = ARENA_NEW(detection->arena, const char *, fields);
    return detection->layout->headings ? 0 : fail_memory(err);
}

static int lay_out_lines(struct detection *detection, struct error *err)
{
    size_t searched = is_log(detection) ? 1 : detection->reading.titles + ROWS_SEARCHED;
    if (rows_hold_label(detection, 0, searched))
        return fail(err, EIO,
                    "a label heading heads a file of plain lines; if it is a table, "
                    "set `read: {delimiter: \",\"}` or whichever it has");
    detection->layout->form.dialect.separator = ',';
    detection->layout->form.dialect.is_lines = true;
    static const char HEADING[sizeof "line" + PADDING] = "line"; /* it is written as a cell is */
    int rc = make_headings(detection, 1, err);
    if (!rc)
        detection->layout->headings[0] = HEADING;
    return rc;
}

static bool is_spaced_throughout(const struct sniffed *reading)
{
    const struct outlines *outlines = &reading->outlines;
    for (size_t at = reading->titles; at < outlines->count; at++)
        if (outlines->rows[at].tight)
            return false;
    return reading->header->spaced && outlines->dialect.separator != ' ';
}

/* Gives the number of columns: an unnamed one at the end counts only if some row fills it. Where
 * only the rows end in separators, they stay extra fields, which a labelled table refuses. */
static uint32_t settle_trailing(const struct sniffed *reading, const struct outline *header,
                                struct form *form)
{
    struct csv_dialect *dialect = &form->dialect;
    if (form->guesses.has_row_names)
        return header->width + 1;
    uint32_t fields =
                 MAX(header->width - header->bare, MIN(form->lessons.least_fields, header->width)),
             widest = 0;
    form->most_fields = header->width;
    for (size_t at = reading->titles + 1; at < reading->outlines.count; at++) {
        const struct outline *row = &reading->outlines.rows[at];
        if (row->is_broken || row->reach > header->width)
            continue;
        fields = MAX(fields, row->reach);
        widest = MAX(widest, MIN(row->width, header->width));
    }
    dialect->trailing = (widest ? MAX(widest, fields) : header->width) - fields;
    return fields;
}

static int take_heading(struct detection *detection, const struct grid *grid, uint32_t field,
                        uint32_t *labels, struct error *err)
{
    struct cell cell = EMPTY_CELL;
    bool is_shifted = detection->layout->form.guesses.has_row_names;
    if (field >= is_shifted)
        grid_cells(grid, field - is_shifted, (uint32_t[]){0}, 1, 0, &cell);
    struct text heading = cell_text(cell), column;
    int rc = input_to_utf8(detection->input, &detection->scratch, &heading, err);
    if (rc)
        return rc;
    if (!(detection->layout->headings[field] =
              arena_copy(detection->arena, heading.data, heading.len)))
        return fail_memory(err);
    if (heading_is_label(heading, &column))
        ++*labels, heading = column;
    if (holds_label(detection, heading.data, heading.data + heading.len))
        return fail(err, EIO,
                    "a label heading lies inside another heading; mend the header, or "
                    "set the separator with `read: {delimiter: ...}`");
    return 0;
}

static int take_headings(struct detection *detection, const struct outline *header,
                         struct error *err)
{
    struct csv_dialect *dialect = &detection->layout->form.dialect;
    struct csv_dialect own = *dialect;
    own.fields -= detection->layout->form.guesses.has_row_names;
    own.finds_comments = false;
    struct grid grid;
    int rc = grid_split(&grid, &detection->scratch, detection->request.text.data + header->start,
                        header->end - header->start, &own, 0, NULL, err);
    if (!rc && grid.rows != 1)
        rc = fail(err, EIO, "the header has no names; set `read: {skip: N}`");
    uint32_t labels = 0;
    for (uint32_t field = 0; !rc && field < dialect->fields; field++)
        rc = take_heading(detection, &grid, field, &labels, err);
    if (!rc && !labels && rows_hold_label(detection, detection->reading.titles + 1, ROWS_SEARCHED))
        return fail(err, EIO,
                    "a label heading lies below the header; if title lines come first, "
                    "set `read: {skip: N}`");
    dialect->keep_quoted_empty = dialect->fields - labels == 1;
    return rc;
}

static int number_headings(struct detection *detection, struct error *err)
{
    struct layout *layout = detection->layout;
    if (rows_hold_label(detection, 0, detection->reading.titles + ROWS_SEARCHED))
        return fail(err, EIO,
                    "a label heading lies in a table with no header; if it has one, set "
                    "`read: {header: true, skip: N}`");
    layout->form.dialect.keep_quoted_empty = layout->form.dialect.fields == 1;
    for (uint32_t field = 0; field < layout->form.dialect.fields; field++)
        if (!(layout->headings[field] = arena_printf(detection->arena, "column%u", field + 1)))
            return fail_memory(err);
    return 0;
}

static const char *separator_shown(char separator, char shown[2])
{
    shown[0] = separator, shown[1] = '\0';
    return separator == '\t' ? "\\t" : shown;
}

/* A few rows with extra values are left for the scan, which knows their lines. */
static int check_doubts(const struct detection *detection, struct error *err)
{
    const struct sniffed *reading = &detection->reading;
    const struct read_settings *read = &detection->spec->read;
    char one[2], other[2];
    if (reading->rival)
        return fail(err, EIO, "the separator may be \"%s\" or \"%s\"; set `read: {delimiter: ...}`",
                    separator_shown(reading->outlines.dialect.separator, one),
                    separator_shown(reading->rival, other));
    bool is_one_short = header_is_one_short(detection->rows, false);
    bool is_settled = read->skip_malformed || (reading->known_names && !is_one_short) ||
                      detection->layout->form.guesses.has_row_names ||
                      rows_hold_label(detection, reading->titles, 1);
    uint32_t line = top_header_line(detection);
    if (is_settled || reading->support.overflowing < 2 ||
        2 * reading->support.overflowing <= reading->support.rows)
        return 0;
    if (reading->header[1].width == reading->header->width + 1 && reading->header->width > 1)
        return fail(err, EIO,
                    "most rows have one field more than line %u; if it is the header and the first "
                    "column has no name, set `read: {header: true, skip: %u}`; if it is a title, "
                    "`skip: %u`; else the last heading is missing, or a separator lacks its quotes",
                    line, line - 1, line);
    return fail(err, EIO,
                "most rows have more fields than line %u; if title lines come first, set `read: "
                "{skip: N}`; or else the `delimiter`, which is `none` for one column",
                line);
}

/* Gives where the rows start, given where the header ends. */
static size_t pass_below_header(const struct detection *detection, size_t end)
{
    uint32_t rows = detection->layout->form.guesses.rows_below_header;
    for (uint64_t line = 0;
         line < detection->spec->read.skip_after.lines && end < detection->request.text.len; line++)
        end = past_line_end(detection->request.text, end);
    return rows ? detection->reading.header[rows].end : end;
}

static int start_below_header(struct detection *detection, const struct outline *header,
                              struct error *err)
{
    const char *text = detection->request.text.data;
    size_t start = pass_below_header(detection, header->end);
    if (detection->request.is_cut && start == detection->request.text.len)
        return fail(err, E2BIG, "the lines of `skip_after` are longer than %d MiB",
                    MAX_ROW_BYTES >> 20);
    if (holds_label(detection, text + header->end, text + start))
        return fail(err, EIO, "a label heading lies in a line that is skipped below the header");
    set_rows_start(detection, start);
    detection->layout->form.header_line = top_header_line(detection);
    return 0;
}

/* Whether some cell may be hidden, given the headings. */
static int find_guarded(struct detection *detection, struct error *err)
{
    const struct table_spec *spec = detection->spec;
    struct csv_dialect *dialect = &detection->layout->form.dialect;
    struct schema columns;
    int rc =
        headings_columns(layout_headings(detection->layout), &detection->scratch, &columns, err);
    dialect->is_guarded = spec_guards_cells(spec) || columns.count < dialect->fields;
    for (uint32_t i = 0; !rc && !dialect->is_guarded && i < columns.count; i++)
        dialect->is_guarded = !spec_is_public(spec, text_of(columns.fields[i].name)) ||
                              spec_has_tag_for(spec, text_of(columns.fields[i].name), false);
    if (!rc && spec->tag_count)
        rc = top_refuse_lost_tags(detection, err);
    dialect->finds_comments = !dialect->is_guarded && !spec->read.comment;
    return rc || !dialect->is_guarded ? rc : top_refuse_guesses(detection, err);
}

static int lay_out_table(struct detection *detection, struct error *err)
{
    const struct sniffed *reading = &detection->reading;
    struct form *form = &detection->layout->form;
    form->dialect.is_spaced = is_spaced_throughout(reading);
    struct outline header =
        outline_at(detection->request.text, reading->header->start, &form->dialect);
    if (header.end - header.start > MAX_ROW_BYTES + 2 ||
        (detection->request.is_cut && (header.is_unclosed || header.is_open)))
        return fail(err, E2BIG, "the header is longer than %d MiB, or a quote is never closed",
                    MAX_ROW_BYTES >> 20);
    if (header.is_broken)
        return fail(err, EIO,
                    "a quote in the header is not closed, or text follows it; if that "
                    "line is a title, set `read: {skip: N}`");
    int rc = make_headings(detection, settle_trailing(reading, &header, form), err);
    form->title_lines = reading->titles;
    if (rc)
        return rc;
    if (detection->spec->read.header == HEADER_ABSENT || form->guesses.lacks_header) {
        set_rows_start(detection, reading->titles ? header.start : 0);
        rc = number_headings(detection, err);
    } else if (!(rc = take_headings(detection, &header, err)) &&
               !(rc = start_below_header(detection, &header, err))) {
        rc = check_doubts(detection, err);
    }
    return rc ? rc : find_guarded(detection, err);
}

static int lay_out(struct detection *detection, struct error *err)
{
    const struct sniffed *reading = &detection->reading;
    struct text text = detection->request.text;
    if (!reading->header && detection->request.is_cut)
        return fail(err, E2BIG, "no row ends within the first %d MiB: it is longer than that",
                    MAX_ROW_BYTES >> 20);
    /* A log has its column even with no line, or a hidden line would show. */
    bool is_lines = (text.len || is_log(detection)) && is_plain_lines(detection);
    int rc = is_lines || !reading->header ? 0 : top_settle(detection, err);
    if (rc)
        return rc;
    size_t titles_len = is_lines || !reading->header ? 0 : reading->header->start;
    if (holds_label(detection, detection->sample.data, text.data + titles_len))
        return fail(err, EIO,
                    "a label heading lies in a skipped title line; remove it, or say "
                    "where the header is with `read: {skip: N}`");
    if (!is_lines)
        memcpy(&detection->layout->form.dialect, &detection->request.dialect,
               sizeof(struct csv_dialect));
    detection->layout->form.dialect.separator = reading->outlines.dialect.separator;
    set_rows_start(detection, is_lines || reading->header ? 0 : text.len);
    if (is_lines)
        return lay_out_lines(detection, err);
    return reading->header ? lay_out_table(detection, err) : 0;
}

static void begin_dialect(const struct read_settings *read, const struct lessons *lessons,
                          struct csv_dialect *dialect)
{
    memset(dialect, 0, sizeof *dialect);
    dialect->quote = (char)(read->quote == NO_QUOTE || read->quote == '"' ? 0 : read->quote);
    dialect->is_unquoted = read->quote == NO_QUOTE || lessons->is_unquoted;
    dialect->has_backslashes = read->escape == ESCAPE_BACKSLASH || lessons->has_backslashes;
    dialect->is_quoting_told = read->quote;
    dialect->is_escape_told = read->escape;
    dialect->finds_comments = !read->comment;
    if (read->comment)
        memcpy(dialect->comment, read->comment, strlen(read->comment));
}

int layout_detect(const struct input *input, const char *name, const struct table_spec *spec,
                  const struct lessons *lessons, struct job *job, struct arena *arena,
                  struct layout *layout, struct error *err)
{
    memset(layout, 0, sizeof *layout);
    struct detection detection = {
        .input = input, .spec = spec, .name = text_of(name), .arena = arena, .layout = layout};
    memcpy(&layout->form.lessons, lessons, sizeof *lessons);
    if (spec->read.format == SOURCE_PARQUET)
        return exact_read_layout(input, arena, layout, err);
    if (format_is_keyed(spec->read.format))
        return json_read_layout(input, spec, job, arena, layout, err);
    detection.separator = lessons->is_one_column ? NO_DELIMITER : 0;
    detection.request.spec = spec;
    begin_dialect(&spec->read, lessons, &detection.request.dialect);
    detection.request.hint = (char)(text_ends_with(detection.name, ".tsv")   ? '\t'
                                    : text_ends_with(detection.name, ".psv") ? '|'
                                                                             : ',');
    struct arena room = job ? job_scratch(job) : (struct arena){0};
    size_t size = FIRST_SAMPLE;
    int rc = read_sample(&detection, size, err);
    while (!rc && size < LARGEST_SAMPLE && !sample_is_enough(&detection)) {
        size = MIN(4 * size, LARGEST_SAMPLE);
        arena_expect(&room, size);
        rc = read_sample(&detection, size, err);
    }
    if (!rc)
        rc = lay_out(&detection, err);
    arena_free(&detection.scratch);
    buf_free(&detection.sample);
    arena_free(&room);
    return rc;
}

bool layout_learn(const struct layout *layout, enum csv_hint hint, uint32_t reach,
                  struct lessons *lessons)
{
    const struct form *form = &layout->form;
    if (hint == HINT_NEW_KEY)
        return lessons->has_late_keys = true;
    if (reach > form->dialect.fields && reach <= form->most_fields) {
        /* One at a time could take a reading for each. */
        lessons->least_fields = form->lessons.least_fields ? form->most_fields : reach;
        return true;
    }
    bool *lesson = hint == HINT_BACKSLASHES           ? &lessons->has_backslashes
                   : hint == HINT_NO_QUOTES           ? &lessons->is_unquoted
                   : reach && form->may_be_one_column ? &lessons->is_one_column
                                                      : NULL;
    return lesson && !*lesson && !form->dialect.is_guarded && (*lesson = true);
}

void layout_describe(const struct layout *layout, struct buf *words)
{
    const struct form *form = &layout->form;
    if (form->is_exact && form->dialect.fields) {
        buf_add_string(words, form->is_keyed ? "named by their keys" : "named by its schema");
        return;
    }
    if (form->dialect.is_lines || !form->dialect.fields) {
        buf_add_string(words, form->dialect.is_lines ? "plain lines" : "empty");
        return;
    }
    char shown[2];
    if (form->dialect.separator == NO_DELIMITER)
        buf_add_string(words, "no separator, ");
    else
        buf_printf(words, "separator \"%s\"%s%s, ", separator_shown(form->dialect.separator, shown),
                   form->dialect.is_spaced ? " and a space" : "",
                   form->dialect.trailing ? " (also at the end of each line)" : "");
    if (form->dialect.quote)
        buf_printf(words, "quote %c, ", form->dialect.quote);
    buf_add_string(words, form->dialect.is_unquoted ? "no quotes, " : "");
    buf_add_string(words, form->dialect.has_backslashes ? "backslash escapes, " : "");
    if (form->header_line)
        buf_printf(words, "header on line %llu", (unsigned long long)form->header_line);
    else
        buf_add_string(words, "no header");
}
