/* Has a mount's index forget deleted and rewritten sources: at once, and then twice a minute. */
#pragma once

#include "fs/cache.h"

struct janitor;

int janitor_open(struct engine *engine, struct cache *cache, struct janitor **janitor,
                 struct error *err);
void janitor_close(struct janitor *janitor);
