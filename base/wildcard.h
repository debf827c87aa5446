/* Patterns for one name, in any letter case: `*`, `?`, `[a-z]` and `[!a-z]`. A backslash makes the
 * next character literal. */
#pragma once

#include "base/buf.h"
#include "base/text.h"

bool wildcard_matches(struct text pattern, struct text name);
/* Whether a pattern may match more than one name. */
bool wildcard_is_open(struct text pattern);
/* Appends a pattern that matches just this name. A byte that is not UTF-8 becomes `?`. */
void wildcard_escape(struct text name, struct buf *pattern);
