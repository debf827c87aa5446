#include "index/verify.h"

struct verification {
    const struct block *blocks;
    uint64_t count;
    const struct input *input;
    struct job *job;
    atomic_ullong next;
    atomic_bool failed;
    struct error *err;
};

static bool verify_step(void *context, struct arena *scratch)
{
    struct verification *check = context;
    uint64_t number = check->next++;
    if (number >= check->count)
        return false;
    struct error err;
    char *data;
    int rc = job_check(check->job, &err);
    if (!rc)
        rc = block_read(&check->blocks[number], check->input, scratch, &data, &err);
    if (rc && !atomic_exchange(&check->failed, true))
        *check->err = err;
    return rc == 0;
}

int verify_blocks(const struct block *blocks, uint64_t count, const struct input *input,
                  struct job *job, struct error *err)
{
    struct verification check = {
        .blocks = blocks, .count = count, .input = input, .job = job, .err = err};
    job_spread(job, verify_step, &check);
    return check.failed ? err->code : 0;
}
