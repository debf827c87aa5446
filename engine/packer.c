#include "engine/packer.h"

#include <zlib.h>
#include <zstd.h>

enum { GZIP_WINDOW = 16 + MAX_WBITS, GZIP_MEMORY_LEVEL = 8 };

struct packer {
    struct deposit *deposit;
    bool is_gzip;
    z_stream gzip;
    ZSTD_CCtx *zstd;
    char room[64 << 10];
};

static void close_packer(void *object)
{
    struct packer *packer = object;
    if (packer->is_gzip)
        deflateEnd(&packer->gzip);
    ZSTD_freeCCtx(packer->zstd);
}

static bool starts_with(struct text text, const char *magic)
{
    return text.len >= strlen(magic) && memcmp(text.data, magic, strlen(magic)) == 0;
}

int packer_open(struct arena *arena, enum packing packing, struct text start,
                struct deposit *deposit, struct packer **made, struct error *err)
{
    struct packer *packer = *made = ARENA_NEW(arena, struct packer, 1);
    if (!packer)
        return fail_memory(err);
    packer->deposit = deposit;
    packer->is_gzip = packing == PACKING_GZIP && !starts_with(start, "\x1F\x8B");
    if (packer->is_gzip && deflateInit2(&packer->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                        GZIP_WINDOW, GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return fail_memory(err);
    if (packing == PACKING_ZSTD && !starts_with(start, "\x28\xB5\x2F\xFD") &&
        !(packer->zstd = ZSTD_createCCtx()))
        return fail_memory(err);
    return arena_defer(arena, close_packer, packer, err);
}

static int write_gzip(struct packer *packer, struct text bytes, struct error *err)
{
    z_stream *gzip = &packer->gzip;
    gzip->next_in = (Bytef *)bytes.data;
    gzip->avail_in = (uInt)bytes.len;
    int rc;
    do {
        gzip->next_out = (Bytef *)packer->room;
        gzip->avail_out = sizeof packer->room;
        if (deflate(gzip, bytes.len ? Z_NO_FLUSH : Z_FINISH) == Z_STREAM_ERROR)
            return fail(err, EIO, "cannot compress the upload");
        rc = deposit_append(packer->deposit, packer->room, sizeof packer->room - gzip->avail_out,
                            err);
    } while (!rc && gzip->avail_out == 0);
    return rc;
}

static int write_zstd(struct packer *packer, struct text bytes, struct error *err)
{
    ZSTD_inBuffer in = {bytes.data, bytes.len, 0};
    for (;;) {
        ZSTD_outBuffer out = {packer->room, sizeof packer->room, 0};
        size_t left =
            ZSTD_compressStream2(packer->zstd, &out, &in, bytes.len ? ZSTD_e_continue : ZSTD_e_end);
        if (ZSTD_isError(left))
            return fail(err, EIO, "cannot compress the upload: %s", ZSTD_getErrorName(left));
        int rc = deposit_append(packer->deposit, packer->room, out.pos, err);
        if (rc || (bytes.len ? in.pos == in.size : left == 0))
            return rc;
    }
}

int packer_write(struct packer *packer, struct text bytes, struct error *err)
{
    if (packer->is_gzip)
        return write_gzip(packer, bytes, err);
    return packer->zstd ? write_zstd(packer, bytes, err)
                        : deposit_append(packer->deposit, bytes.data, bytes.len, err);
}
