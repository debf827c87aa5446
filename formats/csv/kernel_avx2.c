/* The kernel for AVX2: Haswell, Zen and later. */
#include "formats/csv/kernel.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "formats/csv/kernel_bits.h"

#define TARGET __attribute__((target("avx2,pclmul,bmi,bmi2,popcnt,lzcnt")))
#define INLINE static inline __attribute__((always_inline)) TARGET
#define prefix_xor prefix_xor_by_clmul
#define put_positions put_positions_by_bits

struct lanes {
    __m256i low, high;
};

INLINE struct lanes chunk_load(const char *data)
{
    return (struct lanes){_mm256_loadu_si256((const void *)data),
                          _mm256_loadu_si256((const void *)(data + 32))};
}

INLINE uint64_t chunk_high(struct lanes chunk)
{
    return (uint32_t)_mm256_movemask_epi8(chunk.low) |
           (uint64_t)(uint32_t)_mm256_movemask_epi8(chunk.high) << 32;
}

INLINE uint64_t chunk_equal(struct lanes chunk, char byte)
{
    __m256i wanted = _mm256_set1_epi8(byte);
    return chunk_high((struct lanes){_mm256_cmpeq_epi8(chunk.low, wanted),
                                     _mm256_cmpeq_epi8(chunk.high, wanted)});
}

#include "formats/csv/kernel_loops.h"

/* Every processor with BMI2 has LZCNT too, which not every compiler can ask about. */
static bool usable(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("pclmul") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
           __builtin_cpu_supports("popcnt");
}

const struct kernel KERNEL_AVX2 = {.name = "avx2", .usable = usable, KERNEL_LOOPS};
#endif
