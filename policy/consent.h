/* Who has consented to one purpose, by a file of records: `subject,purpose,optional,until`.
 *
 * Each volume of its index (index/record_index.h) has hash tables that are searched where they lie.
 * A subject is known by 96 bits of a hash with the index's secret. Any thread may use them. */
#pragma once

#include "base/batch.h"
#include "index/record_index.h"
#include "policy/catalog.h"
#include "policy/holders.h"

enum { CONSENT_SUBJECT, CONSENT_PURPOSE, CONSENT_OPTIONAL, CONSENT_UNTIL };
extern const struct column_names CONSENT_COLUMNS;

struct consent_source {
    struct record_source records;
    const char *purpose;
    struct column_names optional; /* the purpose's optional columns */
};

/* For one that has its purpose and optional columns. */
void consent_source_bind(struct consent_source *source, const char *file);

struct consent_version consents_version(const struct record_index *consents, int64_t now);

/* Narrows a batch to the rows whose subjects consent at `now`. `optional[row]` gets a bit for each
 * optional column that the record names. */
int consents_filter(const struct record_index *consents, int64_t now, const struct cell *subjects,
                    struct batch *batch, uint64_t *optional, struct error *err);
