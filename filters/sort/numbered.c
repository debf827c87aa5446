/* In a payload, each record comes after a word: the distance to the next word, or 0 for none. */
#include "filters/sort/numbered.h"

#include "base/util.h"
#include "base/word.h"
#include "filters/record.h"

enum { MOST_RUN_ROWS = 16, MOST_RUN_BYTES = 4096 };

struct numbering {
    struct stage stage;
    uint32_t slot;
};

static int number_rows(struct stage *stage, struct task *task, struct error *err)
{
    struct batch *batch = &task->batch;
    struct cell *cells = batch_array(batch, sizeof *cells);
    uint64_t *numbers = arena_alloc(batch->arena, batch->count * sizeof *numbers);
    if (!cells || !numbers)
        return fail_memory(err);
    for (uint32_t i = 0; i < batch->count; i++) {
        numbers[i] = htole64(task->ordinal + i);
        cells[batch->rows[i]] = (struct cell){(const char *)&numbers[i], sizeof *numbers, 0};
    }
    batch->columns[CONTAINER_OF(stage, struct numbering, stage)->slot].cells = cells;
    return 0;
}

int numbered_add(struct pipeline *rows, uint32_t *slot, struct error *err)
{
    struct numbering *numbering = ARENA_NEW(rows->arena, struct numbering, 1);
    if (!numbering)
        return fail_memory(err);
    numbering->stage.run = number_rows;
    int rc = pipeline_add_counter(rows, UINT64_MAX, err);
    pipeline_add_stage(rows, &numbering->stage);
    if (!rc)
        rc = pipeline_add_slot(rows, &RECORD_PRODUCER, &numbering->slot, err);
    *slot = numbering->slot;
    return rc;
}

/* How many rows, from the first, have keys that go on by `step`. */
static uint32_t run_length(const uint64_t *keys, const struct text *records, uint32_t most,
                           int step)
{
    size_t bytes = records[0].len;
    uint32_t count = 1;
    while (count < most && keys[count] - keys[count - 1] == (uint64_t)step &&
           (bytes += records[count].len) <= MOST_RUN_BYTES)
        count++;
    return count;
}

static char *put_run(const struct text *record, uint32_t count, int step, char *out)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct text *next = record + (ptrdiff_t)i * step;
        const uint32_t distance = i + 1 < count ? (uint32_t)(sizeof distance + next->len) : 0;
        out = mempcpy(out, &distance, sizeof distance);
        text_copy_padded(out, *next);
        out += next->len;
    }
    return out;
}

int numbered_pack(struct batch *batch, uint32_t slot, bool descends, const struct text *records,
                  struct sort_entry **made, uint32_t *count, struct error *err)
{
    uint64_t *keys = arena_alloc(batch->arena, batch->count * sizeof *keys);
    struct sort_entry *entries = *made = arena_alloc(batch->arena, batch->count * sizeof *entries);
    size_t size = 0;
    for (uint32_t i = 0; keys && i < batch->count; i++) {
        keys[i] = word_at(batch->columns[slot].cells[batch->rows[i]].text) ^ -(uint64_t)descends;
        size += sizeof(uint32_t) + records[i].len;
    }
    int rc = batch_grow(batch, size, err);
    if (rc)
        return rc;
    char *out = arena_alloc(batch->arena, size);
    if (!keys || !entries || !out)
        return fail_memory(err);
    *count = 0;
    for (uint32_t i = 0, len; i < batch->count; i += len) {
        const int step = i + 1 < batch->count && keys[i + 1] < keys[i] ? -1 : 1;
        len = run_length(keys + i, records + i, MIN(batch->count - i, MOST_RUN_ROWS), step);
        const uint32_t first = step > 0 ? i : i + len - 1;
        const char *start = out;
        out = put_run(&records[first], len, step, out);
        keys[first] = htobe64(keys[first]);
        entries[(*count)++] = (struct sort_entry){{(const char *)&keys[first], sizeof *keys},
                                                  {start, (size_t)(out - start)}};
    }
    return 0;
}

int numbered_unpack(struct arena *arena, const char ***payloads, uint32_t *count, struct error *err)
{
    const char **records = arena_alloc(arena, (size_t)*count * MOST_RUN_ROWS * sizeof *records);
    uint32_t found = 0;
    for (uint32_t i = 0; records && i < *count; i++) {
        uint32_t distance = 1;
        for (const char *at = (*payloads)[i]; distance; at += distance) {
            memcpy(&distance, at, sizeof distance);
            records[found++] = at + sizeof distance;
        }
    }
    *payloads = records;
    *count = found;
    return records ? 0 : fail_memory(err);
}
