/* The steps of an upload that are particular to a deployed program. */
#pragma once

#include "policy/deposit.h"

/* A SHA-256, in hex. */
struct program_hash {
    char string[65];
};

/* Checks the `size` staged bytes at `fd`, and copies them to a deposit in the reader's folder. The
 * caller closes that, whatever the outcome. */
int deploy_prepare(const struct reader *reader, const char *name, int fd, uint64_t size,
                   struct deposit **deposit, struct program_hash *hash, struct error *err);
