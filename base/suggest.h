/* "Did you mean": offer each known word in turn, then put the hint at the end of a message. */
#pragma once

#include "base/text.h"

struct suggestion {
    struct text typed;
    size_t distance;
    char hint[160]; /* "" or "; did you mean 'age'?" */
};

struct suggestion suggestion_for(struct text typed);
void suggestion_offer(struct suggestion *suggestion, const char *known);
/* Only if it starts as the typed name does: `power` is another function than `lower`. */
void suggestion_offer_function(struct suggestion *suggestion, const char *known);

/* What another language calls a thing. With no `ours`, it is known to be no slip for anything. */
struct synonym {
    const char *theirs, *ours;
};
/* A synonym outweighs any likeness of spelling. */
void suggestion_translate(struct suggestion *suggestion, const struct synonym *synonyms,
                          size_t count);
