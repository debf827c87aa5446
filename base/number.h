/* Exact decimal numbers: read from cells, compared at any length, computed to MAX_DIGITS. */
#pragma once

#include "base/batch.h"
#include "base/number_unit.h"
#include "base/readout.h"
#include "base/word.h"

/* units / 10^scale. One with more than MAX_DIGITS digits points into the cell it was read from. */
struct number {
    __int128 units;
    const char *tail; /* the digits that follow those of `units`, with any marks among them */
    uint32_t tail_len : 24;
    uint32_t unit : 8; /* a unit_id; the arithmetic here gives results with none */
    int32_t scale;
};

enum {
    NUMBER_MAX_PLACES = 100,
    NUMBER_TEXT_SIZE = NUMBER_MAX_PLACES + 4,
    SHORT_DIGITS = 18,
    INFINITE_SCALE = -2000000000, /* beyond any exponent, so that `inf` compares as it should */
};

/* A number of at most SHORT_DIGITS digits. */
struct short_number {
    int64_t units;
    uint32_t scale;
};

static inline struct number number_of(int64_t integer)
{
    return (struct number){.units = integer};
}

static inline struct number number_infinite(bool minus)
{
    return (struct number){.units = minus ? -1 : 1, .scale = INFINITE_SCALE};
}

static inline bool number_is_infinite(const struct number *number)
{
    return number->scale == INFINITE_SCALE;
}

/* A cell with any of these flags is no short number. */
#define CELL_NOT_SHORT (CELL_MISSING | CELL_FAULT | CELL_UNIT)

/* Every spelling that the cell's flags allow. A CELL_FAULT is unreadable. */
enum readout number_read_any(struct cell cell, struct number *number);
/* As number_read_short(), a byte at a time. */
bool number_read_plain(struct cell cell, struct short_number *number);

/* Reads only digits, with perhaps a minus and a decimal mark. False says nothing of the cell. */
static inline __attribute__((always_inline)) bool number_read_short(struct cell cell,
                                                                    struct short_number *number)
{
    if (__builtin_expect(cell.len - 1 >= 8 || (cell.flags & CELL_NOT_SHORT), 0))
        return number_read_plain(cell, number);
    uint64_t word = word_at(cell.text) ^ 0x3030303030303030U;
    uint64_t minus = (uint8_t)word == ('-' ^ '0');
    word = (word ^ (-minus & ('-' ^ '0'))) << (64 - 8 * cell.len);
    uint64_t others = ((word + 0x7676767676767676U) | word) & 0x8080808080808080U;
    number->scale = 0;
    if (others) {
        unsigned at = (unsigned)__builtin_ctzll(others) - 7;
        unsigned mark = cell.flags & CELL_DECIMAL_COMMA ? ',' ^ '0' : '.' ^ '0';
        if ((others & (others - 1)) || (uint8_t)(word >> at) != mark ||
            (cell.flags & CELL_DECIMAL_DOUBT))
            return false;
        uint64_t before = (UINT64_C(1) << at) - 1;
        word = (word & before) << 8 | (word & ~before << 8);
        number->scale = 7 - at / 8;
    }
    word = (word * 2561 >> 8) & 0x00FF00FF00FF00FFU;
    word = (word * 6553601 >> 16) & 0x0000FFFF0000FFFFU;
    word = word * 42949672960001U >> 32;
    number->units = (int64_t)((word ^ -minus) + minus);
    return cell.len > minus + (others != 0);
}

/* Takes the unit off a cell like `$5` or `5%`, so that the rest can be tried as a short number. */
static inline unit_id number_take_usual_unit(struct cell *cell)
{
    static const struct {
        uint32_t bytes, len;
        unit_id unit;
    } signs[] = {{'$', 1, UNIT_DOLLAR}, {0xA3C2, 2, UNIT_POUND}, {0xAC82E2, 3, UNIT_EURO}};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++) {
        if (cell->len > signs[i].len && (uint8_t)cell->text[0] == (uint8_t)signs[i].bytes &&
            word_prefix(cell->text, signs[i].len) == signs[i].bytes) {
            cell->text += signs[i].len;
            cell->len -= signs[i].len;
            return signs[i].unit;
        }
    }
    if (cell->len < 2 || cell->text[cell->len - 1] != '%')
        return 0;
    cell->len--;
    return UNIT_PERCENT;
}

static inline enum readout number_read(struct cell cell, struct number *number)
{
    struct short_number plain;
    if (!number_read_short(cell, &plain))
        return number_read_any(cell, number);
    *number = (struct number){.units = plain.units, .scale = (int32_t)plain.scale};
    return READOUT_OK;
}

/* Negative, zero or positive, whatever their units. */
int number_compare(const struct number *a, const struct number *b);
/* Within a few units in the last place, and clamped to ±1e300. */
double number_estimate(const struct number *number);
/* The floor of number * 10^scale, clamped just beyond the units of any short number. */
int64_t number_units_at(const struct number *number, uint32_t scale, bool *exact);

/* Each is false if it would take more than MAX_DIGITS digits, though a sum or a product is first
 * rounded in its fraction. `result` may be an operand. None is infinite, and no divisor zero. */
bool number_add(const struct number *a, const struct number *b, struct number *result);
bool number_multiply(const struct number *a, const struct number *b, struct number *result);
/* To 15 significant digits, without trailing zeros. */
bool number_divide(const struct number *a, const struct number *b, struct number *result);
/* With the sign of `a`. */
bool number_remainder(const struct number *a, const struct number *b, struct number *result);
/* Halves go away from zero. It never adds places. */
bool number_round(const struct number *number, int32_t places, struct number *result);
bool number_floor(const struct number *number, struct number *result);

/* number_power.c: what is not exact has 15 significant digits and no trailing zeros. Each is false
 * as above. No operand is infinite, and the result must be a real number. */
bool number_root(const struct number *number, struct number *result);
bool number_logarithm(const struct number *number, struct number *result);
bool number_power(const struct number *base, const struct number *exponent, struct number *result);

/* Writes the plain form and a NUL. Gives its length, or 0 if there are too many digits. */
size_t number_format(const struct number *number, char out[NUMBER_TEXT_SIZE]);
/* The same as a cell, which keeps the unit in its flags. */
struct cell number_cell(const struct number *number, char room[NUMBER_TEXT_SIZE]);
