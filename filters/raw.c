/* The source that reads a raw object. Its batches have no columns, only output. A checksum is kept
 * for each, so that what is read again is of the same version, or an error. */
#include <unistd.h>

#include "base/util.h"
#include "filters/stages.h"
#include "formats/csv/cutter.h"
#include "index/table.h"

struct raw_object {
    struct source source;
    struct input input;
    struct stamp stamp;
    struct block *blocks; /* one has no length until it is first read */
    uint64_t next, count;
};

static struct raw_object *raw_of(struct source *source)
{
    return CONTAINER_OF(source, struct raw_object, source);
}

/* If the file was written meanwhile, what was read is one version only if it all still stands. */
static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct raw_object *raw = raw_of(source);
    if ((*supply = raw->next < raw->count ? SUPPLY_READY : SUPPLY_ENDED) == SUPPLY_READY)
        return 0;
    struct stamp now;
    int rc = input_stamp(&raw->input, &now, err);
    return rc || stamp_equal(&now, &raw->stamp)
               ? rc
               : verify_blocks(raw->blocks, raw->count, &raw->input, job, err);
}

static bool claim(struct source *source, struct task *task)
{
    struct raw_object *raw = raw_of(source);
    task->place.block = raw->next;
    return raw->next < raw->count && ++raw->next;
}

static int fill(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err)
{
    struct raw_object *raw = raw_of(source);
    struct block *block = &raw->blocks[task->place.block];
    uint64_t offset = task->place.block * BLOCK_BYTES;
    uint32_t len = (uint32_t)MIN(raw->stamp.size - offset, BLOCK_BYTES);
    char *bytes = buf_reserve(&task->output, len);
    int rc = bytes ? input_read_file(&raw->input, offset, len, bytes, err) : fail_memory(err);
    if (rc)
        return rc;
    uint64_t checksum = block_checksum(bytes, task->output.len = len);
    if (block->len == 0)
        *block = (struct block){offset, checksum, .len = len};
    return block->checksum == checksum ? pipeline_begin_batch(pipeline, task, 1, err)
                                       : fail_changed(err);
}

static void close_raw(void *object)
{
    close(((struct raw_object *)object)->input.fd);
}

int raw_open(struct plan *plan, struct table_entry *entry, struct pipeline **pipeline,
             struct error *err)
{
    struct raw_object *raw = ARENA_NEW(&plan->arena, struct raw_object, 1);
    if (!raw)
        return fail_memory(err);
    raw->source = (struct source){.refill = refill, .claim = claim, .fill = fill, .replays = true};
    raw->input.metrics = &plan->engine->metrics;
    int rc = catalog_open(plan->reader, entry, &raw->input.fd, err);
    if (rc || (rc = arena_defer(&plan->arena, close_raw, raw, err)) ||
        (rc = input_settled_stamp(&raw->input, &raw->stamp, err)))
        return rc;
    entry->stamp = raw->stamp;
    raw->input.size = raw->stamp.size;
    raw->count = (raw->stamp.size + BLOCK_BYTES - 1) / BLOCK_BYTES;
    if (!(raw->blocks = ARENA_NEW(&plan->arena, struct block, raw->count)))
        return fail_memory(err);
    if (!(rc = pipeline_open(&plan->arena, NULL, &raw->source, 0, pipeline, err)))
        (*pipeline)->is_raw = true;
    return rc;
}
