/* Boils a column down to the few cells that its zone and its spelling depend on. This is the loop
 * that a first read runs for every cell, so it makes no cell and converts no number. */
#include "base/cursor.h"
#include "base/word.h"
#include "index/csv/scanner.h"

#define INLINE static inline __attribute__((always_inline))
#define ZEROS UINT64_C(0x3030303030303030)

typedef unsigned __int128 wide;

/* A column with this many other cells among its first has no usual look. */
enum { TRIAL_ROWS = 32, MOST_MISFITS = 24 };

struct column_scan {
    const struct grid *grid;
    uint32_t field;
    uint32_t trim; /* 1 if every cell is quoted */
    uint64_t mark; /* of a number that is read from its end: what stands there in place of a 0 */
    uint64_t mark_mask;
    uint32_t least_len;
};

INLINE bool are_digits(uint64_t values)
{
    return !(((values + 0x7676767676767676U) | values) & 0x8080808080808080U);
}

/* Each gives a key that sorts as the cell does, and false if it has another look. */
INLINE bool number_key(const struct column_scan *scan, struct text cell, wide *key)
{
    uint64_t values = ((word_at(cell.data) ^ ZEROS) << ((64 - 8 * cell.len) & 63)) ^ scan->mark;
    *key = __builtin_bswap64(values);
    return (cell.len >= scan->least_len) & (cell.len <= 8) & are_digits(values) &
           !(values & scan->mark_mask);
}

INLINE bool date_key(struct text cell, wide *key)
{
    uint64_t head = word_at(cell.data);
    uint64_t values =
        ((head & 0xFFFFFFFF) | (head >> 8 & 0xFFFF00000000U) | word_at(cell.data + 8) << 48) ^
        ZEROS;
    uint64_t digits = __builtin_bswap64(values);
    uint32_t month = digits >> 16 & 0xFFFF, day = digits & 0xFFFF;
    *key = digits;
    return (cell.len == 10) & ((head & 0xFF0000FF00000000U) == 0x2D00002D00000000U) &
           are_digits(values) & (month - 1 < 0x102) & (day - 1 < 0x208);
}

/* A doubled quote would take two places in the key. */
INLINE bool word_key(struct text cell, bool may_have_quotes, wide *key)
{
    static const uint8_t ONES_THEN_ZEROS[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                                255, 255, 255, 255, 255, 255, 255, 255};
    const char *mask = (const char *)ONES_THEN_ZEROS + 16 - (cell.len < 16 ? cell.len : 16);
    uint64_t first = word_at(cell.data) & word_at(mask),
             second = word_at(cell.data + 8) & word_at(mask + 8);
    *key = (wide)__builtin_bswap64(first) << 64 | __builtin_bswap64(second);
    return (uint8_t)((first | 0x20) - 'a') < 26 &&
           !(may_have_quotes && (word_has(first, '"') | word_has(second, '"')));
}

INLINE struct text cell_at(const struct column_scan *scan, const uint32_t *before,
                           bool may_follow_cr)
{
    const char *text = scan->grid->text;
    uint32_t start = may_follow_cr ? past_lf(text, before[0] + 1, before[1]) : before[0] + 1;
    return (struct text){text + start + scan->trim, before[1] - start - 2 * scan->trim};
}

INLINE enum look scan_as(struct column_scan scan, enum look look, bool may_follow_cr,
                         uint32_t *rows, uint32_t *count)
{
    const size_t stride = grid_stride(scan.grid);
    const uint32_t *before = scan.grid->ends + scan.field - 1;
    wide low = ~(wide)0, high = 0;
    uint32_t misfits = 0, least = 0, greatest = 0;
    for (uint32_t row = 0, all = scan.grid->rows; row < all; row++, before += stride) {
        struct text cell = cell_at(&scan, before, may_follow_cr);
        wide key;
        bool fits = look == LOOK_NUMBER ? number_key(&scan, cell, &key)
                    : look == LOOK_DATE ? date_key(cell, &key)
                                        : word_key(cell, scan.trim, &key);
        if (__builtin_expect(!fits, 0)) {
            rows[misfits++] = row;
            if (misfits == MOST_MISFITS && row < TRIAL_ROWS)
                return LOOK_NONE;
            continue;
        }
        if (look == LOOK_WORD ? __builtin_expect(key < low, 0)
                              : __builtin_expect((uint64_t)key < (uint64_t)low, 0))
            low = key, least = row;
        if (__builtin_expect(key > high, 0))
            high = key, greatest = row;
    }
    rows[misfits] = least;
    rows[misfits + 1] = greatest;
    *count = misfits + 2;
    return look;
}

INLINE enum look scan_look(struct column_scan scan, enum look look, uint32_t *rows, uint32_t *count)
{
    if (scan.field == 0 && (scan.grid->shape & SHAPE_CR))
        return scan_as(scan, look, true, rows, count);
    return scan_as(scan, look, false, rows, count);
}

/* With three places, what a number says of the decimal mark depends on its length. */
static bool find_mark(struct column_scan *scan, struct text cell)
{
    struct text rest = cell;
    cursor_take(&rest, "-");
    cursor_digits(&rest);
    scan->least_len = 1;
    if (rest.len == 0)
        return true;
    if ((*rest.data != '.' && *rest.data != ',') || rest.len < 2 || rest.len > 7 || rest.len == 4)
        return false;
    scan->mark = (uint64_t)(*rest.data ^ '0') << (64 - 8 * rest.len);
    scan->mark_mask = UINT64_C(0xFF) << (64 - 8 * rest.len);
    scan->least_len = (uint32_t)rest.len + 1;
    return true;
}

enum look grid_extremes(const struct grid *grid, uint32_t field, uint32_t *rows, uint32_t *count)
{
    if (!grid->shape || grid->rows == 0 || grid->dialect.is_spaced)
        return LOOK_NONE;
    /* Where only some cells are quoted, those start with a quote, which is no look. */
    bool strips = (grid->shape & SHAPE_ALL_QUOTED) && !grid->dialect.is_lines;
    struct column_scan scan = {grid, field, .trim = strips};
    struct text first = {"", 0};
    for (uint32_t row = 0; first.len == 0 && row < grid->rows && row < TRIAL_ROWS; row++)
        first = cell_at(&scan, grid->ends + row * grid_stride(grid) + field - 1, field == 0);
    if (first.len == 10 && first.data[4] == '-')
        return scan_look(scan, LOOK_DATE, rows, count);
    if (first.len && find_mark(&scan, first))
        return scan_look(scan, LOOK_NUMBER, rows, count);
    return scan_look(scan, LOOK_WORD, rows, count);
}
