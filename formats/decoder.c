#include "formats/decoder.h"

#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "formats/unpacker.h"

enum { STEP_BYTES = 64 << 10, USUAL_GROWTH = 4, ROOM_FOR_HELD = 64 };

struct decoder {
    struct unpacker *unpacker;
    bool converts, expects_no_more;
    iconv_t converter;
    char encoding[sizeof((struct coding){0}.encoding)];
    struct buf unconverted;
    struct buf window; /* the bytes from `start` on */
    uint64_t start;
};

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
    return unpacker_open(packing, memory, &decoder->unpacker, err);
}

void decoder_close(struct decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->converts)
        iconv_close(decoder->converter);
    unpacker_close(decoder->unpacker);
    buf_free(&decoder->unconverted);
    buf_free(&decoder->window);
    free(decoder);
}

static void rewind_decoder(struct decoder *decoder)
{
    unpacker_rewind(decoder->unpacker);
    if (decoder->converts)
        iconv(decoder->converter, NULL, NULL, NULL, NULL);
    decoder->unconverted.len = decoder->window.len = decoder->start = 0;
}

void decoder_expect_no_more(struct decoder *decoder)
{
    if (decoder)
        decoder->expects_no_more = true;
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
    int rc = unpacker_read(decoder->unpacker, input, STEP_BYTES, into, err);
    *at_end = into->len == had;
    if (rc || !decoder->converts)
        return rc;
    if (*at_end && had && !input->may_grow)
        return fail(err, EIO, "the file ends in the middle of a %s character", decoder->encoding);
    if (*at_end && input->may_grow && !decoder->expects_no_more)
        return 0;
    return convert(decoder, *at_end, err);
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
        int rc = decode_more(decoder, input, &at_end, err);
        if (rc) {
            rewind_decoder(decoder);
            return rc;
        }
    }
    size_t before = MIN(offset - decoder->start, window->len);
    *got = MIN(len, window->len - before);
    if (*got)
        memcpy(bytes, window->data + before, *got);
    return 0;
}
