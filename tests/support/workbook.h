/* Workbooks made from their XML, so that a test can say what no library would write. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

/* What each part has within its root element. NULL is nothing. */
struct workbook_parts {
    const char *sheet;
    const char *strings;
    const char *styles;
    const char *book; /* by default it lists the sheet, whose id is `r1`, as `S` */
    bool is_packed;
};

/* The bytes of the file. */
struct text workbook_make(struct arena *arena, struct workbook_parts parts);
