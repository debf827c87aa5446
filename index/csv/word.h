/* Eight bytes at a time, in an ordinary register. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (uint8_t)(value))

/* The first byte is the lowest. */
static inline uint64_t word_load(const char *data)
{
    uint64_t word;
    memcpy(&word, data, sizeof word);
    return le64toh(word);
}

/* 0x80 in each byte that equals `byte`, and 0 in the others. */
static inline uint64_t word_equal(uint64_t word, char byte)
{
    uint64_t difference = word ^ EACH_BYTE(byte);
    return ~(((difference & EACH_BYTE(0x7f)) + EACH_BYTE(0x7f)) | difference) & EACH_BYTE(0x80);
}
