/* A workbook: a zip archive of XML parts. */
#pragma once

#include <zip.h>

#include "formats/input.h"
#include "formats/xml/parser.h"

struct book_sheet {
    const char *name; /* as it is served, without `.csv` */
    const char *part;
    bool is_hidden;
};

/* All zeros but `file` is a closed one. It must not move. */
struct book {
    const struct input *file;
    struct book_sheet *sheets; /* those that hold cells */
    size_t sheet_count;
    const char *strings_part, *styles_part; /* or NULL */
    bool counts_from_1904;
    /* The rest is the book's own. */
    struct arena arena;
    const struct book_sheet **by_name; /* those that are not hidden */
    size_t shown_count;
    zip_t *zip;
    zip_error_t zip_error;
    uint64_t position;
    struct error failure; /* to read the file */
};

/* Close it even if this fails. */
int book_open(struct book *book, struct error *err);
void book_close(struct book *book);
/* The first of that name which is not hidden, or NULL. */
const struct book_sheet *book_find(const struct book *book, const char *name);
/* About how much memory it takes. */
uint64_t book_size(const struct book *book);

/* A part that is being read. The caller sets the parser's handlers. */
struct book_part {
    struct xml_parser parser;
    zip_file_t *file;
    uint64_t left; /* of the size that the archive gives */
    bool has_ended;
};

int part_open(struct book_part *part, struct book *book, const char *name, struct error *err);
/* Parses some more, or sets `has_ended`. */
int part_step(struct book_part *part, struct book *book, struct error *err);
void part_close(struct book_part *part);
/* All three, to the end. */
int part_read(struct book_part *part, struct book *book, const char *name, struct error *err);
