#include "formats/decoder.h"

#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/buf.h"
#include "base/util.h"
#include "formats/converter.h"
#include "formats/xlsx/shelf.h"

enum { PACKED_BYTES = 128 << 10, GZIP_ONLY = 16 + MAX_WBITS };
enum {
    MIB = 1 << 20, /* zstd needs less than this beside its window */
    LEAST_WINDOW = 8 * MIB,
    WINDOWS_IN_MEMORY = 4, /* an input is given a quarter of --memory */
};

/* gzip and zstd, from front to back, through any number of members. PACKING_NONE passes the bytes
 * on. */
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

static void rewind_unpacker(struct unpacker *unpacker)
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

/* Appends at most `room` bytes; none means the end. EIO if the archive is damaged or cut. */
static int unpacker_read(struct unpacker *unpacker, const struct input *input, size_t room,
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

enum { STEP_BYTES = 64 << 10, USUAL_GROWTH = 4, ROOM_FOR_HELD = 64 };

struct decoder {
    struct unpacker unpacker;
    bool converts;
    iconv_t converter;
    char encoding[sizeof((struct coding){0}.encoding)];
    struct buf unconverted;
    struct buf window; /* the bytes from `start` on */
    uint64_t start;
    /* In place of all above the window, if the coding has such a format. */
    struct coding coding;
    struct input source;
    struct converter *format_converter; /* made on first use */
};

static void close_converter(struct decoder *decoder)
{
    if (decoder->format_converter)
        decoder->format_converter->close(decoder->format_converter);
    decoder->format_converter = NULL;
}

int decoder_open_converter(const struct coding *coding, const struct input *file,
                           struct decoder **opened, struct error *err)
{
    struct decoder *decoder = *opened = calloc(1, sizeof *decoder);
    if (!decoder)
        return fail_memory(err);
    struct coding unconverted = decoder->coding = *coding;
    unconverted.format = SOURCE_TEXT;
    decoder->source =
        (struct input){file->fd, file->metrics, file->memory, .overflow = file->overflow};
    return input_begin(&decoder->source, file->size, &unconverted, err);
}

/* Even a table of one value repeated takes some bytes for each page or row. */
static int check_expansion(const struct decoder *decoder, struct error *err)
{
    enum { SMALL_TEXT = 256 << 20, MOST_EXPANSION = 20000 };
    const uint64_t made = decoder->start + decoder->window.len;
    if (made <= SMALL_TEXT || made / MOST_EXPANSION <= decoder->source.size)
        return buf_check(&decoder->window, err);
    return fail(err, E2BIG, "the file expands to over %d times its size", MOST_EXPANSION);
}

static int convert_more(struct decoder *decoder, const struct input *input, bool *at_end,
                        struct error *err)
{
    static struct converter *(*const OPENERS[])(const char *part) = {
        [SOURCE_PARQUET] = parquet_converter,
        [SOURCE_SHEET] = sheet_converter,
        [SOURCE_JSON] = json_converter,
        [SOURCE_XML] = xml_converter};
    const size_t had = decoder->window.len;
    decoder->source.fd = input->fd;
    if (!decoder->format_converter &&
        !(decoder->format_converter = OPENERS[decoder->coding.format](decoder->coding.part)))
        return fail_memory(err);
    int rc = decoder->format_converter->convert(decoder->format_converter, &decoder->source,
                                                &decoder->window, err);
    *at_end = decoder->window.len == had;
    return rc ? rc : check_expansion(decoder, err);
}

int decoder_open(enum packing packing, const char *encoding, uint64_t memory,
                 struct decoder **opened, struct error *err)
{
    struct decoder *decoder = *opened = calloc(1, sizeof *decoder);
    if (!decoder)
        return fail_memory(err);
    if (encoding) {
        snprintf(decoder->encoding, sizeof decoder->encoding, "%s", encoding);
        decoder->converter = iconv_open("UTF-8", encoding);
        decoder->converts = (intptr_t)decoder->converter != -1;
        if (!decoder->converts)
            return fail_memory(err); /* the name is known to be good */
    }
    decoder->unpacker.packing = packing;
    decoder->unpacker.most_window = MAX(memory, LEAST_WINDOW);
    if (packing == PACKING_GZIP && inflateInit2(&decoder->unpacker.gzip, GZIP_ONLY) != Z_OK)
        return fail_memory(err);
    return 0;
}

void decoder_close(struct decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->converts)
        iconv_close(decoder->converter);
    close_converter(decoder);
    input_end(&decoder->source);
    inflateEnd(&decoder->unpacker.gzip);
    ZSTD_freeDCtx(decoder->unpacker.zstd);
    buf_free(&decoder->unconverted);
    buf_free(&decoder->window);
    free(decoder);
}

