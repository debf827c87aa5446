/* `offset` and `limit`: a run of rows, by their count. */
#include "base/util.h"
#include "filters/stages.h"

struct slice {
    struct stage stage;
    uint64_t first, end;
};

static int cut(struct stage *stage, struct task *task, struct error *err)
{
    (void)err;
    const struct slice *slice = CONTAINER_OF(stage, struct slice, stage);
    struct batch *batch = &task->batch;
    uint64_t first = MIN(slice->first - MIN(slice->first, task->ordinal), batch->count);
    uint64_t end = MIN(slice->end - MIN(slice->end, task->ordinal), batch->count);
    batch->rows += first;
    batch->count = (uint32_t)(end - first);
    return 0;
}

int slice_add(struct pipeline *pipeline, uint64_t offset, uint64_t limit, struct error *err)
{
    if (offset == 0 && limit == UINT64_MAX)
        return 0;
    struct slice *slice = ARENA_NEW(pipeline->arena, struct slice, 1);
    if (!slice)
        return fail_memory(err);
    slice->stage.run = cut;
    slice->first = offset;
    slice->end = offset + MIN(limit, UINT64_MAX - offset);
    int rc = pipeline_add_counter(pipeline, limit ? slice->end : 0, err);
    if (!rc)
        pipeline_add_stage(pipeline, &slice->stage);
    return rc;
}
