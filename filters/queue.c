#include "filters/queue.h"

#include "base/limits.h"
#include "base/util.h"
#include "filters/types.h"

enum { CHUNK_BYTES = 96 << 10, SHARE_OF_BUDGET = 8 };

static struct queue_chunk *chunk_at(const struct queue *queue, size_t number)
{
    return (struct queue_chunk *)queue->chunks.data + number;
}

static size_t chunk_count(const struct queue *queue)
{
    return queue->chunks.len / sizeof(struct queue_chunk);
}

int queue_add(struct queue *queue, const struct cell *cells, const label_id *labels,
              label_id row_label, struct error *err)
{
    size_t size = record_size(&queue->shape, cells), text = 0;
    for (uint32_t c = 0; size > MAX_ROW_BYTES && c < queue->shape.count; c++)
        text += cells[c].len;
    if (text > MAX_ROW_BYTES)
        return fail(err, E2BIG, "a row is limited to %d MiB", MAX_ROW_BYTES >> 20);
    char *room = buf_reserve(&queue->open, size);
    if (!room)
        return fail_memory(err);
    record_put(&queue->shape, cells, labels, row_label, room);
    queue->open.len += size;
    queue->open_rows++;
    queue->bytes += size;
    queue->is_full = queue->bytes > queue->share->disk.budget.limit / SHARE_OF_BUDGET;
    return queue->open.len < CHUNK_BYTES ? 0 : queue_seal(queue, err);
}

int queue_add_records(struct queue *queue, struct buf *records, uint32_t rows, struct error *err)
{
    int rc = queue_seal(queue, err);
    if (rc)
        return rc;
    const struct buf spare = queue->open;
    queue->open = *records;
    *records = spare;
    queue->open_rows = rows;
    queue->bytes += queue->open.len;
    return queue_seal(queue, err);
}

int queue_seal(struct queue *queue, struct error *err)
{
    if (!queue->open_rows)
        return 0;
    if (!buf_reserve(&queue->chunks, sizeof(struct queue_chunk)))
        return fail_memory(err);
    struct budget *memory = &queue->share->memory;
    struct queue_chunk chunk = {.len = queue->open.len, .rows = queue->open_rows};
    size_t size = queue->open.capacity;
    int rc = 0;
    if (queue->charged + size <= memory->limit / SHARE_OF_BUDGET && budget_take(memory, size)) {
        queue->charged += size;
        chunk.bytes = queue->open;
        queue->open = (struct buf){0};
    } else {
        rc = spill_add(&queue->share->disk, &queue->spill, queue->open.data, chunk.len,
                       &chunk.offset, err);
    }
    queue->open.len = queue->open_rows = 0;
    if (!rc)
        buf_add(&queue->chunks, &chunk, sizeof chunk);
    return rc;
}

static bool claim(struct source *source, struct task *task)
{
    struct queue *queue = CONTAINER_OF(source, struct queue, source);
    if (queue->claimed == chunk_count(queue))
        return false;
    task->place.block = queue->claimed++;
    return true;
}

static int read_chunk(const struct queue *queue, const struct queue_chunk *chunk,
                      struct arena *arena, const char **bytes, struct error *err)
{
    if ((*bytes = chunk->bytes.data))
        return 0;
    char *room = arena_alloc(arena, chunk->len);
    *bytes = room;
    return room ? spill_read(queue->spill, chunk->offset, room, chunk->len, err) : fail_memory(err);
}

static int fill(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err)
{
    const struct queue *queue = CONTAINER_OF(source, struct queue, source);
    const struct queue_chunk *chunk = chunk_at(queue, task->place.block);
    struct arena *arena = task->batch.arena;
    const char **records = arena_alloc(arena, chunk->rows * sizeof *records);
    struct cell *cells = ARENA_NEW(arena, struct cell, queue->shape.count);
    label_id *labels = ARENA_NEW(arena, label_id, queue->shape.count), row_label;
    if (!records || !cells || !labels)
        return fail_memory(err);
    const char *next;
    int rc = read_chunk(queue, chunk, arena, &next, err);
    if (rc)
        return rc;
    for (uint32_t row = 0; row < chunk->rows; row++) {
        records[row] = next;
        if (!(next = record_get(&queue->shape, next, arena, cells, labels, &row_label)))
            return fail_memory(err);
    }
    return records_fill(&queue->shape, records, chunk->rows, pipeline, task, err);
}

void queue_empty(struct queue *queue)
{
    for (size_t i = 0; i < chunk_count(queue); i++)
        buf_free(&chunk_at(queue, i)->bytes);
    buf_free(&queue->chunks);
    buf_free(&queue->open);
    budget_give(&queue->share->memory, queue->charged);
    if (queue->spill)
        spill_close(queue->spill);
    *queue = (struct queue){queue->source, queue->share, .shape = queue->shape};
}

static void close_queue(void *queue)
{
    queue_empty(queue);
}

int queue_open(struct queue *queue, struct plan *plan, const struct schema *columns,
               struct pipeline **pipeline, struct error *err)
{
    queue->source = (struct source){queue->source.refill, claim, fill, .producer = RECORD_PRODUCER};
    queue->share = engine_share(plan->engine, plan->reader->uid);
    queue->shape.count = columns->count;
    int rc = arena_defer(&plan->arena, close_queue, queue, err);
    if (!rc)
        rc = pipeline_open(&plan->arena, plan->labels, &queue->source, columns->count, pipeline,
                           err);
    for (uint32_t c = 0; !rc && c < columns->count; c++)
        rc = schema_add_like(&(*pipeline)->schema, &plan->arena, &columns->fields[c], c, err);
    if (!rc)
        types_forget_origins(&(*pipeline)->schema); /* nothing but cells may cross a barrier */
    return rc;
}
