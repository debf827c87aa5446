#include "formats/unpacker.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/util.h"

enum { PACKED_BYTES = 128 << 10, GZIP_ONLY = 16 + MAX_WBITS };
enum {
    MIB = 1 << 20, /* zstd needs less than this beside its window */
    LEAST_WINDOW = 8 * MIB,
    WINDOWS_IN_MEMORY = 4, /* an input is given a quarter of --memory */
};

struct unpacker {
    enum packing packing;
    z_stream gzip;
    ZSTD_DCtx *zstd; /* made on first use */
    uint64_t most_window, frame_bytes;
    uint64_t offset; /* in the file */
    bool in_member;  /* so the file must not end here */
    struct text unread;
    char packed[PACKED_BYTES];
};

int unpacker_open(enum packing packing, uint64_t memory, struct unpacker **opened,
                  struct error *err)
{
    struct unpacker *unpacker = *opened = calloc(1, sizeof *unpacker);
    if (!unpacker)
        return fail_memory(err);
    unpacker->packing = packing;
    if (packing == PACKING_GZIP && inflateInit2(&unpacker->gzip, GZIP_ONLY) != Z_OK)
        return fail_memory(err);
    unpacker->most_window = MAX(memory, LEAST_WINDOW);
    return 0;
}

void unpacker_close(struct unpacker *unpacker)
{
    if (!unpacker)
        return;
    inflateEnd(&unpacker->gzip);
    ZSTD_freeDCtx(unpacker->zstd);
    free(unpacker);
}

/* To the whole MiB. Of that, only as much as the frame has given so far has been touched. */
static uint64_t window_size(const struct unpacker *unpacker)
{
    return ZSTD_sizeof_DCtx(unpacker->zstd) / MIB * MIB;
}

/* A window that is too large to fill is not kept, since the next frame would use it all. */
static void end_frame(struct unpacker *unpacker)
{
    unpacker->frame_bytes = 0;
    if (window_size(unpacker) > unpacker->most_window) {
        ZSTD_freeDCtx(unpacker->zstd);
        unpacker->zstd = NULL;
    }
}

void unpacker_rewind(struct unpacker *unpacker)
{
    unpacker->offset = unpacker->unread.len = 0;
    unpacker->in_member = false;
    if (unpacker->packing == PACKING_GZIP)
        inflateReset(&unpacker->gzip);
    end_frame(unpacker);
    if (unpacker->zstd)
        ZSTD_DCtx_reset(unpacker->zstd, ZSTD_reset_session_only);
}

static void consume(struct unpacker *unpacker, size_t len)
{
    unpacker->unread = (struct text){unpacker->unread.data + len, unpacker->unread.len - len};
}

static int step_gzip(struct unpacker *unpacker, char *out, size_t room, size_t *made,
                     struct error *err)
{
    /* Tapes and some tools pad an archive with zeros. */
    while (!unpacker->in_member && unpacker->unread.len && *unpacker->unread.data == '\0')
        consume(unpacker, 1);
    if (!unpacker->in_member && unpacker->unread.len == 0)
        return 0;
    z_stream *gzip = &unpacker->gzip;
    gzip->next_in = (const Bytef *)unpacker->unread.data;
    gzip->avail_in = (uInt)unpacker->unread.len;
    gzip->next_out = (Bytef *)out;
    gzip->avail_out = (uInt)room;
    int status = inflate(gzip, Z_NO_FLUSH);
    consume(unpacker, unpacker->unread.len - gzip->avail_in);
    *made = room - gzip->avail_out;
    unpacker->in_member = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(gzip);
    else if (status == Z_MEM_ERROR)
        return fail_memory(err);
    else if (status != Z_OK && status != Z_BUF_ERROR)
        return fail(err, EIO, "the gzip archive is damaged, or is none: %s",
                    gzip->msg ? gzip->msg : "bad data");
    return 0;
}

/* A frame that was packed from a pipe may be far shorter than its window. So any window is taken,
 * and what counts is how much of it is filled. */
static int open_zstd(struct unpacker *unpacker, struct error *err)
{
    if (!(unpacker->zstd = ZSTD_createDCtx()))
        return fail_memory(err);
    ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    return 0;
}

static int check_window(const struct unpacker *unpacker, struct error *err)
{
    uint64_t window = window_size(unpacker);
    if (MIN(window, unpacker->frame_bytes) <= unpacker->most_window)
        return 0;
    return fail(err, ENOMEM,
                "the zstd archive has a window of %llu MiB; set --memory to %lluMiB, or pack it "
                "with a smaller --long",
                (unsigned long long)window / MIB,
                (unsigned long long)window / MIB * WINDOWS_IN_MEMORY);
}

static int step_zstd(struct unpacker *unpacker, char *out, size_t room, size_t *made,
                     struct error *err)
{
    if (!unpacker->zstd && open_zstd(unpacker, err))
        return err->code;
    ZSTD_inBuffer from = {unpacker->unread.data, unpacker->unread.len, 0};
    ZSTD_outBuffer to = {out, room, 0};
    size_t status = ZSTD_decompressStream(unpacker->zstd, &to, &from);
    consume(unpacker, from.pos);
    *made = to.pos;
    unpacker->in_member = status != 0;
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        return fail_memory(err);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        return fail(err, EIO, "the zstd archive's window is larger than zstd can read");
    if (ZSTD_isError(status))
        return fail(err, EIO, "the zstd archive is damaged, or is none: %s",
                    ZSTD_getErrorName(status));
    unpacker->frame_bytes += to.pos;
    int rc = check_window(unpacker, err);
    if (!unpacker->in_member)
        end_frame(unpacker);
    return rc;
}

static int read_file(struct unpacker *unpacker, const struct input *input, char *out, size_t room,
                     size_t *got, struct error *err)
{
    size_t len = MIN(room, input->size - unpacker->offset);
    int rc = input_read_file(input, unpacker->offset, len, out, err);
    *got = rc ? 0 : len;
    unpacker->offset += *got;
    return rc;
}

static int unpack(struct unpacker *unpacker, const struct input *input, char *out, size_t room,
                  size_t *made, struct error *err)
{
    int rc = 0;
    while (!rc && *made == 0) {
        if (unpacker->unread.len == 0) {
            unpacker->unread.data = unpacker->packed;
            rc = read_file(unpacker, input, unpacker->packed, PACKED_BYTES, &unpacker->unread.len,
                           err);
        }
        bool at_end = unpacker->unread.len == 0;
        if (rc || (at_end && !unpacker->in_member))
            break;
        rc = (unpacker->packing == PACKING_ZSTD ? step_zstd : step_gzip)(unpacker, out, room, made,
                                                                         err);
        if (!rc && at_end && *made == 0 && unpacker->in_member)
            return input->may_grow
                       ? 0
                       : fail(err, EIO, "the archive is cut short: it ends unexpectedly");
    }
    return rc;
}

int unpacker_read(struct unpacker *unpacker, const struct input *input, size_t room,
                  struct buf *bytes, struct error *err)
{
    char *out = buf_reserve(bytes, room);
    if (!out)
        return fail_memory(err);
    size_t made = 0;
    int rc = (unpacker->packing ? unpack : read_file)(unpacker, input, out, room, &made, err);
    bytes->len += made;
    return rc;
}
