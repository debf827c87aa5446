/* A flow that runs only while its reader asks for more, so a slow reader costs a few blocks.
 *
 * Where a batch ends depends on hidden cells. So if there may be any, bytes are handed over in
 * portions whose sizes are fixed beforehand, and the length of a read tells nothing. */
#include "filters/stream.h"

#include "base/util.h"
#include "index/input.h"

enum { FIRST_PORTION = 512, LARGEST_PORTION = 1 << 20 };
/* How long bytes that are ready wait for company, where nothing is hidden. */
#define PATIENCE (5 * MILLISECOND)

struct stream {
    struct plan *plan;
    struct stage sink;
    struct buf ready;
    size_t portion;
    int64_t hand_over_at;
};

static int take_output(struct stage *stage, struct pass *pass, struct error *err)
{
    struct stream *stream = CONTAINER_OF(stage, struct stream, sink);
    buf_add(&stream->ready, pass->output.data, pass->output.len);
    if (stream->ready.len >= stream->portion)
        stream->plan->flow->pause_at = 1;
    else if (!stream->plan->hides)
        stream->plan->flow->pause_at = stream->hand_over_at;
    return buf_check(&stream->ready, err);
}

int stream_make(struct plan *plan, struct stream **made, struct error *err)
{
    struct stream *stream = *made = ARENA_NEW(&plan->arena, struct stream, 1);
    if (!stream) {
        plan_close(plan);
        return fail_memory(err);
    }
    stream->plan = plan;
    stream->portion = FIRST_PORTION;
    stream->sink.run = take_output;
    stream->sink.ordered = true;
    flow_add_stage(plan->flow, &stream->sink);
    return 0;
}

static int hand_over(struct buf *from, size_t len, struct buf *bytes, struct error *err)
{
    if (bytes->len == 0 && len == from->len && !from->failed) {
        struct buf emptied = *bytes;
        *bytes = *from;
        *from = emptied;
        return 0;
    }
    buf_add(bytes, from->data, len);
    buf_consume(from, len);
    return buf_check(bytes, err);
}

int stream_read(struct stream *stream, struct job *job, struct buf *bytes, struct error *err)
{
    struct plan *plan = stream->plan;
    if (plan->head.len)
        return hand_over(&plan->head, plan->head.len, bytes, err);
    stream->hand_over_at = clock_now() + PATIENCE;
    int rc = stream->ready.len < stream->portion ? flow_run(plan->flow, job, err) : 0;
    if (stream->ready.len == 0) /* else the flow gives its error again at a later call */
        return input_errno(rc, err);
    size_t len = plan->hides ? MIN(stream->ready.len, stream->portion) : stream->ready.len;
    stream->portion = MIN(4 * stream->portion, LARGEST_PORTION);
    return hand_over(&stream->ready, len, bytes, err);
}

void stream_take_notes(struct stream *stream, struct buf *lines)
{
    buf_add(lines, stream->plan->notes.data, stream->plan->notes.len);
    stream->plan->notes.len = 0;
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    buf_free(&stream->ready);
    plan_close(stream->plan);
}
