/* Text without the differences that a person does not see, or does not mean. */
#pragma once

#include "base/text.h"

enum fold {
    FOLD_FORM, /* NFKC, with no invisible characters */
    FOLD_CASE, /* that, and in one letter case */
};

/* FOLD_SHORT_ROOM is enough for any text of up to FOLD_SHORT bytes. */
enum { FOLD_SHORT = 256, FOLD_SHORT_ROOM = 24 * FOLD_SHORT + 4 };

/* The bytes that folding needs to work in. SIZE_MAX for a heap of accents on one letter, which
 * would take too long to put in order. */
size_t fold_room(struct text text);
/* The result lies in `room`, which is aligned for 32 bits. Text that is not UTF-8 is left alone. */
struct text fold_text(struct text text, enum fold fold, void *room);

/* The letter or digit that the text starts with, without its case and accents; else 0. Texts whose
 * initials differ do not fold alike. */
uint32_t fold_initial(struct text text);

/* Without outer spaces, and without quotes that enclose it all. */
struct text text_unwrap(struct text text);

/* Whether it is ASCII with no control character, so that only its letter case can be folded. */
static inline bool text_is_printable(struct text text)
{
    uint8_t others = 0;
    for (size_t i = 0; i < text.len; i++)
        others |= (uint8_t)(text.data[i] - ' ') > '~' - ' ';
    return !others;
}
