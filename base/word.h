/* Eight bytes at a time. The memory must have PADDING. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The first byte is the lowest. */
static inline uint64_t word_at(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

/* As word_at(), with zeros after the first `len` bytes. */
static inline uint64_t word_prefix(const char *bytes, size_t len)
{
    return word_at(bytes) & (len >= 8 ? UINT64_MAX : (UINT64_C(1) << 8 * len) - 1);
}

/* Nonzero if any of its bytes is `byte`. */
static inline uint64_t word_has(uint64_t word, char byte)
{
    const uint64_t ones = UINT64_MAX / 255;
    word ^= ones * (uint8_t)byte;
    return (word - ones) & ~word & ones << 7;
}

/* Whether text with this first byte can be no number, unless `inf` or one whose unit comes first.
 * The signs and spaces beyond ASCII start with 0xC2, 0xE1 to 0xE3 or 0xEF. */
static inline bool starts_a_word(uint8_t byte)
{
    return (byte > '9') & (byte != 0xC2) & ((uint8_t)(byte - 0xE1) > 2) & (byte != 0xEF);
}
