#include "index/verify.h"

#include "base/each.h"

struct verification {
    const struct block *blocks;
    const struct input *input;
};

static int verify_block(void *context, uint64_t number, struct arena *scratch, struct error *err)
{
    const struct verification *check = context;
    struct text bytes;
    return block_read(&check->blocks[number], check->input, scratch, &bytes, err);
}

int verify_blocks(const struct block *blocks, uint64_t count, const struct input *input,
                  struct job *job, struct error *err)
{
    return job_each(job, count, input_is_sequential(input), verify_block,
                    &(struct verification){blocks, input}, err);
}
