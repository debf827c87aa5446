/* Warm filters: sandboxes that are started ahead, and wait for their input. One has had no byte of
 * any view when a read takes it, and it ends with that read. Any thread may use the warmer. */
#pragma once

#include "programs/launch.h"

/* It starts no sandbox before warmer_start(), and is closed before the engine's keeper. */
int warmer_open(struct engine *engine, struct warmer **warmer, struct error *err);
int warmer_start(struct warmer *warmer, struct error *err);
void warmer_close(struct warmer *warmer);
/* After a reload. */
void warmer_wake(struct warmer *warmer);

/* Hands over one that is just as launch_start() would make it, if there is one. Either way, the
 * next are started with this setup. Never waits. */
bool warmer_take(struct warmer *warmer, const struct sandbox_setup *setup, struct launch *launch);
