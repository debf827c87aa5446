/* Work on masks that several loops do in the same way. */
#pragma once

#include <stdint.h>

#ifdef __x86_64__
#include <immintrin.h>

static inline __attribute__((target("pclmul"))) uint64_t prefix_xor_by_clmul(uint64_t mask)
{
    __m128i bits = _mm_cvtsi64_si128((long long)mask);
    return (uint64_t)_mm_cvtsi128_si64(_mm_clmulepi64_si128(bits, _mm_set1_epi8(-1), 0));
}
#endif

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (uint8_t)(value))

/* 0x80 in each byte that equals `byte`, and 0 in the others, which word_has() does not promise. */
static inline uint64_t word_equal(uint64_t word, char byte)
{
    uint64_t difference = word ^ EACH_BYTE(byte);
    return ~(((difference & EACH_BYTE(0x7f)) + EACH_BYTE(0x7f)) | difference) & EACH_BYTE(0x80);
}

static inline uint64_t prefix_xor_by_shifts(uint64_t mask)
{
#pragma GCC unroll 6
    for (unsigned shift = 1; shift < 64; shift *= 2)
        mask ^= mask << shift;
    return mask;
}

/* Writing a fixed number at a time, needed or not, is cheaper than a mispredicted branch. */
static inline __attribute__((always_inline)) void
put_positions_by_bits(uint32_t *out, uint32_t base, uint64_t mask)
{
    do {
#pragma GCC unroll 10
        for (int i = 0; i < 10; i++) {
            *out++ = base + (uint32_t)__builtin_ctzll(mask | UINT64_C(1) << 63);
            mask &= mask - 1;
            /* Keeps the compiler from gathering the stores into slow vector inserts. */
            __asm__("" : "+r"(out));
        }
    } while (mask);
}
