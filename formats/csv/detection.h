/* A layout while it is being worked out. For layout.c and the files named below only. */
#pragma once

#include "formats/csv/layout.h"
#include "formats/csv/outline.h"

/* sniff.c works out the separator, and which row is the header, from the top of a file. */
struct sniff_request {
    struct text text;
    bool is_cut;                /* the file goes on after the text */
    char separator;             /* if it is known */
    struct csv_dialect dialect; /* for its quotes and comments */
    char hint;                  /* the separator that the file's ending suggests */
    const struct table_spec *spec;
};

/* How the rows right below a header bear it out. */
struct support {
    uint32_t rows, agreeing, overflowing;
    bool first_agrees;
    bool has_contrast; /* some column has a word for its heading, and figures below */
};

struct sniffed {
    struct outlines outlines;
    size_t titles;                /* the rows above the header */
    const struct outline *header; /* NULL if there is no row */
    struct support support;
    size_t known_names;
    char rival; /* another separator that fits just as well */
};

int sniff(const struct sniff_request *request, struct arena *arena, struct sniffed *reading,
          struct error *err);
/* Takes another row for the header. */
void reading_set_titles(struct sniffed *reading, size_t titles, const struct table_spec *spec);
/* For a file that might as well be prose, or a log. */
bool reading_is_table(const struct sniffed *reading);

/* header.c says what the rows at the top are: titles, the header, units, or data already. Each
 * judgement takes the rows from the supposed header on, and goes by contrast: a heading is unlike
 * the cells beneath it. None sees the policy, and none fails; the layout decides what to act on. */

/* How many more rows are titles, because a later one is plainly the header. */
size_t header_count_titles(struct sample rows);
/* Whether each row has one cell more than the header. If `needs_evidence`, they must also look like
 * those of a table with row names, as R writes it. */
bool header_is_one_short(struct sample rows, bool needs_evidence);

enum likelihood { UNLIKELY, POSSIBLE, LIKELY };

/* Whether the first row is data. */
enum likelihood header_is_missing(struct sample rows);
/* Whether row `at` is one of units, or more of the header. */
enum likelihood header_goes_on(struct sample rows, size_t at);
/* For the rows beneath a header: whether one of them seems to head another table. */
bool header_comes_anew(struct sample body);
/* For a header of one cell: whether the separators beneath it are only text. */
bool header_is_over_one_column(struct sample rows);
/* For rows that were divided at spaces, since nothing else divides them. */
enum likelihood header_is_spaced_out(struct sample rows);

struct detection {
    const struct input *input;
    const struct table_spec *spec;
    struct text name;
    struct buf sample;
    struct sniff_request request; /* its text follows the BOM, a `sep=` line and skipped lines */
    struct sniffed reading;
    struct sample rows; /* from the header on */
    char separator;     /* that overrules the one which was found; or 0 */
    struct arena scratch;
    struct arena *arena;
    struct layout *layout;
};

/* layout.c: reads the sample afresh, by the separator and the quotes as they now stand. */
int detection_sniff(struct detection *detection, struct error *err);

/* top.c: looks at the cells of the first rows. That may change the separator, the quotes and which
 * row is the header, and sets the form's guesses. */
int top_settle(struct detection *detection, struct error *err);
/* EIO if a line that was not taken for the header has a name that a tag covers. */
int top_refuse_lost_tags(struct detection *detection, struct error *err);
/* EIO, naming the setting, for a guess that moves or drops a cell. */
int top_refuse_guesses(const struct detection *detection, struct error *err);
/* The line that the header is on, from 1. */
uint32_t top_header_line(const struct detection *detection);
