/* A growing run of bytes, with PADDING after it. All zeros is an empty one.
 *
 * A failed allocation is remembered and later additions do nothing, so a caller adds freely and
 * asks buf_check() once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct buf {
    char *data;
    size_t len;
    size_t capacity;
    bool failed;
};

/* Room for `more` bytes at data + len, or NULL. The caller adds what it wrote to len. */
char *buf_reserve(struct buf *buf, size_t more);
void buf_add(struct buf *buf, const void *bytes, size_t len);
void buf_add_char(struct buf *buf, char byte);
void buf_add_string(struct buf *buf, const char *string);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2);
/* The contents with a NUL after them; "" if an allocation failed. */
const char *buf_string(struct buf *buf);
/* Removes the first `len` bytes. */
void buf_consume(struct buf *buf, size_t len);
int buf_check(const struct buf *buf, struct error *err);
void buf_free(struct buf *buf);
