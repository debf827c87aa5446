/* The formats that are more than separated cells. For write.c. */
#pragma once

#include "base/batch.h"
#include "base/buf.h"
#include "base/schema.h"

/* Some rows of the columns of a view. */
struct rows {
    const struct column **columns;
    uint32_t width;
    const uint32_t *numbers;
    uint32_t count;
};

/* The separator of a table's plain view. */
static inline char plain_separator(const char *path)
{
    return text_ends_with(text_of(path), ".tsv") ? '\t' : ',';
}

/* json/write.c: the text that goes before each column's value; a string; an object for each row. */
int jsonl_keys(struct arena *arena, const struct schema *schema, struct text **keys,
               struct error *err);
void json_add_string(struct buf *out, struct text text);
int jsonl_write(const struct text *keys, const struct rows *rows, struct buf *output,
                struct error *err);

/* excel.c */
#define EXCEL_BOM "\xEF\xBB\xBF"
int excel_write(const struct rows *rows, struct buf *output, struct error *err);
