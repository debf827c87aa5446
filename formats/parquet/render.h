/* A Parquet value as text. */
#pragma once

#include "base/type.h"
#include "formats/parquet/metadata.h"

/* The type of a leaf's cells. */
struct column_type render_type(const struct element *leaf);
/* Appends a value from values_next(): as a cell of CSV, or as JSON. */
void render_value(const struct element *leaf, struct text value, bool as_json, struct buf *out);
