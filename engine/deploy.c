#include "engine/deploy.h"

#include <sodium.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/util.h"
#include "policy/deployed.h"
#include "programs/runnable.h"

static int copy(int fd, uint64_t size, struct deposit *deposit, struct program_hash *hash,
                struct error *err)
{
    uint8_t piece[16 << 10], sum[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    for (uint64_t at = 0; at < size; at += sizeof piece) {
        const size_t len = MIN(size - at, sizeof piece);
        int rc = read_fully(fd, piece, len, at) ? deposit_append(deposit, piece, len, err)
                                                : fail_system(err, "cannot read the program");
        if (rc)
            return rc;
        crypto_hash_sha256_update(&state, piece, len);
    }
    crypto_hash_sha256_final(&state, sum);
    sodium_bin2hex(hash->string, sizeof hash->string, sum, sizeof sum);
    return fchmod(deposit_fd(deposit), 0500) == 0 ? 0
                                                  : fail_system(err, "cannot store the program");
}

int deploy_prepare(const struct reader *reader, const char *name, int fd, uint64_t size,
                   struct deposit **deposit, struct program_hash *hash, struct error *err)
{
    int folder, rc = runnable_check(fd, err);
    if (rc || (rc = deployed_check_room(reader, name, size, err)) ||
        (rc = deployed_make_folder(reader, &folder, err)) ||
        (rc = deposit_open_in(folder, deposit, err)))
        return rc;
    return copy(fd, size, *deposit, hash, err);
}
