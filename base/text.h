/* Borrowed UTF-8 text, and the ways in which names are compared and shown. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct text {
    const char *data;
    size_t len;
};

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

/* Copies in whole vectors, so both sides must have PADDING. Gives the end. */
static inline char *text_copy_padded(char *out, struct text text)
{
    char start[32]; /* the two may lie nearer than this */
    memcpy(out, memcpy(start, text.data, sizeof start), sizeof start);
    if (text.len > 32)
        memcpy(out + 32, text.data + 32, text.len - 32);
    return out + text.len;
}

static inline bool text_is_ascii(struct text text)
{
    uint8_t bits = 0;
    for (size_t i = 0; i < text.len; i++)
        bits |= (uint8_t)text.data[i];
    return bits < 0x80;
}

/* By code point: negative, zero or positive. */
int text_compare(struct text a, struct text b);
/* Without outer white space, which includes no-break and zero-width spaces. */
struct text text_trim(struct text text);
/* Equal when letter case and outer spaces are ignored: how names match. */
bool text_same_name(struct text a, struct text b);
/* Equal for any two texts that text_same_name() takes as the same. */
uint64_t text_name_hash(struct text text);
/* In any ASCII letter case. */
bool text_ends_with(struct text text, const char *ending);
/* Digits only, and no overflow. */
bool text_to_count(struct text text, uint64_t *count);

/* In place. False if it held %00, which cuts the text short. */
bool text_percent_decode(char *text);

/* Takes one code point off a text that is not empty. A stray byte gives UTF8_STRAY + the byte. */
enum { UTF8_STRAY = 0x110000 };
uint32_t utf8_next(struct text *text);
/* Writes at most 4 bytes and returns how many. The reverse of utf8_next(). */
size_t utf8_put(char *out, uint32_t point);
uint32_t unicode_lower(uint32_t point);
uint32_t unicode_upper(uint32_t point);

/* A short, one-line form of any bytes for a message: `text_shown(cell).string`. */
struct shown {
    char string[132];
};
struct shown text_shown(struct text text);
