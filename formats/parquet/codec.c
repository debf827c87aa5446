#include "formats/parquet/codec.h"

#include <endian.h>
#include <lz4.h>
#include <snappy-c.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "formats/parquet/metadata.h"

/* A page may be several members. Gives zlib's status. */
static int unpack_gzip(struct text packed, char *out, size_t size)
{
    enum { GZIP_OR_ZLIB = 32 + MAX_WBITS };
    z_stream gzip = {.next_in = (const Bytef *)packed.data,
                     .avail_in = (uInt)packed.len,
                     .next_out = (Bytef *)out,
                     .avail_out = (uInt)size};
    int status = inflateInit2(&gzip, GZIP_OR_ZLIB);
    while (status == Z_OK && (status = inflate(&gzip, Z_FINISH)) == Z_STREAM_END &&
           gzip.avail_out && gzip.avail_in)
        status = inflateReset(&gzip);
    inflateEnd(&gzip);
    return status == Z_STREAM_END && gzip.avail_out ? Z_DATA_ERROR : status;
}

static bool unpack_lz4(struct text packed, char *out, size_t size)
{
    return LZ4_decompress_safe(packed.data, out, (int)packed.len, (int)size) == (int)size;
}

static uint32_t take_hadoop_size(struct bytes *bytes)
{
    uint32_t size = 0;
    const char *head = bytes_take(bytes, sizeof size);
    if (head)
        memcpy(&size, head, sizeof size);
    return be32toh(size);
}

/* Hadoop gives a frame's size, then one block or more, each after its packed size. Other writers
 * meant a bare block by the same codec. */
static bool unpack_hadoop_lz4(struct text packed, char *out, size_t size)
{
    struct bytes rest = {packed.data, packed.data + packed.len, false};
    for (size_t in_frame = 0; size;) {
        in_frame = in_frame ? in_frame : take_hadoop_size(&rest);
        const uint32_t len = take_hadoop_size(&rest);
        const char *block = bytes_take(&rest, len);
        const int made = rest.failed || in_frame > size
                             ? -1
                             : LZ4_decompress_safe(block, out, (int)len, (int)in_frame);
        if (made < 0)
            return false;
        out += made;
        size -= (size_t)made;
        in_frame -= (size_t)made;
    }
    return true;
}

int codec_unpack(uint32_t codec, struct text packed, char *out, size_t size, struct error *err)
{
    size_t made = size;
    bool is_whole, is_out = false;
    if (!size)
        return 0;
    if (codec == CODEC_NONE) {
        if ((is_whole = packed.len == size))
            memcpy(out, packed.data, size);
    } else if (codec == CODEC_SNAPPY) {
        is_whole = snappy_uncompress(packed.data, packed.len, out, &made) == SNAPPY_OK;
    } else if (codec == CODEC_GZIP) {
        int status = unpack_gzip(packed, out, size);
        is_whole = status == Z_STREAM_END;
        is_out = status == Z_MEM_ERROR;
    } else if (codec == CODEC_ZSTD) {
        is_whole = !ZSTD_isError(made = ZSTD_decompress(out, size, packed.data, packed.len));
        is_out = ZSTD_getErrorCode(made) == ZSTD_error_memory_allocation;
    } else if (codec == CODEC_LZ4 || codec == CODEC_LZ4_RAW) {
        is_whole = (codec == CODEC_LZ4 && unpack_hadoop_lz4(packed, out, size)) ||
                   unpack_lz4(packed, out, size);
    } else {
        return fail(err, EIO,
                    "the Parquet file is compressed with %s, which is not supported; write it with "
                    "Snappy, gzip, zstd or LZ4",
                    codec == CODEC_BROTLI ? "Brotli"
                    : codec == CODEC_LZO  ? "LZO"
                                          : "an unknown codec");
    }
    if (is_out)
        return fail_memory(err);
    return is_whole && made == size ? 0 : fail_damaged(err, "a page does not unpack to its size");
}