static void rewind_decoder(struct decoder *decoder)
{
    close_converter(decoder);
    rewind_unpacker(&decoder->unpacker);
    if (decoder->converts)
        iconv(decoder->converter, NULL, NULL, NULL, NULL);
    decoder->unconverted.len = decoder->window.len = decoder->start = 0;
}

/* To flush is to take the letter that iconv holds back in case an accent follows. */
static int convert(struct decoder *decoder, bool flushes, struct error *err)
{
    int cause;
    do {
        size_t in_left = decoder->unconverted.len;
        size_t room = USUAL_GROWTH * in_left + ROOM_FOR_HELD, out_left = room;
        char *in = decoder->unconverted.data, *out = buf_reserve(&decoder->window, room);
        if (!out)
            return fail_memory(err);
        size_t done = iconv(decoder->converter, flushes ? NULL : &in, &in_left, &out, &out_left);
        cause = done == (size_t)-1 ? errno : 0;
        decoder->window.len += room - out_left;
        buf_consume(&decoder->unconverted, decoder->unconverted.len - in_left);
    } while (cause == E2BIG);
    if (cause == EILSEQ)
        return fail(err, EIO, "the file is not valid %s; set `read: {encoding: NAME}`",
                    decoder->encoding);
    return 0;
}

static int decode_more(struct decoder *decoder, const struct input *input, bool *at_end,
                       struct error *err)
{
    struct buf *into = decoder->converts ? &decoder->unconverted : &decoder->window;
    size_t had = into->len;
    int rc = unpacker_read(&decoder->unpacker, input, STEP_BYTES, into, err);
    *at_end = into->len == had;
    if (rc || !decoder->converts)
        return rc;
    if (*at_end && had && !input->may_grow)
        return fail(err, EIO, "the file ends in the middle of a %s character", decoder->encoding);
    if (*at_end && input->may_grow && !input->has_ended)
        return 0;
    return convert(decoder, *at_end, err);
}

/* Gives back the memory of the first bytes. If that cannot be done, they stay. */
static void shrink_window(struct decoder *decoder, size_t passed)
{
    struct buf rest = {0};
    buf_add(&rest, decoder->window.data + passed, decoder->window.len - passed);
    if (rest.failed)
        return;
    buf_free(&decoder->window);
    decoder->window = rest;
    decoder->start += passed;
}

int decoder_read(struct decoder *decoder, const struct input *input, uint64_t offset, size_t len,
                 char *bytes, size_t *got, struct error *err)
{
    struct buf *window = &decoder->window;
    if (offset < decoder->start)
        rewind_decoder(decoder);
    for (bool at_end = false;;) {
        uint64_t kept_from = MAX(offset - MIN(offset, INPUT_TAIL_BYTES), decoder->start);
        size_t passed = MIN(kept_from - decoder->start, window->len);
        buf_consume(window, passed);
        decoder->start += passed;
        if (at_end || decoder->start + window->len >= offset + len)
            break;
        int rc =
            (decoder->coding.format ? convert_more : decode_more)(decoder, input, &at_end, err);
        if (rc) {
            rewind_decoder(decoder);
            return rc;
        }
    }
    size_t before = MIN(offset - decoder->start, window->len);
    *got = MIN(len, window->len - before);
    if (*got)
        memcpy(bytes, window->data + before, *got);
    if (*got > INPUT_KEPT_BYTES)
        shrink_window(decoder, before + *got - INPUT_TAIL_BYTES);
    return 0;
}

void decoder_forget(uint64_t room)
{
    shelf_clear(room);
}
