#include "engine/compressor.h"

#include <zlib.h>
#include <zstd.h>

enum { GZIP_WINDOW = 16 + MAX_WBITS, GZIP_MEMORY_LEVEL = 8 };

struct compressor {
    struct deposit *deposit;
    bool is_gzip;
    z_stream gzip;
    ZSTD_CCtx *zstd;
    char room[64 << 10];
};

static void close_compressor(void *object)
{
    struct compressor *compressor = object;
    if (compressor->is_gzip)
        deflateEnd(&compressor->gzip);
    ZSTD_freeCCtx(compressor->zstd);
}

static bool starts_with(struct text text, const char *magic)
{
    return text.len >= strlen(magic) && memcmp(text.data, magic, strlen(magic)) == 0;
}

int compressor_open(struct arena *arena, enum packing packing, struct text start,
                    struct deposit *deposit, struct compressor **made, struct error *err)
{
    struct compressor *compressor = *made = ARENA_NEW(arena, struct compressor, 1);
    if (!compressor)
        return fail_memory(err);
    compressor->deposit = deposit;
    compressor->is_gzip = packing == PACKING_GZIP && !starts_with(start, "\x1F\x8B");
    if (compressor->is_gzip &&
        deflateInit2(&compressor->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return fail_memory(err);
    if (packing == PACKING_ZSTD && !starts_with(start, "\x28\xB5\x2F\xFD") &&
        !(compressor->zstd = ZSTD_createCCtx()))
        return fail_memory(err);
    return arena_defer(arena, close_compressor, compressor, err);
}

static int write_gzip(struct compressor *compressor, struct text bytes, struct error *err)
{
    z_stream *gzip = &compressor->gzip;
    gzip->next_in = (Bytef *)bytes.data;
    gzip->avail_in = (uInt)bytes.len;
    int rc;
    do {
        gzip->next_out = (Bytef *)compressor->room;
        gzip->avail_out = sizeof compressor->room;
        if (deflate(gzip, bytes.len ? Z_NO_FLUSH : Z_FINISH) == Z_STREAM_ERROR)
            return fail(err, EIO, "cannot compress the upload");
        rc = deposit_append(compressor->deposit, compressor->room,
                            sizeof compressor->room - gzip->avail_out, err);
    } while (!rc && gzip->avail_out == 0);
    return rc;
}

static int write_zstd(struct compressor *compressor, struct text bytes, struct error *err)
{
    ZSTD_inBuffer in = {bytes.data, bytes.len, 0};
    for (;;) {
        ZSTD_outBuffer out = {compressor->room, sizeof compressor->room, 0};
        size_t left = ZSTD_compressStream2(compressor->zstd, &out, &in,
                                           bytes.len ? ZSTD_e_continue : ZSTD_e_end);
        if (ZSTD_isError(left))
            return fail(err, EIO, "cannot compress the upload: %s", ZSTD_getErrorName(left));
        int rc = deposit_append(compressor->deposit, compressor->room, out.pos, err);
        if (rc || (bytes.len ? in.pos == in.size : left == 0))
            return rc;
    }
}

int compressor_write(struct compressor *compressor, struct text bytes, struct error *err)
{
    if (compressor->is_gzip)
        return write_gzip(compressor, bytes, err);
    return compressor->zstd ? write_zstd(compressor, bytes, err)
                            : deposit_append(compressor->deposit, bytes.data, bytes.len, err);
}
