/* The policy's `reserve`: shares of the cores, for the readers who satisfy a label. */
#pragma once

#include "base/pool.h"
#include "labels/auths.h"
#include "policy/yaml.h"

struct reservations {
    const char *labels[MOST_RESERVATIONS];
    unsigned parts[MOST_RESERVATIONS]; /* of WHOLE_SHARE */
    unsigned count;
};

yaml_reader reservations_read;
/* A bit for each that is theirs. */
unsigned reservations_held(const struct reservations *reservations, const struct auths *auths);
