/* An array, a list or a map is one cell of JSON, and a tag cannot hide a part of a cell. So a table
 * is refused if such a cell has a key that a tag is for, unless the tag covers the whole column. */
#pragma once

#include "index/raw.h"

/* EIO, with the line within the block. The message quotes no key, since the row may be hidden. */
int tagged_keys_check(const struct raw_block *block, struct text text, uint32_t *fault_line,
                      struct error *err);
