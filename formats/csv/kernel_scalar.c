/* The kernel for any processor. */
#include "formats/csv/kernel.h"

#include "base/word.h"
#include "formats/csv/kernel_bits.h"

#define TARGET
#define INLINE static inline __attribute__((always_inline))
#define prefix_xor prefix_xor_by_shifts
#define put_positions put_positions_by_bits

struct lanes {
    uint64_t words[8];
};

INLINE struct lanes chunk_load(const char *data)
{
    struct lanes chunk;
    for (size_t i = 0; i < 8; i++)
        chunk.words[i] = word_at(data + 8 * i);
    return chunk;
}

/* The multiplication brings the top bits of a word's bytes together in its top byte. */
INLINE uint64_t chunk_high(struct lanes chunk)
{
    uint64_t mask = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        mask |= ((chunk.words[i] & EACH_BYTE(0x80)) * UINT64_C(0x0002040810204081)) >> 56 << 8 * i;
    return mask;
}

INLINE uint64_t chunk_equal(struct lanes chunk, char byte)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        chunk.words[i] = word_equal(chunk.words[i], byte);
    return chunk_high(chunk);
}

#include "formats/csv/kernel_loops.h"

const struct kernel KERNEL_SCALAR = {.name = "scalar", KERNEL_LOOPS};
