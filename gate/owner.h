/* A look at a whole file for one who has it anyway: the owner, in `cridfs init`, `index` and
 * `check`, or the user who has just uploaded it. It names lines and may quote cells, so none of it
 * is ever for a reader. Call those that take a job while holding a core. */
#pragma once

#include "formats/headings.h"
#include "gate/shared.h"
#include "policy/catalog.h"
#include "policy/deposit.h"

/* Reads only the top of the file. */
int inspect_headings(const struct reader *reader, const struct table_entry *table,
                     struct arena *arena, struct headings *headings, struct error *err);
/* Builds or refreshes the table's index. Progress shows in the engine's scanned_bytes. */
int inspect_index(struct engine *engine, const struct reader *reader, struct table_entry *table,
                  struct job *job, struct error *err);
/* Reads the whole table, and appends lines that say what it holds and name each fault, as
 * `FILE:LINE: cause`. Returns how many faults there were. */
uint64_t inspect_check(struct engine *engine, const struct reader *reader,
                       struct table_entry *table, struct job *job, struct buf *report);
/* Likewise for the policy's files of consents. */
uint64_t inspect_consents(const struct reader *reader, struct job *job, struct buf *report);

struct upload_facts {
    struct table *table; /* its index, for struct staged */
    struct headings headings;
    enum packing packing;
    bool has_labels;  /* some column is one of labels */
    bool has_title;   /* lines above the header were skipped */
    bool has_misfits; /* rows with the wrong number of fields were skipped */
    bool may_be_cut;  /* its last line has no line end, and is withheld for that */
};

/* Checks a file that has no name yet as if it were that entry, and fails with its first fault. The
 * facts live in `arena`. */
int inspect_upload(struct engine *engine, int fd, const struct table_entry *entry,
                   struct arena *arena, struct job *job, struct upload_facts *facts,
                   struct error *err);
/* Appends such a file to a deposit, as it stands. */
int copy_upload(struct engine *engine, int fd, struct deposit *deposit, struct arena *arena,
                struct job *job, struct error *err);
