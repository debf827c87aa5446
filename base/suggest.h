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
