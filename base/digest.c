#include "base/digest.h"

#include <endian.h>
#include <string.h>

void digest_begin(struct digester *digester)
{
    crypto_generichash_init(&digester->state, NULL, 0, sizeof(struct digest));
}

void digest_add_number(struct digester *digester, uint64_t number)
{
    number = htole64(number);
    crypto_generichash_update(&digester->state, (const uint8_t *)&number, sizeof number);
}

void digest_add(struct digester *digester, const void *bytes, size_t len)
{
    digest_add_number(digester, len);
    if (len)
        crypto_generichash_update(&digester->state, bytes, len);
}

void digest_add_string(struct digester *digester, const char *string)
{
    digest_add(digester, string, string ? strlen(string) + 1 : 0);
}

struct digest digest_end(struct digester *digester)
{
    struct digest digest;
    crypto_generichash_final(&digester->state, digest.bytes, sizeof digest.bytes);
    return digest;
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

struct digest_hex digest_hex(const struct digest *digest)
{
    struct digest_hex hex;
    sodium_bin2hex(hex.string, sizeof hex.string, digest->bytes, sizeof hex.string / 2);
    return hex;
}
