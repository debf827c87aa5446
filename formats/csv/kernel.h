/* The loops that touch every byte of a block, once for each instruction set. None of them reads
 * past `len`, and `data` always begins at a row. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is known of a regular block. The index stores it, so a change needs a new INDEX_FORMAT. */
enum shape {
    SHAPE_REGULAR = 1 << 0,
    SHAPE_QUOTES = 1 << 1,
    SHAPE_ALL_QUOTED = 1 << 2,
    SHAPE_DOUBLED = 1 << 3,   /* some cell holds a quote */
    SHAPE_ENCLOSED = 1 << 4,  /* some cell holds the separator or a line end */
    SHAPE_COMMA = 1 << 5,     /* some cell holds a comma */
    SHAPE_CR = 1 << 6,        /* some row ends in CR or CRLF */
    SHAPE_TERSE = 1 << 7,     /* as many cells are quoted as must be when they are written */
    SHAPE_LOOSE = 1 << 8,     /* some cell holds a quote that is not doubled */
    SHAPE_REWRITTEN = 1 << 9, /* the other bits speak of the copy that rewrite_block() makes */
    SHAPE_ROWS_SHIFT = 10,    /* the bits from here up count the rows */
};

/* What a kernel knows of a dialect. It reads simple text: that of RFC 4180, but with quotes allowed
 * within unquoted cells. Text is not simple where it has anything else after a closing quote, only
 * spaces before a cell's first quote, a backslash that may escape, or what may be a comment. */
struct syntax {
    char separator;
    char quote;   /* 0 for none */
    char comment; /* the first byte of the mark; 0 for none */
    bool has_backslashes;
};

/* Where a row ends, and how many fields have ended up to there. */
struct row_end {
    uint32_t at; /* the first byte of its line end */
    uint32_t fields;
};

struct survey {
    bool is_simple; /* and all its quotes are closed; if not, only `lines` means anything */
    uint32_t shape;
    uint32_t fields, rows, lines;
    uint64_t written_size; /* but for the quotes of a row of one empty cell */
};

/* How many entries `mark` and `list_rows` may write past those that they were asked for. */
enum { MARK_SLACK = 80 };

struct kernel {
    const char *name;
    bool (*usable)(void); /* NULL if it always is */
    /* The size, and SHAPE_COMMA, are for writing with `out_separator`. */
    struct survey (*survey)(const char *data, size_t len, struct syntax syntax, char out_separator);
    /* Stores where each field of a simple block ends: at its separator, or at the first byte of
     * its line end. False if there are not exactly `count`. */
    bool (*mark)(const char *data, size_t len, struct syntax syntax, uint32_t shape, uint32_t *ends,
                 size_t count);
    /* The length of the whole rows before the first that is not simple. */
    size_t (*simple_rows)(const char *data, size_t len, struct syntax syntax);
    /* Lists those rows, until it has at least `wanted`. Gives how many. */
    size_t (*list_rows)(const char *data, size_t len, struct syntax syntax, struct row_end *rows,
                        size_t wanted);
    size_t (*ascii_prefix)(const char *data, size_t len);
    bool (*is_utf8)(const char *data, size_t len);
};

extern const struct kernel KERNEL_AVX512, KERNEL_AVX2, KERNEL_NEON, KERNEL_SCALAR;

/* Those that this processor can run, from 0 for the fastest; NULL past the last. */
const struct kernel *kernel_at(unsigned rank);
