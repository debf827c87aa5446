/* The tokens of a label, and its tree. For labels/ only. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

/* Whether a byte may stand in a token without quotes. */
static inline bool token_is_plain(char letter)
{
    /* `-` to `:` is - . / the digits and : */
    unsigned byte = (unsigned char)letter;
    return (byte | 32) - 'a' < 26 || byte - '-' <= ':' - '-' || byte == '_';
}

/* Whether a code point may stand in one that has them. */
static inline bool token_may_have(uint32_t point)
{
    return point >= ' ' && point != 0x7F && point < UTF8_STRAY;
}

/* For what stands between the quotes of a well-formed token. `room` is as long. */
struct text token_unescape(struct text escaped, char *room);

/* Where the quoted token that starts at `at` ends, or NULL if it is malformed. */
const char *token_quoted_end(const char *at, const char *end);

/* Where the token that starts at `at` ends, or NULL if none starts there. */
static inline const char *token_end(const char *at, const char *end)
{
    const char *next = at;
    while (next < end && token_is_plain(*next))
        next++;
    if (next > at)
        return next;
    return at < end && *at == '"' ? token_quoted_end(at, end) : NULL;
}

/* A label as a tree, simplified as it is built. Everything lives in the arena, or points into the
 * label that was read. Below, false is out of memory. */
struct term {
    struct text text;   /* a token, or its parts in brackets: equal terms have equal texts */
    struct term *parts; /* in order of their texts; none has the same joint as this */
    uint32_t count;     /* 0 for a token, else at least 2 */
    uint8_t depth;      /* of the brackets in `text` */
    char joint;         /* & or |; 0 for a token */
};

/* The label must be well-formed, and not empty. */
bool term_read(struct arena *arena, struct text label, struct term *term);
bool term_both(struct arena *arena, const struct term *a, const struct term *b, struct term *both);
/* Its text without the outer brackets. */
struct text term_label(const struct term *term);
