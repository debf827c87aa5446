#include "index/decoder.h"

#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "index/unpacker.h"

enum { STEP_BYTES = 64 << 10, MOST_GROWTH = 4 };

struct decoder {
    struct unpacker *unpacker;
    bool converts;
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

static int convert(struct decoder *decoder, struct error *err)
{
    size_t in_left = decoder->unconverted.len, room = MOST_GROWTH * in_left, out_left = room;
    char *in = decoder->unconverted.data, *out = buf_reserve(&decoder->window, room);
    if (!out)
        return fail_memory(err);
    if (iconv(decoder->converter, &in, &in_left, &out, &out_left) == (size_t)-1 && errno == EILSEQ)
        return fail(err, EIO, "the file is not valid %s; set `read: {encoding: NAME}`",
                    decoder->encoding);
    decoder->window.len += room - out_left;
    buf_consume(&decoder->unconverted, decoder->unconverted.len - in_left);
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
    return *at_end ? 0 : convert(decoder, err);
}

int decoder_read(struct decoder *decoder, const struct input *input, uint64_t offset, size_t len,
                 char *bytes, size_t *got, struct error *err)
{
    struct buf *window = &decoder->window;
    if (offset < decoder->start)
        rewind_decoder(decoder);
    for (bool at_end = false;;) {
        size_t passed = MIN(offset - decoder->start, window->len);
        buf_consume(window, passed);
        decoder->start += passed;
        if (at_end || window->len >= len)
            break;
        int rc = decode_more(decoder, input, &at_end, err);
        if (rc) {
            rewind_decoder(decoder);
            return rc;
        }
    }
    *got = MIN(len, window->len);
    if (*got)
        memcpy(bytes, window->data, *got);
    return 0;
}
