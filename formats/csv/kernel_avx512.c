/* The kernel for AVX-512 with VBMI2: Ice Lake, Zen 4 and later. */
#include "formats/csv/kernel.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "formats/csv/kernel_bits.h"

#define TARGET __attribute__((target("avx512f,avx512bw,avx512vbmi2,pclmul,bmi,bmi2,popcnt,lzcnt")))
#define INLINE static inline __attribute__((always_inline)) TARGET
#define prefix_xor prefix_xor_by_clmul

struct lanes {
    __m512i bytes;
};

INLINE struct lanes chunk_load(const char *data)
{
    return (struct lanes){_mm512_loadu_si512(data)};
}

INLINE uint64_t chunk_equal(struct lanes chunk, char byte)
{
    return _mm512_cmpeq_epi8_mask(chunk.bytes, _mm512_set1_epi8(byte));
}

INLINE uint64_t chunk_high(struct lanes chunk)
{
    return _mm512_movepi8_mask(chunk.bytes);
}

INLINE void put_positions(uint32_t *out, uint32_t base, uint64_t mask)
{
    const __m512i zero_to_63 = _mm512_set_epi64(
        0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
        0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    /* Merging into the source, where zeroing would do, avoids a false dependency on Zen. */
    __m512i offsets = _mm512_mask_compress_epi8(zero_to_63, mask, zero_to_63);
    for (int left = __builtin_popcountll(mask);; left -= 16, out += 16) {
        __m512i wide = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(offsets));
        _mm512_storeu_si512(out, _mm512_add_epi32(wide, _mm512_set1_epi32((int)base)));
        if (left <= 16)
            return;
        offsets = _mm512_alignr_epi32(offsets, offsets, 4);
    }
}

#include "formats/csv/kernel_loops.h"

static bool usable(void)
{
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2") &&
           KERNEL_AVX2.usable();
}

const struct kernel KERNEL_AVX512 = {.name = "avx512", .usable = usable, KERNEL_LOOPS};
#endif
