/* Names for cached things. Readers choose part of what is hashed, and a collision would hand them
 * another's view, so this is BLAKE2b and not a fast checksum. */
#pragma once

#include <sodium.h>
#include <stdbool.h>
#include <stdint.h>

struct digest {
    uint8_t bytes[32];
};

struct digester {
    crypto_generichash_state state;
};

void digest_begin(struct digester *digester);
/* Each part is hashed with its length, so parts never run together. */
void digest_add(struct digester *digester, const void *bytes, size_t len);
/* NULL differs from "". */
void digest_add_string(struct digester *digester, const char *string);
void digest_add_number(struct digester *digester, uint64_t number);
struct digest digest_end(struct digester *digester);

bool digest_equal(const struct digest *a, const struct digest *b);

/* The first half, in hex. */
struct digest_hex {
    char string[33];
};
struct digest_hex digest_hex(const struct digest *digest);
