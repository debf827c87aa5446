/* Memory for groups, freed all at once. It grows in small steps, unlike an arena, since all of it
 * is charged to a budget. All zeros is an empty heap.
 *
 * A failed allocation is remembered, so a loop may pass over a NULL and ask `failed` once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct heap {
    struct heap_chunk *chunks;
    char *next;
    size_t left;
    size_t size; /* of all chunks */
    bool failed;
};

static inline size_t whole_words(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

bool heap_grow(struct heap *heap, size_t least);
void heap_free(struct heap *heap);

/* At least one byte, aligned to 8, with PADDING. */
static inline void *heap_alloc(struct heap *heap, size_t size)
{
    size = whole_words(size);
    if (size > heap->left && !heap_grow(heap, size))
        return NULL;
    heap->next += size;
    heap->left -= size;
    return heap->next - size;
}
