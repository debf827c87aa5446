#include "formats/charset.h"

#include <iconv.h>
#include <stdlib.h>

#include "formats/csv/grid.h"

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

int charset_open(const struct coding *coding, struct charset **opened, struct error *err)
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

int charset_to_utf8(const struct charset *charset, struct arena *arena, struct text *text,
                    struct error *err)
{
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
