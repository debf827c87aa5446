/* Taking ASCII off the front of a text, for small parsers. */
#pragma once

#include "base/text.h"

static inline bool ascii_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool ascii_letter(char byte)
{
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

/* The byte at an offset, or NUL past the end. */
static inline char cursor_peek(struct text rest, size_t at)
{
    return (char)(at < rest.len ? rest.data[at] : 0);
}

/* Gives what it took. */
static inline struct text cursor_skip(struct text *rest, size_t len)
{
    struct text taken = {rest->data, len};
    *rest = (struct text){rest->data + len, rest->len - len};
    return taken;
}

/* Takes `word`, which is in lower case, if it comes next in any case. */
static inline bool cursor_take(struct text *rest, const char *word)
{
    size_t len = 0;
    for (; word[len]; len++) {
        char byte = cursor_peek(*rest, len);
        if ((ascii_letter(word[len]) ? byte | 0x20 : byte) != word[len])
            return false;
    }
    cursor_skip(rest, len);
    return true;
}

/* Takes a run of spaces, which may be no-break or thin ones. False if there is none. */
static inline bool cursor_take_spaces(struct text *rest)
{
    size_t len = rest->len;
    while (cursor_take(rest, " ") || cursor_take(rest, "\u00a0") || cursor_take(rest, "\u202f") ||
           cursor_take(rest, "\u2009"))
        continue;
    return rest->len < len;
}

/* Takes a run of digits, which may be empty. */
static inline struct text cursor_digits(struct text *rest)
{
    size_t len = 0;
    while (ascii_digit(cursor_peek(*rest, len)))
        len++;
    return cursor_skip(rest, len);
}
