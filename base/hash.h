/* For hash tables whose keys come from cells, and so have PADDING. */
#pragma once

#include <sys/random.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/word.h"

/* A seed is secret, so nobody can choose keys that collide. */
static inline uint64_t key_seed(void)
{
    uint64_t seed;
    return getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed ? seed
                                                                       : (uint64_t)clock_now();
}

static inline uint64_t key_mix(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint32_t key_hash(struct text key, uint64_t seed)
{
    if (key.len > 32)
        return (uint32_t)XXH3_64bits_withSeed(key.data, key.len, seed);
    uint64_t hash = seed;
    size_t at = 0;
    for (; at + 8 < key.len; at += 8)
        hash = key_mix(hash ^ word_at(key.data + at), 0x9E3779B97F4A7C15U);
    hash = key_mix(hash ^ word_prefix(key.data + at, key.len - at), 0x9E3779B97F4A7C15U);
    return (uint32_t)((hash + key.len) * 0xD6E8FEB86659FD93U >> 32);
}

static inline bool key_matches(struct text stored, struct text key)
{
    if (stored.len != key.len)
        return false;
    size_t at = 0;
    for (; at + 8 < key.len; at += 8)
        if (word_at(stored.data + at) != word_at(key.data + at))
            return false;
    return word_prefix(stored.data + at, key.len - at) == word_prefix(key.data + at, key.len - at);
}
