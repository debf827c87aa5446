/* Working out the separator, and which row is the header, from the top of a file. */
#pragma once

#include "formats/csv/outline.h"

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

struct reading {
    struct outlines outlines;
    size_t titles;                /* the rows above the header */
    const struct outline *header; /* NULL if there is no row */
    struct support support;
    size_t known_names;
    char rival; /* another separator that fits just as well */
};

int sniff(const struct sniff_request *request, struct arena *arena, struct reading *reading,
          struct error *err);
/* Takes another row for the header. */
void reading_set_titles(struct reading *reading, size_t titles, const struct table_spec *spec);
/* For a file that might as well be prose, or a log. */
bool reading_is_table(const struct reading *reading);
