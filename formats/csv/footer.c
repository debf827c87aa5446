/* The last rows are taken from the back. A row's quotes come in pairs, so their count tells where
 * it starts, even if a cell of it has several lines. */
#include "formats/csv/footer.h"

#include <math.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "base/limits.h"
#include "base/util.h"
#include "formats/csv/cutter.h"
#include "formats/csv/outline.h"
#include "formats/csv/scanner.h"

enum { MOST_LINES_OF_A_ROW = 50, ROWS_ABOVE = 20, MOST_SUMS = 8 };

struct ending {
    const struct input *input;
    const struct form *form;
    struct job *job;
    struct arena arena;
    uint64_t offset; /* of the text */
    struct text text;
    struct sample rows; /* the last ones, in order */
};

/* Where the line that ends at `end`, with its line end, starts. */
static size_t line_start(struct text text, size_t end)
{
    end -= end && text.data[end - 1] == '\n';
    end -= end && text.data[end - 1] == '\r';
    while (end && !is_line_end(text.data[end - 1]))
        end--;
    return end;
}

/* Whether a line that starts there is whole. */
static bool is_whole(const struct ending *ending, size_t start)
{
    return start || ending->offset == ending->form->rows_start;
}

static size_t row_start(const struct ending *ending, size_t end)
{
    const struct csv_dialect *dialect = &ending->form->dialect;
    const char *text = ending->text.data, quote = dialect_quote(dialect);
    size_t last_line = line_start(ending->text, end), start = end;
    bool is_inside = false;
    for (int lines = 0; start && lines < MOST_LINES_OF_A_ROW && !dialect->is_unquoted; lines++) {
        for (size_t at = start, first = start = line_start(ending->text, start); at-- > first;)
            is_inside ^=
                text[at] == quote && !(dialect->has_backslashes && at && text[at - 1] == '\\');
        if (!is_inside)
            return outline_at(ending->text, start, dialect).end == end ? start : last_line;
    }
    return last_line;
}

static int take_rows(struct ending *ending, struct error *err)
{
    const struct csv_dialect *dialect = &ending->form->dialect;
    struct sample_row *rows = arena_alloc(&ending->arena, SAMPLE_ROWS * sizeof *rows);
    if (!rows)
        return fail_memory(err);
    size_t first = SAMPLE_ROWS, regular = 0;
    for (size_t end = ending->text.len, start; end && first && regular < ROWS_ABOVE; end = start) {
        start = row_start(ending, end);
        struct outline row = outline_at((struct text){ending->text.data, end}, start, dialect);
        if (!is_whole(ending, start))
            break;
        if (!row.values && first < SAMPLE_ROWS)
            rows[first].outline.after_gap = true;
        if (row.values && !outline_is_comment(ending->text, &row, dialect))
            sample_read_row(ending->text, &row, dialect, &rows[--first]);
        regular += 2 * row.values > dialect->fields;
    }
    ending->rows = (struct sample){rows + first, SAMPLE_ROWS - first};
    return 0;
}

/* `Source: …`, `* provisional`, `-----`, `(12 rows)`. */
static bool is_remark(const struct sample_row *row, uint32_t fields)
{
    static const char OPENINGS[] =
        "source sources note notes footnote footnotes copyright generated "
        "exported printed downloaded created quelle fuente end eof";
    struct text first = row->words ? row->cells[__builtin_ctzll(row->words)] : text_of("");
    size_t word = 0;
    while (ascii_letter(cursor_peek(first, word)))
        word++;
    bool is_alone = row->outline.values == 1 || outline_is_spaced(&row->outline);
    bool is_keyed = cursor_peek(first, word) == ':';
    /* A padded row may be `Notes from Underground,,`. */
    bool stands_apart = row->outline.width != fields || row->outline.after_gap || fields == 1;
    if (cell_has_word((struct text){first.data, word}, OPENINGS))
        return (is_alone && stands_apart) ||
               (is_keyed && (is_alone || 2 * row->outline.values <= fields));
    bool has_sign = cursor_take(&first, "*") || cursor_take(&first, "©") ||
                    cursor_take(&first, "--") || cursor_take(&first, "==") ||
                    cursor_take(&first, "```") || cursor_take(&first, "(") ||
                    cursor_take(&first, "[");
    return is_alone && has_sign && (row->words & 1) &&
           (stands_apart || row->outline.most_words > 1);
}

/* `All regions`. */
static bool says_all(const struct sample_row *row)
{
    struct text label = row->cells[0];
    return row->figures && row->words == 1 && cursor_take(&label, "all") &&
           !ascii_letter(cursor_peek(label, 0));
}

static bool is_summary(const struct sample_row *row)
{
    return row_says_total(row) || (row->figures && __builtin_popcountll(row->words) == 1 &&
                                   cell_has_word(row->cells[__builtin_ctzll(row->words)],
                                                 "average avg mean median count"));
}

