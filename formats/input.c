#include "formats/input.h"

#include <iconv.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "formats/csv/grid.h"
#include "formats/decoder.h"

/* An encoding of single bytes that keeps ASCII, such as Windows-1252, as a table from iconv. */
struct charset {
    struct coding coding;
    struct letter {
        char bytes[3];
        uint8_t len; /* 0 if there is no such byte */
    } letters[256];
};

/* False if the byte is only part of a character, changes a state, or waits for an accent. */
static bool learn_letter(iconv_t converter, char byte, struct letter *letter)
{
    char *in = &byte, *out = letter->bytes;
    size_t in_left = 1, out_left = sizeof letter->bytes;
    iconv(converter, NULL, NULL, NULL, NULL);
    if (iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1)
        return errno == EILSEQ && (byte & 0x80);
    letter->len = (uint8_t)(out - letter->bytes);
    return byte & 0x80 ? letter->len > 0 : letter->len == 1 && letter->bytes[0] == byte;
}

/* `*opened` is NULL if the encoding is of another kind. */
static int charset_open(const struct coding *coding, struct charset **opened, struct error *err)
{
    iconv_t converter = iconv_open("UTF-8", coding->encoding);
    if ((intptr_t)converter == -1)
        return fail(err, errno == ENOMEM ? ENOMEM : EIO, "cannot convert from %s",
                    coding->encoding);
    struct charset *charset = calloc(1, sizeof *charset);
    bool is_single = charset != NULL;
    for (unsigned byte = 0; is_single && byte < 256; byte++)
        is_single = learn_letter(converter, (char)byte, &charset->letters[byte]);
    iconv_close(converter);
    if (!charset)
        return fail_memory(err);
    charset->coding = *coding;
    *opened = is_single ? charset : NULL;
    if (!is_single)
        free(charset);
    return 0;
}

int input_to_utf8(const struct input *input, struct arena *arena, struct text *text,
                  struct error *err)
{
    const struct charset *charset = input->charset;
    if (!charset)
        return 0;
    size_t high = 0;
    for (size_t at = ascii_prefix(text->data, text->len); at < text->len; at++)
        high += (uint8_t)text->data[at] >> 7;
    if (high == 0)
        return 0;
    char *start = arena_alloc(arena, text->len + 2 * high + sizeof(struct letter)), *out = start;
    if (!start)
        return fail_memory(err);
    for (size_t at = 0; at < text->len; at++) {
        size_t plain = ascii_prefix(text->data + at, text->len - at);
        out = mempcpy(out, text->data + at, plain);
        if ((at += plain) == text->len)
            break;
        const struct letter *letter = &charset->letters[(uint8_t)text->data[at]];
        if (letter->len == 0) {
            text->len = at;
            return fail(err, EIO, "the file is %s %s; set `read: {encoding: NAME}`",
                        charset->coding.is_guess ? "neither UTF-8 nor" : "not",
                        charset->coding.encoding);
        }
        memcpy(out, letter, sizeof *letter);
        out += letter->len;
    }
    *text = (struct text){start, (size_t)(out - start)};
    return 0;
}

int input_stamp(const struct input *input, struct stamp *stamp, struct error *err)
{
    struct stat status;
    if (stamp_stat(input->fd, &status) != 0)
        return fail_system(err, "cannot examine the source");
    *stamp = stamp_of(&status);
    return 0;
}

int input_settled_stamp(const struct input *input, struct stamp *stamp, struct error *err)
{
    int rc = input_stamp(input, stamp, err);
    if (!rc)
        stamp_settle(input->fd, stamp);
    return rc;
}

int input_read_file(const struct input *input, uint64_t offset, size_t len, char *bytes,
                    struct error *err)
{
    for (size_t done = 0; done < len;) {
        ssize_t got = pread(input->fd, bytes + done, len - done, (off_t)(offset + done));
        if (got == 0)
            return fail_changed(err);
        if (got < 0 && errno != EINTR) {
            error_set_system(err, "cannot read the source");
            return err->code = SOURCE_UNREADABLE;
        }
        if (got > 0) {
            done += (size_t)got;
            input->metrics->scanned_bytes += (size_t)got;
        }
    }
    return 0;
}

int input_begin(struct input *input, uint64_t size, const struct coding *coding, struct error *err)
{
    input_end(input);
    input->size = size;
    if (coding->format != SOURCE_TEXT && coding->format != SOURCE_JSONL)
        return decoder_open_converter(coding, input, &input->decoder, err);
    int rc = *coding->encoding ? charset_open(coding, &input->charset, err) : 0;
    bool is_wide = *coding->encoding && !input->charset;
    if (!rc && (coding->packing || is_wide))
        rc = decoder_open(coding->packing, is_wide ? coding->encoding : NULL, input->memory,
                          &input->decoder, err);
    return rc;
}

void input_end(struct input *input)
{
    decoder_close(input->decoder);
    free(input->charset);
    input->decoder = NULL;
    input->charset = NULL;
    input->has_ended = false;
}

int input_read(const struct input *input, uint64_t offset, size_t len, char *bytes, size_t *got,
               struct error *err)
{
    if (input->end)
        len = MIN(len, input->end - MIN(offset, input->end));
    if (input->decoder)
        return decoder_read(input->decoder, input, offset, len, bytes, got, err);
    *got = offset < input->size ? MIN(len, input->size - offset) : 0;
    return input_read_file(input, offset, *got, bytes, err);
}

int input_read_tail(const struct input *input, uint64_t hint, uint64_t least, size_t len,
                    struct arena *arena, uint64_t *offset, struct text *tail, struct error *err)
{
    char *bytes = arena_alloc(arena, len);
    uint64_t end = input->decoder ? hint : input->size;
    int rc = bytes ? 0 : fail_memory(err);
    for (size_t got = len; !rc && input->decoder && got == len; end += got)
        rc = input_read(input, end, len, bytes, &got, err);
    *offset = MAX(least, end - MIN(end, len));
    *tail = (struct text){bytes, 0};
    return rc ? rc : input_read(input, *offset, len, bytes, &tail->len, err);
}
