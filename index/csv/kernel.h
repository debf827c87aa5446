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
    SHAPE_DOUBLED = 1 << 3,  /* some cell holds a quote */
    SHAPE_ENCLOSED = 1 << 4, /* some cell holds the separator or a line end */
    SHAPE_COMMA = 1 << 5,    /* some cell holds a comma */
    SHAPE_CR = 1 << 6,       /* some row ends in CR or CRLF */
    SHAPE_TERSE = 1 << 7,    /* as many cells are quoted as must be when they are written */
    SHAPE_ROWS_SHIFT = 8,    /* the bits from here up count the rows */
};

struct survey {
    bool strict; /* quotes are as in RFC 4180, and all closed; if not, the rest means nothing */
    uint32_t shape;
    uint32_t fields, rows, lines;
    uint64_t written_size; /* but for the quotes of a row of one empty cell */
};

/* How many entries `mark` may write past those that it was asked for. */
enum { MARK_SLACK = 80 };

struct kernel {
    const char *name;
    bool (*usable)(void); /* NULL if it always is */
    /* The size, and SHAPE_COMMA, are for writing with `out_separator`. */
    struct survey (*survey)(const char *data, size_t len, char separator, char out_separator);
    /* Stores where each field of a strict block ends: at its separator, or at the first byte of
     * its line end. False if there are not exactly `count`. */
    bool (*mark)(const char *data, size_t len, char separator, uint32_t shape, uint32_t *ends,
                 size_t count);
    /* The length of the whole rows before the first quote that is not strict. */
    size_t (*strict_rows)(const char *data, size_t len, char separator);
    size_t (*ascii_prefix)(const char *data, size_t len);
    bool (*is_utf8)(const char *data, size_t len);
};

extern const struct kernel KERNEL_AVX512, KERNEL_AVX2, KERNEL_NEON, KERNEL_SCALAR;

/* Those that this processor can run, from 0 for the fastest; NULL past the last. */
const struct kernel *kernel_at(unsigned rank);
