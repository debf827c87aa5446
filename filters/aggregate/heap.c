#include "filters/aggregate/heap.h"

#include <stdlib.h>

#include "base/util.h"

enum { SMALLEST_CHUNK = 256, LARGEST_STEP = 32 << 10 };

struct heap_chunk {
    struct heap_chunk *next;
    char bytes[];
};

bool heap_grow(struct heap *heap, size_t least)
{
    size_t size = MAX(least, MAX(SMALLEST_CHUNK, MIN(heap->size, LARGEST_STEP)));
    struct heap_chunk *chunk = malloc(sizeof *chunk + size + PADDING);
    if (!chunk) {
        heap->failed = true;
        return false;
    }
    chunk->next = heap->chunks;
    *heap = (struct heap){chunk, chunk->bytes, size, heap->size + size, heap->failed};
    return true;
}

void heap_free(struct heap *heap)
{
    for (struct heap_chunk *chunk = heap->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    *heap = (struct heap){0};
}
