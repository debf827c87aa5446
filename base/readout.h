/* What comes of reading a cell as a number or a time. */
#pragma once

#include "base/text.h"

enum readout {
    READOUT_OK,
    READOUT_MISSING, /* null, blank, or a word such as NA */
    READOUT_UNREADABLE,
    READOUT_IN_DOUBT, /* it has two readings, and its table does not say which */
};

/* For trimmed text that is neither a number nor a time. */
enum readout readout_of_word(struct text text);
