/* What comes of reading a cell as a number or a time. */
#pragma once

#include <strings.h>

#include "base/text.h"

enum readout {
    READOUT_OK,
    READOUT_MISSING, /* null, blank, or a word such as NA */
    READOUT_UNREADABLE,
    READOUT_IN_DOUBT, /* it has two readings, and its table does not say which */
};

/* For trimmed text that is neither a number nor a time. */
static inline enum readout readout_of_word(struct text text)
{
    static const char *const missing[] = {"", "-", "na", "n/a", "nan", "null", "none", NULL};
    for (const char *const *word = missing; *word && text.len <= 4; word++)
        if (strlen(*word) == text.len && strncasecmp(*word, text.data, text.len) == 0)
            return READOUT_MISSING;
    return READOUT_UNREADABLE;
}
