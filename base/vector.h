/* A column in a form that loops take faster than cells: as numbers, or as a dictionary.
 *
 * A vector says nothing that the cells do not, and a column need not have one. So a caller always
 * has a way through the cells, which gives the same answer. Like cells, a vector is made for the
 * rows that are selected when it is first asked for, and its arrays go by row number. There are
 * none where labels are tracked. */
#pragma once

#include "base/interner.h"
#include "base/number.h"

/* For a scale: the cell is null, or a word such as NA. */
enum { NO_NUMBER = UINT8_MAX };

/* Each is units / 10^scale, with a scale of at most SHORT_DIGITS, and has no unit. */
struct numbers {
    int64_t *units;
    uint8_t *scales;
    uint8_t scale; /* that of every row, if it is known to be one; else NO_NUMBER */
};

/* Each row's cell is one of the entries. None is a fault, and two may be alike. */
struct dictionary {
    uint16_t *codes;
    struct interner *interner;
    struct cell *entries; /* the interner's */
    uint32_t count;       /* all the codes are below it */
};

/* These give NULL unless the column's producer has such a vector. */
int batch_numbers(struct batch *batch, uint32_t slot, const struct numbers **numbers,
                  struct error *err);
int batch_dictionary(struct batch *batch, uint32_t slot, const struct dictionary **dictionary,
                     struct error *err);
/* As batch_numbers(), but reads the cells if need be. NULL if one of them is anything else. */
int batch_read_numbers(struct batch *batch, uint32_t slot, const struct numbers **numbers,
                       struct error *err);

/* With arrays that are not filled. It may find the batch too large; see batch_grow(). */
int numbers_new(struct batch *batch, struct numbers **numbers, struct error *err);
/* With codes that are not filled; NULL if memory is out. Set its count once they are. */
struct dictionary *dictionary_new(struct batch *batch, struct interner *interner);
/* What a vector has for the cell. False if it can have nothing. */
static inline bool numbers_take(struct cell cell, int64_t *units, uint8_t *scale)
{
    struct short_number plain;
    if (__builtin_expect(number_read_short(cell, &plain), 1)) {
        *units = plain.units;
        *scale = (uint8_t)plain.scale;
        return !(cell.flags & CELL_TEXT);
    }
    *units = 0;
    *scale = NO_NUMBER;
    return !(cell.flags & CELL_TEXT) &&
           number_read_any(cell, &(struct number){0}) == READOUT_MISSING;
}

/* A byte for each digit of a number below 10^8, the first digit lowest. Each step halves them all.
 */
static inline uint64_t eight_digits(uint32_t number)
{
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7F0000007FU;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000F000F000F000FU;
    return tens | (twos - 10 * tens) << 8;
}

static inline void put_digits(uint64_t digits, char *end)
{
    memcpy(end - 8, &(uint64_t){htole64(digits | 0x3030303030303030U)}, 8);
}

enum { SHORT_TEXT_SIZE = 32 };
/* Writes what number_format() would, with that decimal mark, so that it ends at `end`. Gives its
 * start. */
static inline char *numbers_write(int64_t units, uint32_t scale, char mark, char *end)
{
    uint64_t size = units < 0 ? -(uint64_t)units : (uint64_t)units;
    for (uint32_t place = 0; place < scale; place++, size /= 10)
        *--end = (char)('0' + size % 10);
    if (scale)
        *--end = mark;
    for (; size >= 100000000; size /= 100000000, end -= 8)
        put_digits(eight_digits((uint32_t)(size % 100000000)), end);
    uint64_t digits = eight_digits((uint32_t)size);
    put_digits(digits, end);
    end -= 8 - __builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    end[-1] = '-';
    return end - (units < 0);
}
