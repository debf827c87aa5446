/* The most usual probes, four cells at a time: one span of numbers, and one short word. */
#include "base/util.h"
#include "expr/probe.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define HOT static inline AVX2 __attribute__((always_inline))

/* A lane for each cell. A comparison gives all ones where it holds. */
typedef uint64_t lanes __attribute__((vector_size(32)));
typedef int64_t signed_lanes __attribute__((vector_size(32)));
typedef uint8_t bytes __attribute__((vector_size(32)));
typedef int32_t halves __attribute__((vector_size(32)));

struct four {
    lanes words; /* moved up so that each cell's last byte is the highest, with zeros below */
    lanes below; /* how many bits that took */
    lanes lens;
    lanes
        odd; /* not zero for a cell that is empty, long, or whose checked flags are not as wanted */
};

HOT struct four load_four(const struct cell *cells, const uint32_t *rows, uint64_t checked,
                          uint64_t wanted)
{
    const struct cell *a = &cells[rows[0]], *b = &cells[rows[1]];
    const struct cell *c = &cells[rows[2]], *d = &cells[rows[3]];
    lanes words = {word_at(a->text), word_at(b->text), word_at(c->text), word_at(d->text)};
    lanes sizes =
        (lanes)_mm256_unpackhi_epi64(_mm256_loadu2_m128i((const void *)c, (const void *)a),
                                     _mm256_loadu2_m128i((const void *)d, (const void *)b));
    _Static_assert(offsetof(struct cell, len) == 8 && offsetof(struct cell, flags) == 12, "layout");
    lanes lens = sizes & UINT32_MAX;
    lanes below = 64 - (lens << 3);
    return (struct four){(lanes)_mm256_sllv_epi64((__m256i)words, (__m256i)below), below, lens,
                         (lens - 1) >> 3 | ((sizes ^ wanted << 32) & checked << 32)};
}

/* Takes the top bit of each lane of `holds`. Gives a bit for each cell that it left open. */
HOT unsigned store_four(lanes holds, lanes odd, uint8_t *truths)
{
    unsigned open = (unsigned)_mm256_movemask_pd((__m256d)(odd == 0)) ^ 15;
    unsigned yes = (unsigned)_mm256_movemask_pd((__m256d)holds);
    const uint32_t ones = 0x01010101;
    const uint32_t spread = 0x00204081; /* moves four bits into four bytes */
    uint32_t four =
        (ones * MAY_BE_FALSE - (yes * spread & ones)) | (open * spread & ones) * MAY_BE_ANY;
    memcpy(truths, &four, sizeof four);
    return open;
}

/* As number_read_short(), for cells whose decimal mark is `mark`. */
HOT lanes read_four(struct four *four, bytes mark, lanes *scales)
{
    __m256i below = (__m256i)four->below;
    lanes first = (lanes)_mm256_srlv_epi64((__m256i)four->words, below) & 0xFF;
    lanes minus = (lanes)(first == '-');
    lanes zeros = 0x3030303030303030U ^ (minus & ('-' ^ '0'));
    lanes digits = four->words ^ (lanes)_mm256_sllv_epi64((__m256i)zeros, below);
    lanes points = (lanes)((bytes)digits == (mark ^ '0'));
    lanes whole = (lanes)(points == 0);
    lanes before = (points - 1) & ~points & ~whole;
    lanes after = ~(before << 8 | 0xFF) | whole;
    digits = (digits & before) << 8 | (digits & after);
    four->odd |= (lanes)_mm256_subs_epu8((__m256i)digits, _mm256_set1_epi8(9)) |
                 (lanes)(four->lens + minus + ~whole == 0);
    *scales = (lanes)_mm256_sad_epu8((__m256i)(after & 0x0101010101010101U), (__m256i){0});
    __m256i pairs = _mm256_maddubs_epi16((__m256i)digits, _mm256_set1_epi16(0x010A));
    __m256i quads = _mm256_madd_epi16(pairs, _mm256_set1_epi32(0x00010064));
    lanes units = (lanes)_mm256_mul_epu32(quads, _mm256_set1_epi64x(10000)) + ((lanes)quads >> 32);
    return (units ^ minus) - minus;
}

