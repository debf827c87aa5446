/* Tables for people, whose columns line up; and JSON for programs. No text can act on a terminal.
 */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/text.h"

enum { ALIGNED_GAP = 2 };

/* Appends any bytes as a terminal may show them, and gives their width there. If they are wider
 * than `room`, they are cut and end in an ellipsis. */
size_t add_safe_text(struct buf *safe, struct text text, size_t room);

/* The caller sets the first three. */
struct aligned {
    struct arena *arena;
    size_t columns;
    uint64_t to_the_right; /* a bit for each of the first columns */

    /* The rest is the table's own. */
    const char **cells;
    size_t rows;
    bool failed;
};

/* Copies the cells. One that is NULL means that memory is out. */
void aligned_add_row(struct aligned *table, const char *const *cells);
/* To standard output. */
int aligned_print(const struct aligned *table, struct error *err);
/* With commas between the thousands. NULL if memory is out. */
const char *count_text(struct arena *arena, uint64_t count);

/* Of any bytes. */
json_t *json_text(const char *text);
/* To standard output, and frees it. `failed` says that memory ran out as it was made. */
int json_print(json_t *value, bool failed, struct error *err);
