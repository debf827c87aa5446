/* What a sheet's cells refer to: the workbook's shared strings, and its styles. */
#pragma once

#include "formats/xlsx/book.h"

/* Bytes that go to the disk once memory has its share of them. */
struct overflowing {
    struct buf held;
    uint64_t charged; /* to the budget of the book's file, unless they are set aside */
    void *rest;
    uint64_t size;
};

/* They are read only as far as they are asked for. All zeros is none read yet. */
struct shared_strings {
    struct book_part part;
    struct book *book;
    struct overflowing text, ends;
    struct buf found;
    bool is_phonetic, is_set_aside;
};

/* `*text` lasts until the next call. */
int strings_get(struct shared_strings *strings, struct book *book, uint64_t number,
                struct text *text, struct error *err);
/* Leaves none read. */
void strings_close(struct shared_strings *strings);
/* Before the book loses its file: ends their charge to its budget, and gives the memory that they
 * take. They are closed if that is over `most`, or if some are on the disk. */
uint64_t strings_set_aside(struct shared_strings *strings, uint64_t most);
/* Once the book has a file again: charges them to its budget, or else closes them. */
void strings_resume(struct shared_strings *strings);

/* For the elements of a string, shared or inline: keeps the text of each `t`, but for those that
 * only say how to pronounce it. */
void string_open_element(struct xml_parser *parser, const char *name, bool *is_phonetic);
void string_close_element(struct xml_parser *parser, const char *name, bool *is_phonetic);

/* How a style shows a number. */
enum number_look { SHOWS_NUMBER, SHOWS_DATE, SHOWS_DATE_AND_TIME, SHOWS_CLOCK };

/* Appends one of those, as a byte, for each style. */
int styles_read(struct book *book, struct buf *looks, struct error *err);
