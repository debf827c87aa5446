/* Reads back the CSV or TSV of a finished view. It sees no source, so any folder may use it. */
#pragma once

#include "base/buf.h"
#include "base/text.h"

enum written_end { WRITTEN_CELL, WRITTEN_ROW, WRITTEN_CUT_SHORT, WRITTEN_MALFORMED };

/* Takes a cell off a text and says what it ended. `value`, unless NULL, is replaced by its value.
 */
enum written_end written_take_cell(struct text *rest, char separator, struct buf *value);
