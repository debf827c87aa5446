/* What a sheet's cells refer to: the workbook's shared strings, and its styles. */
#pragma once

#include "formats/xlsx/book.h"

/* Bytes that go to the disk once memory has its share of them. */
struct overflowing {
    struct buf held;
    uint64_t charged;
    void *rest;
    uint64_t size;
};

/* They are read only as far as they are asked for. All zeros is none read yet. */
struct shared_strings {
    struct book_part part;
    struct book *book;
    struct overflowing text, ends;
    struct buf found;
    bool is_phonetic;
};

/* `*text` lasts until the next call. */
int strings_get(struct shared_strings *strings, struct book *book, uint64_t number,
                struct text *text, struct error *err);
void strings_close(struct shared_strings *strings);

/* For the elements of a string, shared or inline: keeps the text of each `t`, but for those that
 * only say how to pronounce it. */
void string_open_element(struct xml_parser *parser, const char *name, bool *is_phonetic);
void string_close_element(struct xml_parser *parser, const char *name, bool *is_phonetic);

/* How a style shows a number. */
enum number_look { SHOWS_NUMBER, SHOWS_DATE, SHOWS_DATE_AND_TIME, SHOWS_CLOCK };

/* Appends one of those, as a byte, for each style. */
int styles_read(struct book *book, struct buf *looks, struct error *err);