/* Whether it may be a part of a footer, by its shape alone. */
static bool is_odd(const struct sample_row *row, const struct csv_dialect *dialect)
{
    const struct outline *outline = &row->outline;
    if (outline->is_broken) /* the reading is to refuse it */
        return false;
    return outline->width < dialect->fields || outline->reach > dialect->fields ||
           2 * outline->values <= dialect->fields || is_remark(row, dialect->fields) ||
           is_summary(row) || says_all(row) || (!row->words && !row->cells[0].len);
}

static bool has_gaps(struct sample rows)
{
    for (size_t r = 1; r < rows.count; r++)
        if (rows.rows[r].outline.after_gap)
            return true;
    return false;
}

/* Whether a footer starts with this row, whatever the cells add up to. */
static bool starts_footer(const struct sample_row *row, struct sample above, uint32_t fields)
{
    const struct outline *outline = &row->outline;
    uint64_t strangers = row->words & sample_figure_columns(above);
    bool is_short = outline->width < fields && above.rows[above.count - 1].outline.width >= fields;
    bool is_prose = (outline->values == 1 || outline_is_spaced(outline)) && (row->words & 1);
    if (fields == 1)
        return strangers;
    if (is_remark(row, fields) || (is_summary(row) && strangers))
        return true;
    if (outline->after_gap && !has_gaps(above) && row->words)
        return (strangers & 1) || is_summary(row) ||
               (is_prose && (is_short || outline->most_words > 2));
    if (outline->is_open && outline->most_words < 2) /* it may be half written */
        return false;
    return is_prose && ((strangers & 1) ? is_short || outline->most_words > 1
                                        : is_short && outline->most_words > 4);
}

/* With a point, and with a comma, for the decimal mark. */
struct sums {
    uint32_t count, columns[MOST_SUMS];
    double of[MOST_SUMS][2];
    uint64_t rows;
};

static int add_piece(const struct ending *ending, struct text text, struct arena *arena,
                     struct sums *sums, struct error *err)
{
    struct grid grid;
    int rc = input_to_utf8(ending->input, arena, &text, err);
    if (rc ||
        (rc = grid_split(&grid, arena, text.data, text.len, &ending->form->dialect, 0, NULL, err)))
        return rc;
    struct cell *cells = arena_alloc(arena, grid.rows * sizeof *cells);
    for (uint32_t row = 0; cells && row < grid.rows; row++) {
        for (uint32_t i = 0; i < 2 * sums->count; i++) {
            double value;
            grid_cells(&grid, sums->columns[i / 2], &row, 1, 0, cells);
            if (sample_number(cell_text(cells[row]), i % 2, &value, &(int){0}))
                sums->of[i / 2][i % 2] += value;
        }
    }
    sums->rows += grid.rows;
    return cells ? 0 : fail_memory(err);
}

