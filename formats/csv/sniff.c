/* The first row is the header unless there is evidence against it. Taking a title for the header
 * loses nothing, and most often ends in an error that says so; the reverse would lose rows. */
#include "base/util.h"
#include "formats/csv/detection.h"

enum { ROWS_JUDGED = 50, MOST_TITLES = 2000, MOST_PAIRS = 100, MOST_NAME_WORDS = 4 };

static struct support support_of(const struct outlines *outlines, size_t at)
{
    const struct outline *header = &outlines->rows[at];
    struct support support = {0};
    uint64_t figures = 0, words = 0;
    while (++at < outlines->count && support.rows < ROWS_JUDGED) {
        const struct outline *row = &outlines->rows[at];
        bool agrees = outline_agrees(row, header);
        if (row->is_open && row->width < header->reach)
            break;
        support.first_agrees |= agrees && support.rows == 0;
        support.rows++;
        support.agreeing += agrees;
        support.overflowing += row->reach > header->width;
        figures |= agrees ? row->figure_cells : 0;
        words |= agrees ? row->word_cells : 0;
    }
    support.has_contrast = header->word_cells & figures & ~words;
    return support;
}

/* Years head the columns of many statistics. */
static bool holds_names(const struct outline *row)
{
    bool has_years = row->years == row->figures && row->years > 1 && !(row->figure_cells & 1);
    return !row->is_broken && (row->figures == 0 || has_years);
}

/* The rows above one that may be the header. */
struct preamble {
    uint32_t reach;       /* of the widest that is neither a comment nor a sentence */
    uint32_t prose_reach; /* of the widest sentence */
    uint32_t pairs;       /* rows of several values, such as `Account,1234` */
    uint32_t alike;       /* the latest rows of one reach, with more than 2 values */
    uint32_t lone_words;  /* rows of one word, as in a table of one column */
    bool has_text;        /* not only comments */
    bool has_phrase;      /* a first row of several words, or several rows */
    bool has_key;         /* `Account:`, or a word and then a figure in the first row of pairs */
    bool has_data;        /* rows that look like those of a table */
};

static void preamble_add(struct preamble *above, const struct outline *row, bool is_first)
{
    above->has_phrase |= row->most_words > 1 || row->has_key || !is_first;
    if (row->is_comment && (row->most_words > 1 || row->values == 1))
        return;
    above->has_text = true;
    above->lone_words += row->values == 1 && row->most_words <= 1 && !row->has_key;
    if (outline_is_spaced(row) && row->most_words > 1) {
        above->prose_reach = MAX(above->prose_reach, row->reach);
        return;
    }
    above->reach = MAX(above->reach, row->reach);
    if (row->values == 1)
        return;
    above->has_key |= row->has_key || (above->pairs == 0 && row->figures);
    if (is_first || row[-1].reach != row->reach)
        above->alike = 0;
    above->alike += row->values > 2;
    above->has_data |= (row->figure_cells & 1) || above->alike > 3 || ++above->pairs > MOST_PAIRS;
}

/* `# id,name` heads its table, unless names follow it. */
static bool is_commented_header(const struct outline *row, const struct outline *next,
                                struct support support)
{
    return row->is_comment && row->values > 1 && outline_agrees(next, row) && !next->after_gap &&
           !(support.has_contrast && holds_names(next)) &&
           outline_is_spaced(row) == outline_is_spaced(next);
}

/* With nothing else to go by, `tags`, `a;b`, `c;d` is one column, and so is `name`, `Berg, Ada`. */
static bool follows_plain_title(const struct sniff_request *request,
                                const struct outlines *outlines, const struct preamble *above,
                                const struct outline *row)
{
    const struct outline *first = outlines->rows;
    if (row->values < row->reach - 1 || (outline_is_spaced(row) && row->values < 3))
        return false;
    if (first->width >= row->reach)
        return above->reach <= 1 && above->has_phrase;
    if (outlines->dialect.separator == request->hint || outlines->dialect.separator == '\t')
        return true;
    return row->values > (above->lone_words ? 3 : 2);
}

