/* The kernel for NEON, which every 64-bit ARM processor has. */
#include "formats/csv/kernel.h"

#ifdef __AARCH64EL__
#include <arm_neon.h>

#include "formats/csv/kernel_bits.h"

#define TARGET
#define INLINE static inline __attribute__((always_inline))
#define prefix_xor prefix_xor_by_shifts
#define put_positions put_positions_by_bits

/* Byte i is in lane i / 4 of vector i % 4, which makes masks cheap to gather. */
struct lanes {
    uint8x16x4_t bytes;
};

INLINE struct lanes chunk_load(const char *data)
{
    return (struct lanes){vld4q_u8((const uint8_t *)data)};
}

/* The top bit of each byte. Each lane gathers its four bits into both of its halves, and then
 * neighbouring lanes give one half each. */
INLINE uint64_t top_bits(uint8x16_t a, uint8x16_t b, uint8x16_t c, uint8x16_t d)
{
    uint8x16_t four = vsriq_n_u8(vsriq_n_u8(d, c, 1), vsriq_n_u8(b, a, 1), 2);
    uint8x16_t twice = vsriq_n_u8(four, four, 4);
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(twice), 4)), 0);
}

INLINE uint64_t chunk_high(struct lanes chunk)
{
    const uint8x16_t *part = chunk.bytes.val;
    return top_bits(part[0], part[1], part[2], part[3]);
}

INLINE uint64_t chunk_equal(struct lanes chunk, char byte)
{
    const uint8x16_t *part = chunk.bytes.val;
    uint8x16_t wanted = vdupq_n_u8((uint8_t)byte);
    return top_bits(vceqq_u8(part[0], wanted), vceqq_u8(part[1], wanted), vceqq_u8(part[2], wanted),
                    vceqq_u8(part[3], wanted));
}

#include "formats/csv/kernel_loops.h"

const struct kernel KERNEL_NEON = {.name = "neon", KERNEL_LOOPS};
#endif
