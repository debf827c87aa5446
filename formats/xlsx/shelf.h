/* Open workbooks that nobody is reading just now. Each sheet is a table, and without these it would
 * parse the archive's directory, the styles and the shared strings all over again.
 *
 * A book is lent to one reader at a time, and only for the version of the file that it was read
 * from. The shelf holds no descriptor. */
#pragma once

#include "formats/xlsx/cells.h"

struct lent_book {
    struct book book;
    struct shared_strings strings;
    struct buf looks; /* from styles_read() */
    bool has_looks;
    /* The rest is the shelf's own. */
    bool may_be_kept;
    dev_t device;
    struct stamp stamp;
    uint64_t size;
};

/* Opens the book unless the shelf has it. `file` must last until the book is given back. */
int shelf_borrow(const struct input *file, struct lent_book **book, struct error *err);
/* `book` may be NULL. One whose reading has failed is closed. */
void shelf_give_back(struct lent_book *book, bool has_failed);
/* Closes all that are not lent, and sets how many bytes later ones may take. */
void shelf_clear(uint64_t room);
