/* Standard output, for one view. A pipe or a file gets its bytes. A terminal gets a table or lines
 * of text, in which nothing can act on it. */
#pragma once

#include "cli/query/table.h"

struct output {
    bool is_terminal;
    bool has_begun;
    struct shown_table table; /* its separator is 0 for text */
    struct buf held;          /* bytes that are not yet shown */
    struct buf shown;
};

/* `name` is the view's, without its folders. */
void output_open(struct output *output, const char *name);
int output_write(struct output *output, const char *bytes, size_t len, struct error *err);
/* Waits until `fd` is readable, or for `patience_ms` unless that is -1. EPIPE if standard output's
 * reader goes away first. */
int output_await(struct output *output, int fd, int patience_ms, struct error *err);
/* Shows what is left. `rc` is the outcome so far, and a failure in it is passed on. */
int output_close(struct output *output, int rc, struct error *err);
