#pragma once

#include "filters/stages.h"

int clearance_peek(struct site *site, const struct target *target, struct table_entry *entry,
                   struct error *err);
