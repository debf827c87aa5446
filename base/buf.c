#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

char *buf_reserve(struct buf *buf, size_t more)
{
    if (buf->failed)
        return NULL;
    if (!buf->data || more > buf->capacity - buf->len) {
        size_t capacity = MAX(buf->len + more, buf->capacity + buf->capacity / 2 + 64);
        char *data = realloc(buf->data, capacity + PADDING);
        if (!data) {
            buf->failed = true;
            return NULL;
        }
        buf->data = data;
        buf->capacity = capacity;
    }
    return buf->data + buf->len;
}

void buf_add(struct buf *buf, const void *bytes, size_t len)
{
    char *room = buf_reserve(buf, len);
    if (room && len) {
        memcpy(room, bytes, len);
        buf->len += len;
    }
}

void buf_add_char(struct buf *buf, char byte)
{
    buf_add(buf, &byte, 1);
}

void buf_add_string(struct buf *buf, const char *string)
{
    buf_add(buf, string, strlen(string));
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t len = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *room = buf_reserve(buf, len);
    if (!room)
        return;
    va_start(args, format);
    vsnprintf(room, len + 1, format, args);
    va_end(args);
    buf->len += len;
}

const char *buf_string(struct buf *buf)
{
    char *end = buf_reserve(buf, 0);
    if (!end)
        return "";
    *end = '\0';
    return buf->data;
}

void buf_consume(struct buf *buf, size_t len)
{
    if (len) {
        memmove(buf->data, buf->data + len, buf->len - len);
        buf->len -= len;
    }
}

int buf_check(const struct buf *buf, struct error *err)
{
    return buf->failed ? fail_memory(err) : 0;
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
