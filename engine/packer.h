/* Writes bytes to a deposit, compressed if its name asks for that and they are not already. */
#pragma once

#include "formats/stamp.h"
#include "policy/deposit.h"

struct packer;

/* It lasts as long as `arena`. `start` is the first four bytes or more, unless there are fewer. */
int packer_open(struct arena *arena, enum packing packing, struct text start,
                struct deposit *deposit, struct packer **packer, struct error *err);
/* No bytes means the end. */
int packer_write(struct packer *packer, struct text bytes, struct error *err);
