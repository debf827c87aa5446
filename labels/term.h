/* Labels as trees, simplified as they are built. For labels/ only.
 *
 * Everything lives in the arena, or points into the label that was read. False is out of memory. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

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
