/* Checks a policy's named views and uploads when it loads, as far as that needs no table. */
#pragma once

#include "policy/policy.h"

/* A fault reads `FILE:LINE: cause`. */
int vet_policy(const struct policy *policy, struct error *err);