static int32_t clamped(int64_t units)
{
    return (int32_t)MAX(INT32_MIN, MIN(units, INT32_MAX));
}

/* An empty cell may have no flags. */
static uint32_t comma_flag(const struct cell *cells, const uint32_t *rows, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (cells[rows[i]].len)
            return cells[rows[i]].flags & CELL_DECIMAL_COMMA;
    return 0;
}

AVX2 static bool kernel_numbers(const struct probe *probe, const struct cell *cells,
                                const uint32_t *rows, uint32_t count, uint8_t *truths)
{
    halves firsts = {0};
    halves ends = {0};
    for (int scale = 0; scale < 8; scale++) {
        struct unit_range range = probe->ranges[scale];
        firsts[scale] = clamped(range.first);
        ends[scale] = clamped((int64_t)((uint64_t)range.first + range.count));
    }
    /* A cell that is not spelled as the first ones are left open. */
    uint32_t comma = comma_flag(cells, rows, count);
    bytes mark = (bytes)_mm256_set1_epi8(comma ? ',' : '.');
    unsigned open = 0;
    for (uint32_t i = 0; i < count; i += 4) {
        struct four four = load_four(
            cells, rows + i, CELL_NOT_SHORT | CELL_DECIMAL_COMMA | CELL_DECIMAL_DOUBT, comma);
        lanes scales; /* 8 for a whole number, which the shuffle takes as 0 */
        halves units = (halves)read_four(&four, mark, &scales);
        halves first = (halves)_mm256_permutevar8x32_epi32((__m256i)firsts, (__m256i)scales);
        halves end = (halves)_mm256_permutevar8x32_epi32((__m256i)ends, (__m256i)scales);
        open |= store_four((lanes)(~(first > units) & (end > units)) << 32, four.odd, truths + i);
    }
    return open;
}

AVX2 static bool kernel_word(const struct probe *probe, bool for_rule, const struct cell *cells,
                             const uint32_t *rows, uint32_t count, uint8_t *truths)
{
    uint64_t len = probe->spans->low->cell.len;
    uint64_t word = probe->heads[0] << (64 - 8 * len);
    uint64_t counted = ~(probe->case_bits << (64 - 8 * len));
    unsigned open = 0;
    for (uint32_t i = 0; i < count; i += 4) {
        struct four four = load_four(cells, rows + i, CELL_MISSING | CELL_FAULT, 0);
        lanes same = (lanes)(((four.words ^ word) & counted) == 0) & (lanes)(four.lens == len);
        if (for_rule) {
            lanes first = (lanes)_mm256_srlv_epi64((__m256i)four.words, (__m256i)four.below) & 0xFF;
            lanes near = (lanes)(((four.words ^ word) & ~UINT64_C(0x2020202020202020)) == 0);
            lanes inside = (lanes)_mm256_sllv_epi64(_mm256_set1_epi8(-1), (__m256i)four.below);
            lanes unprintable = (lanes)((bytes)four.words - ' ' > '~' - ' ') & inside;
            four.odd |= (near & ~same) | unprintable | (lanes)((signed_lanes)first < '(') |
                        (lanes)(four.words >> 56 == ' ');
        }
        open |= store_four(same, four.odd, truths + i);
    }
    return open;
}

uint32_t probe_run_vectors(const struct probe *probe, const struct probe_kernel *kernel,
                           uint8_t *truths, bool *left_open)
{
    if (probe->count != 1 || !__builtin_cpu_supports("avx2"))
        return 0;
    const struct cell *cells = kernel->columns[probe->slot].cells;
    uint32_t count = kernel->count & ~3U;
    if (probe->kind == PROBE_NUMBERS)
        *left_open = kernel_numbers(probe, cells, kernel->rows, count, truths);
    else if (probe->kind == PROBE_WORDS && probe->all_plain && probe->spans->low->cell.len <= 8)
        *left_open = kernel_word(probe, kernel->for_rule, cells, kernel->rows, count, truths);
    else
        return 0;
    return count;
}

#else

uint32_t probe_run_vectors(const struct probe *probe, const struct probe_kernel *kernel,
                           uint8_t *truths, bool *left_open)
{
    (void)probe, (void)kernel, (void)truths, (void)left_open;
    return 0;
}

#endif
