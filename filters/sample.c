/* `sample`, `seed` and `every`. A row is chosen by its number among the rows that have come this
 * far, so neither hidden rows nor the borders of batches have a say.
 *
 * Which rows a seed chooses is promised to stay as it is. */
#include <math.h>

#include "base/util.h"
#include "filters/stages.h"

struct sample_stage {
    struct stage stage;
    uint64_t start;
    uint64_t below; /* of 2^53 */
    uint64_t every; /* or 0 */
};

/* A step of SplitMix64. */
static uint64_t mix(uint64_t state)
{
    state += UINT64_C(0x9E3779B97F4A7C15);
    state = (state ^ state >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    state = (state ^ state >> 27) * UINT64_C(0x94D049BB133111EB);
    return state ^ state >> 31;
}

static int choose(struct stage *stage, struct task *task, struct error *err)
{
    (void)err;
    const struct sample_stage *sample = CONTAINER_OF(stage, struct sample_stage, stage);
    struct batch *batch = &task->batch;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        uint64_t number = task->ordinal + i;
        batch->rows[kept] = batch->rows[i];
        kept += sample->every ? (number + 1) % sample->every == 0
                              : mix(sample->start + number) >> 11 < sample->below;
    }
    batch->count = kept;
    return 0;
}

static int add(struct pipeline *pipeline, struct sample_stage settings, struct error *err)
{
    struct sample_stage *sample = ARENA_NEW(pipeline->arena, struct sample_stage, 1);
    if (!sample)
        return fail_memory(err);
    *sample = settings;
    sample->stage.run = choose;
    int rc = pipeline_add_counter(pipeline, UINT64_MAX, err);
    if (!rc)
        pipeline_add_stage(pipeline, &sample->stage);
    return rc;
}

int sample_add(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
               struct error *err)
{
    (void)plan;
    if (node->kind == PLAN_EVERY)
        return add(*pipeline, (struct sample_stage){.every = node->every}, err);
    uint64_t below = (uint64_t)ceil(node->sample.share * 0x1p53);
    return add(*pipeline, (struct sample_stage){.start = mix(node->sample.seed), .below = below},
               err);
}
