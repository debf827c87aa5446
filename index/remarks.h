/* What was guessed or skipped in reading a table, in words. */
#pragma once

#include "index/table.h"

/* Appends a line for each, after `prefix`. None tells of a cell, or counts rows. */
void remarks_add(const struct table *table, const char *prefix, struct buf *lines);
