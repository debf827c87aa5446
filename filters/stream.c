/* A flow that runs only while its reader asks for more, so a slow reader costs a few blocks. */
#include "filters/stream.h"

#include "base/util.h"
#include "index/input.h"

/* The first bytes go out at once; later ones wait for company, up to this much or this long. */
enum { STREAM_BYTES = 1 << 20 };
#define STREAM_PATIENCE (5 * MILLISECOND)

struct stream {
    struct plan *plan;
    struct stage sink;
    struct buf *bytes; /* the caller's, during a read */
    size_t had;
    int64_t hand_over_at;
};

static int take_output(struct stage *stage, struct pass *pass, struct error *err)
{
    struct stream *stream = CONTAINER_OF(stage, struct stream, sink);
    buf_add(stream->bytes, pass->output.data, pass->output.len);
    if (stream->bytes->len - stream->had >= STREAM_BYTES)
        stream->plan->flow->pause_at = 1;
    else if (pass->output.len)
        stream->plan->flow->pause_at = stream->hand_over_at;
    return buf_check(stream->bytes, err);
}

int stream_make(struct plan *plan, struct stream **made, struct error *err)
{
    struct stream *stream = *made = ARENA_NEW(&plan->arena, struct stream, 1);
    if (!stream) {
        plan_close(plan);
        return fail_memory(err);
    }
    stream->plan = plan;
    stream->sink.run = take_output;
    stream->sink.ordered = true;
    flow_add_stage(plan->flow, &stream->sink);
    return 0;
}

int stream_read(struct stream *stream, struct job *job, struct buf *bytes, struct error *err)
{
    struct plan *plan = stream->plan;
    if (plan->head.len) {
        buf_add(bytes, plan->head.data, plan->head.len);
        buf_free(&plan->head);
        return buf_check(bytes, err);
    }
    stream->bytes = bytes;
    stream->had = bytes->len;
    stream->hand_over_at = stream->hand_over_at ? clock_now() + STREAM_PATIENCE : 1;
    int rc = flow_run(plan->flow, job, err);
    if (bytes->len > stream->had)
        return 0; /* the flow gives its error again at the next call */
    return rc == SOURCE_CHANGED ? (err->code = EIO) : rc;
}

void stream_take_notes(struct stream *stream, struct buf *lines)
{
    buf_add(lines, stream->plan->notes.data, stream->plan->notes.len);
    stream->plan->notes.len = 0;
}

void stream_close(struct stream *stream)
{
    if (stream)
        plan_close(stream->plan);
}
