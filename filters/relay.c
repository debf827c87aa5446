#include "filters/relay.h"

#include "base/util.h"

enum { ROUND_BYTES = 4 << 20, SHARE_OF_BUDGET = 32 };

int relay_pack(const struct record_shape *shape, const uint32_t *from, struct task *task,
               struct error *err)
{
    const uint32_t count = task->batch.count;
    struct text *records;
    int rc = records_of_batch(shape, from, &task->batch, &records, err);
    if (rc)
        return rc;
    size_t at = sizeof(struct relay_chunk) + count * sizeof(struct relay_row), size = at;
    for (uint32_t i = 0; i < count; i++)
        size += records[i].len;
    struct relay_chunk *chunk = (void *)buf_reserve(&task->output, size);
    if (!chunk)
        return fail_memory(err);
    chunk->count = count;
    for (uint32_t i = 0; i < count; at += records[i++].len) {
        chunk->rows[i] = (struct relay_row){.offset = at};
        text_copy_padded((char *)chunk + at, records[i]);
    }
    task->output.len = size;
    return 0;
}

static int take_chunk(struct stage *stage, struct task *task, struct error *err)
{
    struct relay *relay = CONTAINER_OF(stage, struct relay, stage);
    const uint64_t round = MIN(ROUND_BYTES, relay->memory->limit / SHARE_OF_BUDGET);
    if (!buf_reserve(&relay->chunks, sizeof task->output))
        return fail_memory(err);
    buf_add(&relay->chunks, &task->output, sizeof task->output);
    budget_force(relay->memory, task->output.capacity);
    relay->bytes += task->output.capacity;
    task->output = (struct buf){0};
    task->batch.count = 0;
    if (relay->bytes >= round)
        relay->input->pause_at = 1;
    relay->input->is_full = relay->bytes >= 2 * round;
    return 0;
}

static void empty(void *object)
{
    struct relay *relay = object;
    for (size_t i = 0; i < relay->chunks.len / sizeof(struct buf); i++)
        buf_free((struct buf *)relay->chunks.data + i);
    buf_free(&relay->chunks);
    budget_give(relay->memory, relay->bytes);
    relay->bytes = 0;
}

int relay_open(struct relay *relay, struct plan *plan, struct pipeline *input, struct error *err)
{
    *relay = (struct relay){{.run = take_chunk, .ordered = true},
                            input,
                            .memory = &engine_share(plan->engine, plan->reader->uid)->memory};
    pipeline_add_stage(input, &relay->stage);
    return arena_defer(&plan->arena, empty, relay, err);
}

int relay_run(struct relay *relay, struct job *job, enum supply *supply, struct error *err)
{
    int rc;
    empty(relay);
    do
        rc = pipeline_run(relay->input, job, err);
    while (!rc && !relay->bytes && !relay->input->ended && !relay->input->waits);
    *supply = relay->bytes ? SUPPLY_READY : relay->input->waits ? SUPPLY_WAIT : SUPPLY_ENDED;
    return relay->bytes ? 0 : rc; /* the pipeline gives its error again */
}