static bool follows_pairs(const struct outlines *outlines, const struct preamble *above,
                          const struct outline *row, struct support support)
{
    bool is_padded = outlines->rows->width >= row->reach;
    if (!holds_names(row) || above->has_data)
        return false;
    if (row->after_gap)
        return support.has_contrast || above->has_key ||
               (!is_padded && support.rows > 1 && row->reach > above->reach + 1);
    if (!support.has_contrast || support.agreeing < support.rows)
        return false;
    return above->has_key || (!is_padded && (row->reach > above->reach + 1 || support.rows > 3));
}

/* An instrument's settings may be just as wide as the measurements that follow them. */
static bool heads_measurements(const struct outlines *outlines, size_t at)
{
    const struct outline *row = &outlines->rows[at];
    if (!row->after_gap || row->reach != 2 || row->figures || row->is_broken)
        return false;
    struct support support = support_of(outlines, at);
    return support.rows > 1 && support.agreeing == support.rows && support.has_contrast &&
           row[1].figures == 2;
}

/* Whether the rows above this one are titles. */
static bool is_header(const struct sniff_request *request, const struct outlines *outlines,
                      const struct preamble *above, size_t at)
{
    const struct outline *row = &outlines->rows[at];
    if (above->reach == 2 && above->pairs > 1 && !above->has_data &&
        heads_measurements(outlines, at))
        return true;
    if (row->reach <= above->reach || row->is_broken || (above->has_text && row->values < 2))
        return false;
    struct support support = support_of(outlines, at);
    if (2 * support.overflowing > support.rows || is_commented_header(row - 1, row, support))
        return false;
    if (!above->has_text)
        return row->reach > 1 || (above->has_phrase && holds_names(row) && !row->is_comment &&
                                  outlines->rows->values == 1 && outlines->rows->most_words > 1);
    if (holds_names(row) && !above->has_data && outline_known_names(outlines, row, request->spec))
        return true;
    if (support.rows ? !support.agreeing : !row->after_gap || above->lone_words)
        return false;
    bool has_contrast = support.has_contrast && holds_names(row) && support.first_agrees;
    if (above->prose_reach >= row->reach &&
        (outline_is_spaced(row) || !(has_contrast || row->after_gap)))
        return false;
    if (above->pairs || above->has_data)
        return follows_pairs(outlines, above, row, support);
    if (has_contrast && (above->reach <= 1 || row->values > 2))
        return true;
    if (above->lone_words > 1)
        return false;
    if (row->after_gap && !(row->figure_cells & 1) && 2 * support.agreeing >= support.rows)
        return true;
    return holds_names(row) && 10 * support.agreeing >= 9 * support.rows &&
           follows_plain_title(request, outlines, above, row);
}

/* The last row that qualifies, since a preamble may have a title of its own. */
static size_t count_titles(const struct sniff_request *request, const struct outlines *outlines)
{
    const struct read_settings *read = &request->spec->read;
    if (read->skip.is_set || read->header == HEADER_ABSENT)
        return 0;
    struct preamble above = {0};
    size_t titles = 0;
    for (size_t at = 1; at < MIN(outlines->count, MOST_TITLES) && !above.has_data; at++) {
        const struct outline *last = &outlines->rows[at - 1];
        if (titles == at - 1 && outline_known_names(outlines, last, request->spec) &&
            (last->values > 1 || titles == 0) && !support_of(outlines, titles).overflowing)
            break;
        preamble_add(&above, last, at == 1);
        if (titles == at - 1 && titles && last->values > 1 && !last->is_comment) {
            /* It passed for the header, so it is no sentence. */
            above.reach = MAX(above.reach, last->reach);
            above.pairs = MAX(above.pairs, 1);
        }
        if (is_header(request, outlines, &above, at))
            titles = at;
    }
    return titles;
}

void reading_set_titles(struct sniffed *reading, size_t titles, const struct table_spec *spec)
{
    reading->titles = titles;
    reading->header = &reading->outlines.rows[titles];
    reading->support = support_of(&reading->outlines, titles);
    reading->known_names = outline_known_names(&reading->outlines, reading->header, spec);
}

