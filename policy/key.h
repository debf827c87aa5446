/* The key of pseudonyms. Its file is one line: `cridfs-key-1`, the key in hex, and a checksum. */
#pragma once

#include "expr/expr.h"

/* Makes the file if there is none. One that is damaged or open to others is refused, and left. */
int key_load(const char *path, uint8_t key[PSEUDONYM_KEY_BYTES], struct error *err);
