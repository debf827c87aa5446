/* The key of pseudonyms. Its file is one line: `cridfs-key-1`, the key in hex, and a checksum. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/util.h"
#include "policy/policy.h"

#define PREFIX "cridfs-key-1 "
enum { HEX_LEN = 2 * PSEUDONYM_KEY_BYTES, CHECK_LEN = 8, LINE_SIZE = 128 };

static size_t format_line(const uint8_t *key, char line[LINE_SIZE])
{
    char hex[HEX_LEN + 1];
    struct digest check;
    crypto_generichash(check.bytes, sizeof check.bytes, key, PSEUDONYM_KEY_BYTES, NULL, 0);
    return (size_t)snprintf(line, LINE_SIZE, PREFIX "%s %.*s\n",
                            sodium_bin2hex(hex, sizeof hex, key, PSEUDONYM_KEY_BYTES), CHECK_LEN,
                            digest_hex(&check).string);
}

/* It gets its name only when it is whole, and link() replaces nothing. */
static int make_file(const char *path, struct error *err)
{
    uint8_t key[PSEUDONYM_KEY_BYTES];
    char line[LINE_SIZE], draft[PATH_MAX + 8];
    randombytes_buf(key, sizeof key);
    size_t len = format_line(key, line);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    bool is_made = fd >= 0 && append_fully(fd, line, len) && fsync(fd) == 0 &&
                   (link(draft, path) == 0 || errno == EEXIST);
    int rc = is_made ? 0 : fail_system(err, "cannot make the key file %s", path);
    if (fd >= 0) {
        close(fd);
        unlink(draft);
        sync_folder_of(path);
    }
    return rc;
}

static int read_file(int fd, const char *path, uint8_t *key, struct error *err)
{
    struct stat status;
    char line[LINE_SIZE] = "", wanted[LINE_SIZE];
    if (fstat(fd, &status) != 0 ||
        !read_fully(fd, line, MIN((size_t)status.st_size, sizeof line - 1), 0))
        return fail_system(err, "cannot read the key file %s", path);
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return fail(err, EINVAL, "the key file %s is open to others; run chmod 600 on it", path);
    if (sodium_hex2bin(key, PSEUDONYM_KEY_BYTES, line + strlen(PREFIX), HEX_LEN, NULL, NULL,
                       NULL) != 0 ||
        format_line(key, wanted) != (size_t)status.st_size || strcmp(line, wanted) != 0)
        return fail(err, EINVAL,
                    "the key file %s is damaged; restore it, since a new key gives new pseudonyms",
                    path);
    return 0;
}

int key_load(const char *path, uint8_t key[PSEUDONYM_KEY_BYTES], struct error *err)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int fd = open(path, flags), rc;
    if (fd < 0 && errno == ENOENT) {
        if ((rc = make_file(path, err)))
            return rc;
        fd = open(path, flags);
    }
    if (fd < 0)
        return fail_system(err, "cannot read the key file %s", path);
    rc = read_file(fd, path, key, err);
    close(fd);
    return rc;
}
