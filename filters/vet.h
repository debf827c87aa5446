/* Checks a policy's named views when it loads, as far as can be done without any table. */
#pragma once

#include "policy/policy.h"

/* A fault reads `FILE:LINE: cause`. */
int vet_policy(const struct policy *policy, struct error *err);
