/* The tokens of a label. For labels/ only. */
#pragma once

#include "base/text.h"

/* Whether a byte may stand in a token without quotes. */
static inline bool token_is_plain(char letter)
{
    /* `-` to `:` is - . / the digits and : */
    unsigned byte = (unsigned char)letter;
    return (byte | 32) - 'a' < 26 || byte - '-' <= ':' - '-' || byte == '_';
}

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
