#include "filters/advice.h"

#include "filters/scan.h"

enum { ROWS_LOOKED_AT = 4096 };

bool advice_offers_null(const struct batch *batch, const struct fault *fault)
{
    const struct scan *scan = fault->reads && fault->column ? scan_of_batch(batch) : NULL;
    const struct field *field =
        scan ? schema_find(&scan->facts->schema, text_of(fault->column)) : NULL;
    return field &&
           secure_search(scan->secure, field->slot, fault->reads, ROWS_LOOKED_AT, batch->job);
}
