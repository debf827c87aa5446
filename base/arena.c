#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

enum { SMALLEST_CHUNK = 2 << 10, LARGEST_STEP = 1 << 20 };

struct arena_chunk {
    struct arena_chunk *next;
    size_t size;
    char bytes[];
};

struct arena_cleanup {
    struct arena_cleanup *next;
    void (*release)(void *);
    void *object;
};

void arena_expect(struct arena *arena, size_t more)
{
    if (arena->admit && arena->size + more > ARENA_LARGE)
        arena->admit(arena, arena->size + more);
}

static bool add_chunk(struct arena *arena, size_t least)
{
    size_t step = MAX(SMALLEST_CHUNK, MIN(arena->size, LARGEST_STEP));
    size_t size = MAX(least, MAX(step, arena->hint));
    arena_expect(arena, size);
    struct arena_chunk *chunk = malloc(sizeof *chunk + size + PADDING);
    if (!chunk)
        return false;
    chunk->next = arena->chunks;
    chunk->size = size;
    arena->chunks = chunk;
    arena->next = chunk->bytes;
    arena->left = size;
    arena->size += size;
    arena->hint = 0;
    return true;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 15) & ~(size_t)15;
    if ((size > arena->left || !arena->chunks) && !add_chunk(arena, size))
        return NULL;
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_zeroed(struct arena *arena, size_t size)
{
    void *memory = arena_alloc(arena, size);
    return memory ? memset(memory, 0, size) : NULL;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t len)
{
    char *copy = arena_alloc(arena, len + 1);
    if (!copy)
        return NULL;
    if (len)
        memcpy(copy, bytes, len);
    copy[len] = '\0';
    return copy;
}

char *arena_string(struct arena *arena, const char *string)
{
    return arena_copy(arena, string, strlen(string));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *string = arena_alloc(arena, size);
    if (!string)
        return NULL;
    va_start(args, format);
    vsnprintf(string, size, format, args);
    va_end(args);
    return string;
}

void *arena_extend(struct arena *arena, void *items, size_t count, size_t item_size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if ((count & (count - 1)) == 0) {
        void *larger = arena_alloc(arena, MAX(2 * count, 1) * item_size);
        if (!larger)
            return NULL;
        items = count ? memcpy(larger, items, count * item_size) : larger;
    }
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

int arena_defer(struct arena *arena, void (*release)(void *), void *object, struct error *err)
{
    struct arena_cleanup *cleanup = arena_alloc(arena, sizeof *cleanup);
    if (!cleanup) {
        release(object);
        return fail_memory(err);
    }
    *cleanup = (struct arena_cleanup){arena->cleanups, release, object};
    arena->cleanups = cleanup;
    return 0;
}

static void run_cleanups(struct arena *arena)
{
    for (; arena->cleanups; arena->cleanups = arena->cleanups->next)
        arena->cleanups->release(arena->cleanups->object);
}

void arena_reset(struct arena *arena)
{
    run_cleanups(arena);
    if (arena->chunks && !arena->chunks->next && arena->size <= ARENA_LARGE && !arena->admitted) {
        arena->next = arena->chunks->bytes;
        arena->left = arena->chunks->size;
        return;
    }
    /* One chunk of the whole size makes the next round free of allocations. */
    size_t size = arena->size;
    arena_free(arena);
    arena->hint = size <= ARENA_LARGE ? size : 0;
}

struct arena arena_detach(struct arena *arena)
{
    struct arena moved = *arena;
    *arena = (struct arena){.admit = moved.admit, .job = moved.job};
    if (moved.admitted)
        moved.admit(&moved, 0);
    moved.admit = NULL;
    moved.admitted = 0;
    return moved;
}

void arena_free(struct arena *arena)
{
    run_cleanups(arena);
    struct arena_chunk *chunk = arena->chunks;
    /* Cleared first, since it may lie in one of its own chunks. */
    struct arena was = *arena;
    *arena = (struct arena){.admit = was.admit, .job = was.job};
    while (chunk) {
        struct arena_chunk *next = chunk->next;
        free(chunk);
        chunk = next;
    }
    if (was.admitted)
        was.admit(&was, 0);
}

const char **arena_strings(struct arena *arena, const char *const *strings)
{
    size_t count = 0;
    while (strings[count])
        count++;
    const char **copies = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; copies && i < count; i++)
        if (!(copies[i] = arena_string(arena, strings[i])))
            return NULL;
    return copies;
}
