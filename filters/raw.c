/* The source that reads a raw object. Its batches have no columns, only output. */
#include "base/util.h"
#include "filters/stages.h"
#include "gate/scan.h"

struct raw_object {
    struct source source;
    struct object *object;
    uint64_t next, count;
};

static struct raw_object *raw_of(struct source *source)
{
    return CONTAINER_OF(source, struct raw_object, source);
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct raw_object *raw = raw_of(source);
    *supply = raw->next < raw->count ? SUPPLY_READY : SUPPLY_ENDED;
    return *supply == SUPPLY_READY ? 0 : object_verify(raw->object, job, err);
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
    int rc = object_read(raw_of(source)->object, task->place.block, &task->output, err);
    return rc ? rc : pipeline_begin_batch(pipeline, task, 1, err);
}

int raw_open(struct plan *plan, struct table_entry *entry, struct pipeline **pipeline,
             struct error *err)
{
    struct raw_object *raw = ARENA_NEW(&plan->arena, struct raw_object, 1);
    if (!raw)
        return fail_memory(err);
    raw->source = (struct source){.refill = refill, .claim = claim, .fill = fill, .replays = true};
    int rc = object_open(plan->engine, plan->reader, entry, &plan->arena, &raw->object, &raw->count,
                         err);
    if (!rc && !(rc = pipeline_open(&plan->arena, NULL, &raw->source, 0, pipeline, err)))
        (*pipeline)->is_raw = true;
    return rc;
}
