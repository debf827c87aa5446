/* Writes bytes to a deposit, compressed if its name asks for that and they are not already. */
#pragma once

#include "formats/stamp.h"
#include "policy/deposit.h"

struct compressor;

/* It lasts as long as `arena`. `start` is the first four bytes or more, unless there are fewer. */
int compressor_open(struct arena *arena, enum packing packing, struct text start,
                    struct deposit *deposit, struct compressor **compressor, struct error *err);
/* No bytes means the end. */
int compressor_write(struct compressor *compressor, struct text bytes, struct error *err);
