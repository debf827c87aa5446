/* What other stages may ask about a computed column. */
#pragma once

#include "filters/pipeline.h"

/* The expression that makes the slot, or NULL if none does. */
const struct expr *let_expression(const struct pipeline *pipeline, uint32_t slot);
