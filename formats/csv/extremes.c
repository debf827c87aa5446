/* Boils a column down to the few cells that its zone and its spelling depend on. This is the loop
 * that a first read runs for every cell, so it makes no cell and converts no number. */
#include "base/cursor.h"
#include "base/word.h"
#include "formats/csv/scanner.h"

#define INLINE static inline __attribute__((always_inline))
#define ZEROS UINT64_C(0x3030303030303030)

typedef unsigned __int128 wide;

/* A column with this many other cells among its first has no usual look. */
enum { TRIAL_ROWS = 32, MOST_MISFITS = 24 };
enum { DATE_LEN = 10, TIME_LEN = 19 };

struct column_scan {
    const struct grid *grid;
    uint32_t field;
    uint32_t trim; /* 1 if every cell is quoted */
    bool has_gaps; /* one of the first cells is empty: that of the row `gap` */
    uint32_t gap;
    uint64_t mark; /* of a number that is read from its end: what stands there in place of a 0 */
    uint64_t mark_mask;
    uint32_t least_len;
    /* Of a time: its length, and what follows its seconds, with a mask of any fraction's digits. */
    uint32_t len;
    uint64_t ending, fraction;
    struct row_sets sets;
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

INLINE bool day_key(struct text cell, wide *key)
{
    uint64_t head = word_at(cell.data);
    uint64_t values =
        ((head & 0xFFFFFFFF) | (head >> 8 & 0xFFFF00000000U) | word_at(cell.data + 8) << 48) ^
        ZEROS;
    uint64_t digits = __builtin_bswap64(values);
    uint32_t month = digits >> 16 & 0xFFFF, day = digits & 0xFFFF;
    *key = digits;
    return ((head & 0xFF0000FF00000000U) == 0x2D00002D00000000U) & are_digits(values) &
           (month - 1 < 0x102) & (day - 1 < 0x208);
}

INLINE bool time_key(const struct column_scan *scan, struct text cell, wide *key)
{
    if (cell.len != scan->len || !day_key(cell, key))
        return false;
    const uint64_t colons = 0xFF0000FF0000U;
    uint64_t clock = word_at(cell.data + DATE_LEN + 1) ^ word_at("00:00:00");
    uint64_t ending = word_prefix(cell.data + TIME_LEN, cell.len - TIME_LEN) ^ scan->ending;
    uint64_t digits = __builtin_bswap64(clock);
    *key = *key << 64 | digits;
    return (cell.data[DATE_LEN] == 'T' || cell.data[DATE_LEN] == ' ') &&
           (unsigned)are_digits(clock) & !(clock & colons) & (digits >> 48 < 0x204) &
               ((uint8_t)(digits >> 32) < 6) & ((uint8_t)(digits >> 8) < 6) & are_digits(ending) &
               !(ending & ~scan->fraction);
}

INLINE bool starts_a_letter(uint8_t byte)
{
    return ((uint8_t)((byte | 0x20) - 'a') < 26) | ((byte > 0x7F) & starts_a_word(byte));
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
    return (unsigned)starts_a_letter((uint8_t)first) &
           !(may_have_quotes && (word_has(first, '"') | word_has(second, '"')));
}

INLINE struct text cell_at(const struct column_scan *scan, const uint32_t *before,
                           bool may_follow_cr)
{
    const char *text = scan->grid->text;
    uint32_t start = may_follow_cr ? past_lf(text, before[0] + 1, before[1]) : before[0] + 1;
    return (struct text){text + start + scan->trim, before[1] - start - 2 * scan->trim};
}

INLINE bool key_of(const struct column_scan *scan, enum look look, struct text cell, wide *key)
{
    return look == LOOK_NUMBER ? number_key(scan, cell, key)
           : look == LOOK_DATE ? day_key(cell, key) & (cell.len == DATE_LEN)
           : look == LOOK_TIME ? time_key(scan, cell, key)
                               : word_key(cell, scan->trim, key);
}

INLINE enum look scan_as(struct column_scan scan, enum look look, bool may_follow_cr, bool has_gaps,
                         uint32_t *rows, uint32_t *count)
{
    const size_t stride = grid_stride(scan.grid);
    const uint32_t *before = scan.grid->ends + scan.field - 1;
    const bool is_wide = look == LOOK_WORD || look == LOOK_TIME;
    wide low = ~(wide)0, high = 0;
    uint32_t misfits = 0, least = 0, greatest = 0;
    for (uint32_t row = 0, all = scan.grid->rows; row < all; row++, before += stride) {
        struct text cell = cell_at(&scan, before, may_follow_cr);
        wide key = 0;
        bool fits = key_of(&scan, look, cell, &key);
        /* Empty cells come at random, so no branch may ask about them alone. */
        const int64_t ignored = has_gaps ? (int64_t)(cell.len - 1) >> 63 : 0;
        if (__builtin_expect(!(fits | ignored), 0)) {
            rows[misfits++] = row;
            if (misfits == MOST_MISFITS && row < TRIAL_ROWS)
                return LOOK_NONE;
            continue;
        }
        const wide for_low = key | (wide)ignored, for_high = key & ~(wide)ignored;
        if (__builtin_expect(is_wide ? for_low < low : (uint64_t)for_low < (uint64_t)low, 0))
            low = key, least = row;
        if (__builtin_expect(is_wide ? for_high > high : (uint64_t)for_high > (uint64_t)high, 0))
            high = key, greatest = row;
    }
    rows[misfits] = least;
    rows[misfits + 1] = greatest;
    rows[misfits + 2] = scan.gap;
    *count = misfits + 3;
    return look;
}

struct set_bounds {
    wide low, high;
    uint32_t rows[3]; /* 1 + that of the least, of the greatest, and of an empty cell */
};

/* As scan_as(), whose loop keeps its two bounds in registers, and so cannot serve for this. */
INLINE enum look scan_sets(struct column_scan scan, enum look look, uint32_t *rows, uint32_t *count)
{
    struct set_bounds sets[UINT8_MAX + 1];
    for (uint32_t i = 0; i < scan.sets.count; i++)
        sets[i] = (struct set_bounds){.low = ~(wide)0};
    const size_t stride = grid_stride(scan.grid);
    const uint32_t *before = scan.grid->ends + scan.field - 1;
    const bool may_follow_cr = scan.field == 0 && (scan.grid->shape & SHAPE_CR);
    uint32_t listed = 0;
    for (uint32_t row = 0, all = scan.grid->rows; row < all; row++, before += stride) {
        struct text cell = cell_at(&scan, before, may_follow_cr);
        struct set_bounds *set = &sets[scan.sets.of_row[row]];
        wide key = 0;
        if (__builtin_expect(!key_of(&scan, look, cell, &key) | !cell.len, 0)) {
            if (cell.len)
                rows[listed++] = row;
            else
                set->rows[2] = row + 1;
            if (listed == MOST_MISFITS && row < TRIAL_ROWS)
                return LOOK_NONE;
            continue;
        }
        if (__builtin_expect(key < set->low, 0))
            set->low = key, set->rows[0] = row + 1;
        if (__builtin_expect(key > set->high, 0))
            set->high = key, set->rows[1] = row + 1;
    }
    for (uint32_t i = 0; i < 3 * scan.sets.count; i++)
        if (sets[i / 3].rows[i % 3])
            rows[listed++] = sets[i / 3].rows[i % 3] - 1;
    *count = listed;
    return look;
}

INLINE enum look scan_look(struct column_scan scan, enum look look, uint32_t *rows, uint32_t *count)
{
    if (scan.sets.count)
        return scan_sets(scan, look, rows, count);
    if (scan.field == 0 && (scan.grid->shape & SHAPE_CR))
        return scan_as(scan, look, true, scan.has_gaps, rows, count);
    return scan.has_gaps ? scan_as(scan, look, false, true, rows, count)
                         : scan_as(scan, look, false, false, rows, count);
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

/* False with AM or PM, where 12 comes before 1, and 0 and 13 are no hours. */
static bool find_ending(struct column_scan *scan, struct text cell)
{
    struct text rest = {cell.data + TIME_LEN, cell.len - TIME_LEN};
    scan->len = (uint32_t)cell.len;
    scan->ending = word_prefix(rest.data, rest.len);
    if (cursor_take(&rest, "."))
        scan->fraction = word_prefix("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF", cursor_digits(&rest).len)
                         << 8;
    scan->ending = (scan->ending & ~scan->fraction) | (ZEROS & scan->fraction);
    const uint64_t lowered = scan->ending | 0x2020202020202020U;
    return !word_has(lowered, 'a') && !word_has(lowered, 'p');
}

/* Gives the first cell that is not empty. */
static struct text try_top(struct column_scan *scan)
{
    const struct grid *grid = scan->grid;
    struct text first = {"", 0};
    for (uint32_t row = 0; row < grid->rows && row < TRIAL_ROWS; row++) {
        struct text cell =
            cell_at(scan, grid->ends + row * grid_stride(grid) + scan->field - 1, scan->field == 0);
        first = first.len ? first : cell;
        scan->gap = cell.len ? scan->gap : row;
        scan->has_gaps |= cell.len == 0;
    }
    return first;
}

enum look grid_extremes(const struct grid *grid, uint32_t field, struct row_sets sets,
                        uint32_t *rows, uint32_t *count)
{
    if (!grid->shape || grid->rows == 0 || grid->dialect.is_spaced)
        return LOOK_NONE;
    /* Where only some cells are quoted, those start with a quote, which is no look. */
    bool strips = (grid->shape & SHAPE_ALL_QUOTED) && !grid->dialect.is_lines;
    struct column_scan scan = {grid, field, .trim = strips, .sets = sets};
    struct text first = try_top(&scan);
    if (first.len == DATE_LEN && first.data[4] == '-')
        return scan_look(scan, LOOK_DATE, rows, count);
    if (first.len >= TIME_LEN && first.len <= TIME_LEN + 8 && first.data[4] == '-' &&
        first.data[13] == ':')
        return find_ending(&scan, first) ? scan_look(scan, LOOK_TIME, rows, count) : LOOK_NONE;
    if (first.len && find_mark(&scan, first))
        return scan_look(scan, LOOK_NUMBER, rows, count);
    return scan_look(scan, LOOK_WORD, rows, count);
}
