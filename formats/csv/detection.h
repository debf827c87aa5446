/* A layout while it is being worked out. For layout.c and top.c only. */
#pragma once

#include "formats/csv/layout.h"
#include "formats/csv/sample.h"
#include "formats/csv/sniff.h"

struct detection {
    const struct input *input;
    const struct table_spec *spec;
    struct text name;
    struct buf sample;
    struct sniff_request request; /* its text follows the BOM, a `sep=` line and skipped lines */
    struct reading reading;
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
/* EIO, naming the setting, for a guess that moves or drops a cell. */
int top_refuse_guesses(const struct detection *detection, struct error *err);
/* The line that the header is on, from 1. */
uint32_t top_header_line(const struct detection *detection);
