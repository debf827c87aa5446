/* What other stages may ask about a computed column. */
#pragma once

#include "filters/flow.h"

/* The expression that makes the slot, or NULL if none does. */
const struct expr *let_expression(const struct flow *flow, uint32_t slot);
