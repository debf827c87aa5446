/* A view with `auths`. It has a plan of its own, and only its finished cells cross over: no filter
 * goes in, and no error, note or step comes out. Those are for the owner's log. */
#include "base/util.h"
#include "filters/queue.h"
#include "filters/stages.h"
#include "filters/usage.h"

enum { ROUND_BYTES = 1 << 20 };

struct release {
    struct stage stage;
    struct plan *outer, *inner;
    struct release *next; /* of the outer plan */
    const char *path;
    struct queue queue;
    struct cell *cells;
};

static void log_lines(const struct release *release, struct buf *lines)
{
    char *text = (char *)buf_string(lines), *rest;
    for (char *line = lines->len ? strtok_r(text, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest))
        engine_log(release->outer->engine, release->path, line);
    lines->len = 0;
}

static int conceal(const struct release *release, int rc, struct job *job, struct error *err)
{
    if (release->inner)
        log_lines(release, &release->inner->notes);
    if (!rc || release->outer->reader->auths.holds_all || job_check(job, err))
        return rc ? err->code : 0;
    if (rc == SOURCE_CHANGED || rc == NO_HEADER_YET)
        return fail(err, rc, "the view's source is changing");
    engine_log(release->outer->engine, release->path, err->message);
    return fail(err, EIO, "the view cannot be served; its owner's log says why");
}

static int take_rows(struct stage *stage, struct task *task, struct error *err)
{
    struct release *release = CONTAINER_OF(stage, struct release, stage);
    struct pipeline *pipeline = release->inner->pipeline;
    const struct column **columns;
    int rc = task_columns(task, &pipeline->schema, &columns, err);
    struct batch *batch = &task->batch;
    for (; !rc && batch->count && !release->queue.is_full; batch->rows++, batch->count--) {
        for (uint32_t c = 0; c < pipeline->schema.count; c++)
            release->cells[c] = columns[c]->cells[*batch->rows];
        rc = queue_add(&release->queue, release->cells, NULL, 0, err);
    }
    pipeline->is_full = release->queue.is_full;
    if (release->queue.bytes >= ROUND_BYTES)
        pipeline->pause_at = 1;
    return rc;
}

int releases_renew(struct plan *plan, struct job *job, struct error *err)
{
    int rc = 0;
    for (struct release *release = plan->releases; !rc && release; release = release->next)
        rc = conceal(release, clearance_renew(release->inner, job, err), job, err);
    return rc;
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct release *release = CONTAINER_OF(source, struct release, queue.source);
    struct pipeline *pipeline = release->inner->pipeline;
    queue_empty(&release->queue);
    reader_release(release->inner->latest);
    release->inner->latest = reader_hold(release->outer->latest);
    int rc = pipeline_run(pipeline, job, err);
    *supply = release->queue.bytes ? SUPPLY_READY : pipeline->waits ? SUPPLY_WAIT : SUPPLY_ENDED;
    if (release->queue.bytes) /* the pipeline gives its error again */
        rc = queue_seal(&release->queue, err);
    return conceal(release, rc, job, err);
}

static void close_release(void *release)
{
    plan_close(((struct release *)release)->inner);
}

static int plan_inside(struct release *release, const struct plan_node *node, struct error *err)
{
    if (!node->branch_count)
        return (*err = *release->outer->target->secret_fault).code;
    int rc = plan_nest(release->outer, &release->inner, err);
    if (!rc && usage_traces(release->outer))
        release->inner->usage = NULL;
    if (rc || (rc = plan_wire(release->inner, node->branches[0], &release->inner->pipeline, err)))
        return rc;
    struct pipeline *pipeline = release->inner->pipeline;
    for (uint32_t c = 0; c < pipeline->schema.count; c++)
        pipeline->used[pipeline->schema.fields[c].slot] = true;
    pipeline_add_stage(pipeline, &release->stage);
    if (release->outer->request.target.query.explain)
        log_lines(release, &release->inner->steps);
    return 0;
}

int release_open(struct plan *plan, const struct plan_node *node, struct pipeline **pipeline,
                 struct error *err)
{
    struct release *release = ARENA_NEW(&plan->arena, struct release, 1);
    if (!release)
        return fail_memory(err);
    *release = (struct release){

        .stage = {.run = take_rows, .ordered = true},
        .outer = plan,
        .next = plan->releases,
        .queue.source.refill = refill,
        .path = plan->target->path};
    int rc = arena_defer(&plan->arena, close_release, release, err);
    if (rc || (rc = conceal(release, plan_inside(release, node, err), plan->job, err)))
        return rc;
    const struct schema *columns = &release->inner->pipeline->schema;
    plan->releases = release;
    if (!(release->cells = ARENA_NEW(&plan->arena, struct cell, columns->count)))
        return fail_memory(err);
    rc = queue_open(&release->queue, plan, columns, pipeline, err);
    if (!rc && columns->count == 1 && columns->fields[0].slot == 0)
        (*pipeline)->is_lines = release->inner->pipeline->is_lines;
    plan->hides = true;
    return rc;
}
