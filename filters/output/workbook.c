/* `format=xlsx`: the source that writes a workbook to a spill file, and then gives its bytes. */
#include <sys/stat.h>

#include "base/util.h"
#include "filters/output/store.h"
#include "filters/stages.h"
#include "formats/xlsx/write.h"

enum { PIECE_BYTES = 256 << 10, MARKUP_BYTES = 64 };

struct workbook_output {
    struct source source;
    struct plan *plan;
    struct row_store *store;
    struct schema columns;
    bool has_header;
    struct profile *profiles;
    uint64_t rows;
    struct spill *file;
    uint64_t next, size;
};

static struct workbook_output *output_of(struct source *source)
{
    return CONTAINER_OF(source, struct workbook_output, source);
}

static int take_segment(void *context, uint64_t segment, uint32_t rows,
                        const struct profile *profiles, struct job *job, struct error *err)
{
    (void)segment, (void)job;
    struct workbook_output *output = context;
    for (uint32_t c = 0; c < output->columns.count; c++)
        profile_merge(&output->profiles[c], &profiles[c]);
    if ((output->rows += rows) + output->has_header <= WORKBOOK_ROWS)
        return 0;
    return fail(err, E2BIG, "a sheet holds 1,048,576 rows; use limit, part or format=parquet");
}

static int write_segment(const struct workbook_output *output, uint64_t segment,
                         struct batch *batch, struct workbook_writer *writer, struct error *err)
{
    const struct schema *columns = &output->columns;
    struct cell *cells = ARENA_NEW(batch->arena, struct cell, columns->count);
    int rc = cells ? row_store_read(output->store, segment, batch, err) : fail_memory(err);
    for (uint32_t c = 0; !rc && c < columns->count; c++)
        rc = batch_column(batch, columns->fields[c].slot, &(const struct column *){0}, err);
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        for (uint32_t c = 0; c < columns->count; c++)
            cells[c] = batch->columns[columns->fields[c].slot].cells[batch->rows[i]];
        rc = workbook_add_row(writer, cells, err);
    }
    return rc;
}

static int write_workbook(struct workbook_output *output, uint64_t segments, struct job *job,
                          struct error *err)
{
    struct arena scratch = job_scratch(job);
    struct workbook_writer *writer;
    int rc = workbook_begin(spill_fd(output->file), site_index_path(output->plan->engine->site),
                            &output->columns, output->has_header, &writer, err);
    for (uint64_t segment = 0; !rc && segment < segments; segment++, arena_reset(&scratch))
        if (!(rc = job_yield(job, err)))
            rc = write_segment(output, segment, &(struct batch){.job = job, .arena = &scratch},
                               writer, err);
    arena_free(&scratch);
    job_leave(job); /* the library packs the sheet in one long call */
    rc = workbook_end(writer, rc, err);
    job_enter(job);
    return rc;
}

/* The spill file is first as large as the library's own files will be, to pay for them. */
static int make_file(struct workbook_output *output, struct job *job, struct error *err)
{
    uint64_t segments, unpacked = 0;
    struct stat status;
    int rc = row_store_fill(output->store, job, &segments, err);
    if (rc || (rc = row_store_survey(output->store, job, take_segment, output, err)))
        return rc;
    for (uint32_t c = 0; c < output->columns.count; c++) {
        const struct profile *profile = &output->profiles[c];
        output->columns.fields[c].type = profile_type(profile, output->columns.fields[c].type);
        unpacked += profile->bytes + profile->values * MARKUP_BYTES;
    }
    if ((rc = spill_open(&engine_share(output->plan->engine, job->user)->disk, &output->file,
                         err)) ||
        (rc = spill_resize(output->file, 2 * unpacked, err)) ||
        (rc = write_workbook(output, segments, job, err)))
        return rc;
    if (fstat(spill_fd(output->file), &status) != 0)
        return fail_system(err, "cannot examine the workbook");
    return spill_resize(output->file, output->size = (uint64_t)status.st_size, err);
}

static int refill(struct source *source, struct job *job, enum supply *supply, struct error *err)
{
    struct workbook_output *output = output_of(source);
    *supply = output->file ? SUPPLY_ENDED : SUPPLY_READY;
    return output->file ? 0 : make_file(output, job, err);
}

static bool claim(struct source *source, struct task *task)
{
    struct workbook_output *output = output_of(source);
    task->place.block = output->next;
    output->next += PIECE_BYTES;
    return task->place.block < output->size;
}

static int fill(struct source *source, const struct pipeline *pipeline, struct task *task,
                struct error *err)
{
    const struct workbook_output *output = output_of(source);
    const size_t len = MIN(PIECE_BYTES, output->size - task->place.block);
    char *room = buf_reserve(&task->output, len);
    int rc = room ? spill_read(output->file, task->place.block, room, len, err) : fail_memory(err);
    task->output.len = rc ? 0 : len;
    return rc ? rc : pipeline_begin_batch(pipeline, task, 1, err);
}

static void close_output(void *output)
{
    spill_close(((struct workbook_output *)output)->file);
}

int workbook_add(struct plan *plan, bool has_header, struct pipeline **pipeline, struct error *err)
{
    struct workbook_output *output = ARENA_NEW(&plan->arena, struct workbook_output, 1);
    if (!output)
        return fail_memory(err);
    *output = (struct workbook_output){
        .source = {.refill = refill, .claim = claim, .fill = fill},
        .plan = plan,
        .has_header = has_header,
        .profiles = ARENA_NEW(&plan->arena, struct profile, (*pipeline)->schema.count)};
    /* One row too many is enough to tell, and spares keeping the rest. */
    int rc = output->profiles ? slice_add(*pipeline, 0, WORKBOOK_ROWS + 1, err) : fail_memory(err);
    if (rc || (rc = row_store_open(plan, *pipeline, &output->store, err)))
        return rc;
    output->columns = row_store_columns(output->store);
    if ((rc = schema_copy(&output->columns, &plan->arena, err)) ||
        (rc = arena_defer(&plan->arena, close_output, output, err)))
        return rc;
    return pipeline_open(&plan->arena, NULL, &output->source, 0, pipeline, err);
}
