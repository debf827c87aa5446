/* When a cell that is written out needs quotes. */
#pragma once

#include <stdbool.h>

#include "base/batch.h"
#include "base/word.h"

static inline bool cell_needs_quotes(struct cell cell, char separator)
{
    if (separator == ',' && (cell.flags & CELL_BARE))
        return false;
    for (uint32_t at = 0; at < cell.len; at += 8) {
        uint64_t word = word_prefix(cell.text + at, cell.len - at);
        if (word_has(word, separator) | word_has(word, '"') | word_has(word, '\n') |
            word_has(word, '\r'))
            return true;
    }
    return false;
}

static inline size_t cell_written_size(struct cell cell, char separator)
{
    if (!cell_needs_quotes(cell, separator))
        return cell.len;
    size_t size = (size_t)cell.len + 2;
    for (uint32_t at = 0; at < cell.len; at++)
        size += cell.text[at] == '"';
    return size;
}
