/* How a table is laid out in its file: the dialect, the headings, and where the rows start. */
#pragma once

#include "base/buf.h"
#include "base/pool.h"
#include "base/schema.h"
#include "formats/csv/grid.h"
#include "formats/headings.h"
#include "formats/input.h"

/* What a fault further down has shown of the whole file. All zeros is nothing. */
struct lessons {
    uint32_t least_fields; /* a row fills an unnamed column at the end */
    bool has_backslashes, is_unquoted, is_one_column;
    bool has_late_keys; /* that are not at the top of a file of JSON */
};

/* What was guessed, or left in doubt. Each is worth a note. */
struct guesses {
    uint32_t rows_below_header; /* units, or more of the header */
    uint32_t lines_to_doubt;    /* the `skip_after` that would take the first row too */
    bool lacks_header, has_row_names;
    bool may_lack_header, may_have_units, may_start_with_total, may_be_spaced_out, may_hold_another;
};

/* Stored in the index as it stands, so it is zeroed before it is filled. */
struct form {
    struct csv_dialect dialect; /* no fields: the file is empty */
    uint64_t rows_start;
    uint64_t lines_before_rows;
    uint64_t header_line;   /* from 1; 0 if there is none */
    uint64_t title_lines;   /* skipped above the header, and worth a note */
    uint64_t head_checksum; /* of all before rows_start */
    struct lessons lessons;
    struct guesses guesses;
    uint32_t most_fields;    /* should a row prove to fill the unnamed ones at the end */
    bool may_be_one_column;  /* should a row prove to hold a separator */
    bool is_exact, is_typed; /* see formats/exact.h */
    /* The rows are JSON Lines (formats/json/lines.h). The first fields are those that the policy
     * lists, and then those that it only tests. */
    bool is_keyed;
    uint32_t listed_fields, policy_fields;
    uint64_t keys_checksum;
};

static inline bool form_equal(const struct form *a, const struct form *b)
{
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): zeroed */
    return memcmp(a, b, sizeof *a) == 0;
}

struct layout {
    struct form form;
    const char **headings;     /* one for each field, as written */
    struct column_type *types; /* likewise, if it is typed */
};

/* Reads the top of the input. `name` is the table's, for its ending. With a job, long rows wait
 * for room; without one, they do not. */
int layout_detect(const struct input *input, const char *name, const struct table_spec *spec,
                  const struct lessons *lessons, struct job *job, struct arena *arena,
                  struct layout *layout, struct error *err);
/* Adds to `lessons` whatever would mend a row's fault, which has a hint or else values as far as
 * field `reach`. False if nothing would, or if that may not be guessed. */
bool layout_learn(const struct layout *layout, enum csv_hint hint, uint32_t reach,
                  struct lessons *lessons);
/* For the owner: what was found, as in `separator ";", header on line 3`, with no line end. */
void layout_describe(const struct layout *layout, struct buf *words);

static inline struct headings layout_headings(const struct layout *layout)
{
    return (struct headings){layout->headings, layout->form.dialect.fields, layout->types,
                             layout->form.is_exact};
}
