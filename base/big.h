/* Decimals with room for any sum or product of numbers, on the way to a result. */
#pragma once

#include "base/number.h"

/* Room for 2^48 squares of numbers that have a plain form, times their count. */
enum { BIG_LIMBS = 17 };

/* limbs / 10^scale, in two's complement, lowest first. */
struct big {
    uint64_t limbs[BIG_LIMBS];
    uint64_t scale;
};

extern const int64_t SHORT_POWERS[SHORT_DIGITS + 1];

struct big big_of(__int128 units, uint64_t scale);
void big_add(struct big *big, struct big other);
void big_times(struct big *big, uint64_t factor);
struct big big_product(struct big a, struct big b);
void big_negate(struct big *big);
/* Says whether there was a minus. */
bool big_drop_sign(struct big *big);

/* These two are for one with no sign. The first gives the remainder, and the second is false if
 * there are more than MAX_DIGITS digits. */
uint64_t big_divide(struct big *big, uint64_t divisor);
bool big_narrow(const struct big *big, __int128 *units);

/* Rounds the fraction until the number has a plain form. False if the whole part is too long. */
bool big_round(struct big big, struct number *number);
