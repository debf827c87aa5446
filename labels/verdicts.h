/* Judges a column of labels, where a few distinct ones recur. */
#pragma once

#include "base/batch.h"
#include "labels/auths.h"

/* Sets `shows[row]` to 1 or 0 for each of `rows`. A malformed label shows nothing. */
void labels_judge_column(const struct cell *labels, const uint32_t *rows, uint32_t count,
                         const struct auths *auths, uint8_t *shows);
