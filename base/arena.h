/* Memory that is freed all at once. All zeros is an empty arena. Not for use by two threads.
 *
 * Allocations are aligned to 16, may be read PADDING bytes past their end, and are NULL when
 * memory is out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct arena {
    struct arena_chunk *chunks;
    struct arena_cleanup *cleanups;
    char *next;
    size_t left;
    size_t size; /* of all chunks */
    size_t hint; /* size for the next chunk, after a reset */
    /* For job_scratch(). It hears of each size past ARENA_LARGE before that is allocated, and then
     * of 0 when all is freed. It may wait. */
    void (*admit)(struct arena *arena, size_t size);
    struct job *job;
    size_t admitted;
};

enum { ARENA_LARGE = 4 << 20 };

/* Tells the arena that its user is about to need this much more, in it or beside it. */
void arena_expect(struct arena *arena, size_t more);

void *arena_alloc(struct arena *arena, size_t size);
void *arena_zeroed(struct arena *arena, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_zeroed(arena, sizeof(type) * (count)))

/* A copy with a NUL after it. */
char *arena_copy(struct arena *arena, const void *bytes, size_t len);
char *arena_string(struct arena *arena, const char *string);
/* Of a list that ends with NULL. */
const char **arena_strings(struct arena *arena, const char *const *strings);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

/* An array of `count` items with room for one more, which is zeroed. `items` is NULL or what an
 * earlier call returned. */
void *arena_extend(struct arena *arena, void *items, size_t count, size_t item_size);

/* Has `release(object)` called when the arena is reset or freed, last first. If that cannot be
 * arranged, it is called at once. */
int arena_defer(struct arena *arena, void (*release)(void *), void *object, struct error *err);

/* Moves the memory to an arena that belongs to no job, and leaves this one empty. */
struct arena arena_detach(struct arena *arena);

/* Frees everything, but keeps the memory for the next round. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
