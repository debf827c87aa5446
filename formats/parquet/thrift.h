/* Thrift's compact protocol, in which Parquet has its metadata.
 *
 * A reader that runs out, or meets the wrong type, is marked as failed and gives zeros from then
 * on. So a caller reads freely, and asks once. */
#pragma once

#include "base/buf.h"
#include "base/text.h"

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_BYTE,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
};

/* Any bytes that are read from front to back. */
struct bytes {
    const char *at, *end;
    bool failed;
};

/* NULL if there are fewer. */
static inline const char *bytes_take(struct bytes *bytes, uint64_t len)
{
    if (len > (uint64_t)(bytes->end - bytes->at)) {
        *bytes = (struct bytes){bytes->end, bytes->end, true};
        return NULL;
    }
    return (bytes->at += len) - len;
}

uint64_t bytes_varint(struct bytes *bytes);
int64_t bytes_zigzag(struct bytes *bytes);

/* Zeroed before a struct's first field. */
struct thrift_field {
    int64_t id;
    enum thrift_type type;
};

/* False at the end of the struct. Each field's value must then be read or skipped. */
bool thrift_next(struct bytes *bytes, struct thrift_field *field);
int64_t thrift_integer(struct bytes *bytes, struct thrift_field field);
struct text thrift_binary(struct bytes *bytes, struct thrift_field field);
/* How many structs follow. */
uint64_t thrift_structs(struct bytes *bytes, struct thrift_field field);
/* Whether a struct's fields follow. */
bool thrift_enter(struct bytes *bytes, struct thrift_field field);
void thrift_skip(struct bytes *bytes, struct thrift_field field);

enum { THRIFT_DEPTH = 12 };

/* Set `out`, and put the fields of each struct in the order of their ids. */
struct thrift_writer {
    struct buf *out;
    int last_ids[THRIFT_DEPTH], depth;
};

void varint_add(struct buf *out, uint64_t number);
void thrift_put_bool(struct thrift_writer *writer, int id, bool holds);
/* In each of these, id 0 is for an item of a list. */
void thrift_put_integer(struct thrift_writer *writer, int id, enum thrift_type type, int64_t value);
void thrift_put_binary(struct thrift_writer *writer, int id, struct text value);
void thrift_put_list(struct thrift_writer *writer, int id, enum thrift_type of, uint64_t count);
void thrift_open(struct thrift_writer *writer, int id);
/* Ends that many structs. */
void thrift_close(struct thrift_writer *writer, int count);
