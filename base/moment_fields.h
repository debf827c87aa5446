/* The parts of a time that are read alike with a format and without. */
#pragma once

#include "base/moment.h"

bool moment_take_month_name(struct text *rest, int *month);
/* Moves the moment to UTC. A zone that is absent is UTC. */
bool moment_take_zone(struct text *rest, struct moment *moment);
/* For a year of two digits, in a cell with these flags. */
int moment_full_year(int digits, uint32_t flags);