static int read_with(const struct sniff_request *request, char separator, struct arena *arena,
                     struct sniffed *reading, struct error *err)
{
    *reading = (struct sniffed){0};
    struct outlines *outlines = &reading->outlines;
    struct csv_dialect dialect = request->dialect;
    dialect.separator = separator;
    int rc = outlines_read(outlines, arena, request->text, request->is_cut, &dialect, err);
    if (rc || outlines->count == 0)
        return rc;
    reading_set_titles(reading, count_titles(request, outlines), request->spec);
    return 0;
}

static bool is_divided(const struct sniffed *reading)
{
    return reading->header && reading->header->width > 1;
}

static bool is_sound(const struct sniffed *reading)
{
    struct support support = reading->support;
    return !reading->header->is_broken && 2 * support.agreeing >= support.rows &&
           (support.first_agrees || support.rows == 0);
}

/* What speaks for a reading, the weightiest first. */
struct merits {
    int64_t of[10];
};

static struct merits merits_of(const struct sniffed *reading, char hint)
{
    const struct outline *header = reading->header;
    struct support support = reading->support;
    const struct outline *first = support.rows ? header + 1 : header;
    char separator = reading->outlines.dialect.separator;
    return (struct merits){{
        !header->is_broken + !(header->is_broken || header->is_repaired),
        (int64_t)reading->known_names,
        is_sound(reading),
        support.agreeing > 0 || support.rows == 0,
        -(int64_t)header->start,
        support.rows ? 100 * support.agreeing / support.rows : 0,
        separator == '\t' || (separator == hint && hint != ','),
        !outline_is_spaced(header) + (outline_is_spaced(header) == outline_is_spaced(first)),
        first->figures == first->values ? INT32_MAX : first->figures,
        header->width,
    }};
}

/* Positive if `a` is the better. */
static int compare_readings(const struct sniffed *a, const struct sniffed *b, char hint)
{
    if (!is_divided(a) || !is_divided(b))
        return is_divided(a) ? 1 : -1;
    struct merits ours = merits_of(a, hint), theirs = merits_of(b, hint);
    for (size_t i = 0; i < COUNT_OF(ours.of); i++)
        if (ours.of[i] != theirs.of[i])
            return ours.of[i] > theirs.of[i] ? 1 : -1;
    return 0;
}

int sniff(const struct sniff_request *request, struct arena *arena, struct sniffed *reading,
          struct error *err)
{
    if (request->separator)
        return read_with(request, request->separator, arena, reading, err);
    int rc = read_with(request, request->hint, arena, reading, err);
    for (const char *separator = SEPARATORS; !rc && *separator; separator++) {
        struct sniffed other;
        if (*separator == request->hint ||
            !memchr(request->text.data, *separator, request->text.len))
            continue;
        if ((rc = read_with(request, *separator, arena, &other, err)))
            break;
        int order = compare_readings(&other, reading, request->hint);
        if (order > 0)
            *reading = other;
        else if (order == 0 && other.support.agreeing)
            reading->rival = *separator;
    }
    return rc;
}

bool reading_is_table(const struct sniffed *reading)
{
    const struct outline *header = reading->header;
    struct support support = reading->support;
    if (!is_divided(reading) || header->values < 2 || !is_sound(reading))
        return false;
    if (reading->known_names || (support.has_contrast && holds_names(header) && support.rows > 1))
        return true;
    if (5 * support.agreeing < 4 * support.rows || (reading->titles && support.rows < 2))
        return false;
    if (outline_is_spaced(header))
        return holds_names(header) &&
               (support.has_contrast ||
                (support.rows && header->values > 2 && header->most_words <= 2));
    if (!holds_names(header))
        return support.rows && header->most_words <= 2 &&
               (header->values > 2 || header->figures == header->values);
    return header->most_words <= MOST_NAME_WORDS || (support.rows > 1 && !header->spaced);
}
