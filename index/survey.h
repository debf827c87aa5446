/* Reads a table for its owner, and reports each fault where a build stops at the first. */
#pragma once

#include "base/buf.h"
#include "base/pool.h"
#include "index/table.h"

/* Appends lines to `report`, and returns how many faults there were. */
uint64_t survey_table(const struct table *table, const struct input *input, const char *file,
                      const struct table_spec *spec, struct job *job, struct buf *report);
