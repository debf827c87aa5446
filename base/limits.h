/* The limits that users are promised. Past one, the answer is E2BIG. */
#pragma once

enum {
    MAX_ROW_BYTES = 16 << 20,
    MAX_COMPUTED_BYTES = 32 << 20, /* by all the expressions of one row */
    MAX_COLUMNS = 16384,
    MAX_VIEW_NAME = 1024,
    MAX_NESTING = 64,
    MAX_DIGITS = 38,
};
