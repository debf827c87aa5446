/* A column's type. It never changes how a cell is written as text, or how it compares. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum column_kind {
    COLUMN_UNTYPED, /* its cells are yet to tell */
    COLUMN_TEXT,
    COLUMN_INTEGER,
    COLUMN_DECIMAL,
    COLUMN_FLOAT,
    COLUMN_BOOLEAN,
    COLUMN_DATE,
    COLUMN_TIME, /* a date with a time */
};

/* Stored as it stands. */
struct column_type {
    uint8_t kind;
    uint8_t scale; /* of a decimal */
    bool has_zone; /* a time's cells name one */
    bool is_wide;  /* a decimal has over 18 digits, a time has nanoseconds, or a float may be NaN */
};

static inline bool type_keeps_nan(struct column_type type)
{
    return type.kind == COLUMN_FLOAT && type.is_wide;
}

static inline const char *column_kind_name(enum column_kind kind)
{
    static const char *const NAMES[] = {"text",  "text",    "integer", "decimal",
                                        "float", "boolean", "date",    "time"};
    return NAMES[kind];
}
