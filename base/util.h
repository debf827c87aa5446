/* Small helpers that C lacks. */
#pragma once

#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Every buf and arena allocation may be read this far past its end, so that hot loops can load
 * whole words and vectors. */
enum { PADDING = 64 };
