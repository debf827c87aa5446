/* pseudonym(x) and pseudonym(x, 'scope'), which only a mask may call. */
#pragma once

#include "expr/function.h"

extern const struct function PSEUDONYM;

/* Gives a call, which has its written arguments, the scope and the key. */
int pseudonym_bind(struct arena *arena, struct node *call, const struct pseudonyms *pseudonyms,
                   struct error *err);
