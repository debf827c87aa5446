/* Reads a file of consent records: `subject,purpose,optional,until`, saved in any way a table is.
 */
#pragma once

#include "base/pool.h"
#include "formats/input.h"
#include "policy/consent.h"

struct consent_record {
    struct text subject, purpose, optional;
    uint32_t until;    /* as in a struct consent */
    const char *fault; /* why it grants nothing; or NULL */
    bool is_unfinished;
    /* For consent_record_line(). */
    const struct grid *grid;
    uint32_t row;
    uint64_t lines_before;
};

/* Gets the records of a block, in order. They last for the call. */
typedef int consent_taker(void *context, const struct consent_record *records, uint32_t count,
                          struct arena *scratch, struct error *err);

/* `*stamp` is no newer than what was read. A fault of the file is EIO, and quotes none of it. */
int consent_file_read(const char *path, struct job *job, struct stamp *stamp, consent_taker *take,
                      void *context, struct error *err);
/* Not fast. */
uint64_t consent_record_line(const struct consent_record *record);
/* A bit for each of `names` that the record lists. */
uint64_t consent_record_optional(const struct consent_record *record,
                                 const struct column_names *names);