/* A malformed row is left for the reading to tell of. */
static int add_rows(const struct ending *ending, uint64_t end, struct sums *sums, struct error *err)
{
    struct input above = *ending->input;
    above.end = end;
    struct cutter cutter = {
        .input = &above, .dialect = &ending->form->dialect, .offset = ending->form->rows_start};
    struct arena scratch = job_scratch(ending->job);
    int rc = 0;
    while (!rc && !cutter.is_done && !(rc = job_yield(ending->job, err))) {
        struct piece piece;
        if (!(rc = cutter_next(&cutter, &scratch, &piece, err)) && piece.bytes.len)
            rc = add_piece(ending, piece.bytes, &scratch, sums, err);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return rc == EIO || rc == E2BIG ? 0 : rc;
}

/* The parts may each have been rounded. */
static bool is_sum(struct text cell, const double sums[2], uint64_t rows)
{
    for (int comma = 0; comma < 2; comma++) {
        double total;
        int places;
        if (!sample_number(cell, comma, &total, &places) || sums[comma] == 0)
            continue;
        double slack =
            places > 0 ? MIN(pow(10, -places) * sqrt((double)rows), fabs(total) / 100) : 0.5;
        if (fabs(total - sums[comma]) <= slack + 1e-11 * fabs(total))
            return true;
    }
    return false;
}

/* A row that says so needs one column that adds up. One that only lacks its name needs them all. */
static int check_total(const struct ending *ending, const struct sample_row *row, bool *is_total,
                       struct error *err)
{
    struct sums sums = {0};
    for (uint32_t c = 0; c < MIN(row->count, ending->form->dialect.fields); c++)
        if ((row->kinds[c] & KIND_NUMBER) && sums.count < MOST_SUMS)
            sums.columns[sums.count++] = c;
    int rc = sums.count ? add_rows(ending, ending->offset + row->outline.start, &sums, err) : 0;
    uint32_t matching = 0;
    for (uint32_t i = 0; i < sums.count; i++)
        matching += is_sum(row->cells[sums.columns[i]], sums.of[i], sums.rows);
    *is_total = matching && (row_says_total(row) || (matching == sums.count && sums.rows > 1));
    return rc;
}

static bool lacks_its_name(const struct sample_row *row, struct sample above)
{
    for (size_t r = 0; r < above.count; r++)
        if (!above.rows[r].cells[0].len)
            return false;
    return !row->words && !row->cells[0].len;
}

static int refuse_footer(const struct ending *ending, const struct sample_row *row,
                         struct error *err)
{
    size_t lines = 0;
    for (size_t end = ending->text.len; end > row->outline.start;
         end = line_start(ending->text, end))
        lines += lines || text_trim((struct text){ending->text.data + line_start(ending->text, end),
                                                  end - line_start(ending->text, end)})
                              .len;
    return fail(
        err, EIO,
        "the table ends in what looks like a total or a footer; set `read: {footer: %zu}` to "
        "skip it, or `footer: 0` if it is data",
        lines);
}

/* How many of the last rows cannot be a part of a footer. Anything may follow a total and a gap. */
static size_t count_sure_rows(struct sample rows, const struct csv_dialect *dialect)
{
    enum { MOST_AFTER_A_TOTAL = 12 };
    size_t count = rows.count;
    for (size_t r = rows.count; r > 2 && r + MOST_AFTER_A_TOTAL > rows.count; r--)
        if (rows.rows[r - 1].outline.after_gap && row_says_total(&rows.rows[r - 2]) &&
            !has_gaps((struct sample){rows.rows, r - 2}))
            count = r - 1;
    while (count > 1 && is_odd(&rows.rows[count - 1], dialect))
        count--;
    return count;
}

static int detect(struct ending *ending, struct footer *footer, struct error *err)
{
    enum { MOST_CHECKS = 2 };
    const struct csv_dialect *dialect = &ending->form->dialect;
    int rc = take_rows(ending, err);
    struct sample above = {ending->rows.rows, count_sure_rows(ending->rows, dialect)};
    for (size_t r = 1; r < above.count; r++)
        footer->may_be_longer |= row_says_total(&above.rows[r]);
    for (int checks = 0; !rc && above.count < ending->rows.count; above.count++) {
        const struct sample_row *row = &above.rows[above.count];
        bool says_total = row_says_total(row);
        bool is_footer =
            starts_footer(row, above, dialect->fields) || (says_total && dialect->is_guarded);
        if (!is_footer && (says_total || says_all(row) || lacks_its_name(row, above)) &&
            checks++ < MOST_CHECKS)
            rc = check_total(ending, row, &is_footer, err);
        if (is_footer && dialect->is_guarded)
            return refuse_footer(ending, row, err);
        if (is_footer) {
            footer->start = ending->offset + row->outline.start;
            footer->lines = (uint32_t)(ending->rows.count - above.count);
            break;
        }
        footer->may_be_longer |=
            says_total || (row->outline.values == 1 && row->outline.most_words > 4);
    }
    return rc;
}

/* Blank lines at the very end do not count. False if the text is too short to tell. */
static bool count_back(const struct ending *ending, uint64_t lines, struct footer *footer)
{
    size_t start = ending->text.len;
    while (start && (uint8_t)ending->text.data[start - 1] <= ' ')
        start--;
    for (; start && lines; lines--)
        start = line_start(ending->text, start);
    footer->start = ending->offset + start;
    return is_whole(ending, start);
}

int footer_find(const struct input *input, uint64_t hint, const struct layout *layout,
                const struct read_settings *read, struct job *job, struct footer *footer,
                struct error *err)
{
    const struct csv_dialect *dialect = &layout->form.dialect;
    memset(footer, 0, sizeof *footer);
    if (layout->form.is_exact || !dialect->fields ||
        (read->footer.is_set ? !read->footer.lines : dialect->is_lines))
        return 0;
    struct ending ending = {
        .input = input, .form = &layout->form, .job = job, .arena = job_scratch(job)};
    int rc = 0;
    for (size_t len = INPUT_TAIL_BYTES; !rc; len *= 8) {
        rc = input_read_tail(input, MAX(hint, layout->form.rows_start), layout->form.rows_start,
                             len, &ending.arena, &ending.offset, &ending.text, err);
        if (rc || !read->footer.is_set || count_back(&ending, read->footer.lines, footer))
            break;
        if (len >= MAX_ROW_BYTES)
            rc = fail(err, E2BIG, "the footer is longer than %d MiB", MAX_ROW_BYTES >> 20);
    }
    if (!rc && !read->footer.is_set)
        rc = detect(&ending, footer, err);
    footer->end = footer->start || read->footer.is_set ? ending.offset + ending.text.len : 0;
    arena_free(&ending.arena);
    return rc;
}
