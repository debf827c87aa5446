/* The last stage but one: turns a batch into the bytes of the view. */
#include "base/limits.h"
#include "base/quoting.h"
#include "base/util.h"
#include "filters/scan.h"
#include "filters/stages.h"
#include "formats/writers.h"

struct text_writer {
    struct stage stage;
    struct schema schema;
    enum query_format format;
    struct text *keys; /* of jsonl */
    size_t row_bytes;  /* about what a row takes beside its cells */
    char separator;
    bool is_lines; /* no header and no quotes */
};

static inline char *put_bare(char *out, struct cell cell)
{
    return text_copy_padded(out, cell_text(cell));
}

/* Takes at most twice the cell's length, and two. */
static char *put_with_care(char *out, struct cell cell, char separator)
{
    if (!cell_needs_quotes(cell, separator))
        return put_bare(out, cell);
    *out++ = '"';
    for (const char *quote; (quote = memchr(cell.text, '"', cell.len));) {
        uint32_t run = (uint32_t)(quote + 1 - cell.text);
        out = put_bare(out, (struct cell){cell.text, run, 0});
        *out++ = '"';
        cell = (struct cell){quote + 1, cell.len - run, 0};
    }
    out = put_bare(out, cell);
    *out++ = '"';
    return out;
}

static char *put_rows(char *out, const struct rows *chosen, char separator)
{
    const struct column *const *columns = chosen->columns;
    const uint32_t width = chosen->width, count = chosen->count, *rows = chosen->numbers;
    const uint32_t bare = CELL_SPAN | (separator == ',' ? CELL_BARE : 0);
    for (uint32_t i = 0; i < count; i++) {
        const char *start = out;
        const uint32_t row = rows[i];
        for (uint32_t c = 0; c < width; c++) {
            struct cell cell = columns[c]->cells[row];
            out = cell.flags & bare ? put_bare(out, cell) : put_with_care(out, cell, separator);
            *out++ = separator;
        }
        if (out == start + 1) { /* a blank line would be no row */
            out[-1] = out[0] = '"';
            out += 2;
        }
        out[-1] = '\n';
    }
    return out;
}

static char *put_lines(char *out, const struct cell *cells, const uint32_t *rows, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        out = put_bare(out, cells[rows[i]]);
        *out++ = '\n';
    }
    return out;
}

static size_t text_size(const struct rows *chosen)
{
    size_t bytes = 0;
    for (uint32_t c = 0; c < chosen->width; c++)
        for (uint32_t i = 0; i < chosen->count; i++)
            bytes += chosen->columns[c]->cells[chosen->numbers[i]].len;
    return bytes;
}

/* `bytes` is their text_size(). */
static int write_rows(const struct text_writer *writer, const struct rows *chosen, size_t bytes,
                      struct buf *output, struct error *err)
{
    if (writer->format == FORMAT_JSONL)
        return jsonl_write(writer->keys, chosen, output, err);
    if (writer->format == FORMAT_EXCEL)
        return excel_write(chosen, output, err);
    char *out = buf_reserve(output, 2 * bytes + 3 * (size_t)chosen->count * chosen->width);
    if (!out)
        return fail_memory(err);
    out = writer->is_lines
              ? put_lines(out, chosen->columns[0]->cells, chosen->numbers, chosen->count)
              : put_rows(out, chosen, writer->separator);
    output->len = (size_t)(out - output->data);
    return 0;
}

/* As task_columns(), but neighbours that can be copied from the source at once are one column. */
static int choose_spans(const struct text_writer *writer, struct task *task, struct rows *chosen,
                        struct error *err)
{
    struct batch *batch = &task->batch;
    const struct column **columns =
        ARENA_NEW(batch->arena, const struct column *, writer->schema.count);
    int rc = columns ? 0 : fail_memory(err);
    uint32_t width = 0;
    for (uint32_t at = 0; !rc && at < writer->schema.count;) {
        struct schema run = {writer->schema.fields + at, .count = writer->schema.count - at};
        const struct column **own;
        uint32_t taken;
        rc = scan_make_span(batch, &run, writer->separator, &columns[width], &taken, err);
        at += run.count = taken;
        if (rc || columns[width]) {
            width++;
        } else if (!(rc = task_columns(task, &run, &own, err))) {
            memcpy(columns + width, own, taken * sizeof(void *));
            width += taken;
        }
    }
    *chosen = (struct rows){columns, width, batch->rows, batch->count};
    return rc;
}

static int choose_cells(const struct text_writer *writer, struct task *task, struct rows *chosen,
                        struct error *err)
{
    const struct column **columns;
    int rc = task_columns(task, &writer->schema, &columns, err);
    *chosen = (struct rows){columns, writer->schema.count, task->batch.rows, task->batch.count};
    return rc;
}

/* The limit is on a row's own cells, since whether a batch has spans depends on hidden ones. */
static int write_batch(struct stage *stage, struct task *task, struct error *err)
{
    const struct text_writer *writer = CONTAINER_OF(stage, struct text_writer, stage);
    struct batch *batch = &task->batch;
    bool has_spans =
        writer->format != FORMAT_JSONL && writer->format != FORMAT_EXCEL && !batch->sealed;
    struct rows chosen;
    int rc = (has_spans ? choose_spans : choose_cells)(writer, task, &chosen, err);
    if (rc)
        return rc;
    size_t bytes = text_size(&chosen);
    if (chosen.count == 1 && bytes > MAX_ROW_BYTES && has_spans) {
        if ((rc = choose_cells(writer, task, &chosen, err)))
            return rc;
        bytes = text_size(&chosen);
    }
    if (chosen.count == 1 && bytes > MAX_ROW_BYTES) {
        task_fault(task, 0,
                   &(struct fault){E2BIG, .message = "a row of the view is longer than 16 MiB"});
        return 0;
    }
    rc = batch_grow(batch, bytes + chosen.count * writer->row_bytes, err);
    return rc ? rc : write_rows(writer, &chosen, bytes, &task->output, err);
}

static int write_header(const struct text_writer *writer, struct plan *plan, struct error *err)
{
    uint32_t width = writer->schema.count, row = 0;
    struct cell *cells = ARENA_NEW(&plan->arena, struct cell, width);
    struct column *columns = ARENA_NEW(&plan->arena, struct column, width);
    const struct column **list = ARENA_NEW(&plan->arena, const struct column *, width);
    if (!cells || !columns || !list)
        return fail_memory(err);
    for (uint32_t c = 0; c < width; c++) {
        const char *name = writer->schema.fields[c].name;
        cells[c] = (struct cell){name, (uint32_t)strlen(name), 0};
        columns[c].cells = &cells[c];
        list[c] = &columns[c];
    }
    const struct rows header = {list, width, &row, 1};
    return write_rows(writer, &header, text_size(&header), &plan->head, err);
}

static void explain(struct plan *plan, const struct text_writer *writer, const struct query *query)
{
    if (writer->is_lines) {
        plan_step(plan, "write plain lines");
        return;
    }
    if (writer->format == FORMAT_JSONL)
        buf_add_string(&plan->steps, "write JSON lines:");
    else
        buf_printf(&plan->steps,
                   "write %s%s %s a header:", writer->separator == ',' ? "CSV" : "TSV",
                   writer->format == FORMAT_EXCEL ? " for spreadsheets" : "",
                   query->no_header ? "without" : "with");
    for (uint32_t c = 0; c < writer->schema.count; c++)
        buf_printf(&plan->steps, "%s %s", c ? "," : "",
                   text_shown(text_of(writer->schema.fields[c].name)).string);
    buf_add_char(&plan->steps, '\n');
}

/* For a format that must know every row before its first byte. */
static int add_typed_file(struct plan *plan, const struct query *query, struct pipeline **rows,
                          struct error *err)
{
    const bool is_parquet = query->format == FORMAT_PARQUET;
    if (plan->request.target.follows)
        return fail(err, EINVAL, "follow cannot go with format=%s, which needs the last row first",
                    is_parquet ? "parquet" : "xlsx");
    plan_step(plan, "write %s, with a type for each column", is_parquet ? "Parquet" : "a workbook");
    return is_parquet ? parquet_add(plan, rows, err)
                      : workbook_add(plan, !query->no_header, rows, err);
}

int write_add(struct plan *plan, const struct plan_node *node, struct pipeline **rows,
              struct error *err)
{
    (void)node;
    struct pipeline *pipeline = *rows;
    if (pipeline->is_raw)
        return 0;
    const struct target *target =
        plan->request.written_as ? plan->request.written_as : plan->target;
    const struct query *query = &target->query;
    if (query->format == FORMAT_PARQUET || query->format == FORMAT_XLSX)
        return add_typed_file(plan, query, rows, err);
    if (query->format == FORMAT_JSONL && target->kind == TARGET_TABLE && !*target->keys)
        secure_keep_literals(scan_of_pipeline(pipeline)->secure);
    struct text_writer *writer = ARENA_NEW(pipeline->arena, struct text_writer, 1);
    if (!writer)
        return fail_memory(err);
    writer->stage.run = write_batch;
    writer->schema = pipeline->schema;
    writer->format = query->format;
    writer->separator = query->format == FORMAT_TSV ? '\t' : ',';
    if (query->format == FORMAT_DEFAULT && target->kind != TARGET_FOLDER)
        writer->separator = plain_separator(target->path);
    if (target->separator)
        writer->separator = target->separator;
    writer->is_lines = query->format == FORMAT_DEFAULT && pipeline->is_lines &&
                       pipeline->schema.count == 1 && pipeline->schema.fields[0].slot == 0 &&
                       (!target->view || !text_ends_with(text_of(target->path), ".csv"));
    for (uint32_t c = 0; c < pipeline->schema.count; c++) {
        const struct field *field = &pipeline->schema.fields[c];
        pipeline->used[field->slot] = true;
        writer->row_bytes += query->format == FORMAT_JSONL ? strlen(field->name) + 6 : 1;
    }
    pipeline_add_stage(pipeline, &writer->stage);
    pipeline->ended |= pipeline->schema.count == 0;
    if (query->explain)
        explain(plan, writer, query);
    if (writer->format == FORMAT_JSONL)
        return jsonl_keys(pipeline->arena, &pipeline->schema, &writer->keys, err);
    if (writer->format == FORMAT_EXCEL && pipeline->schema.count)
        buf_add_string(&plan->head, EXCEL_BOM);
    return query->no_header || writer->is_lines || pipeline->schema.count == 0
               ? 0
               : write_header(writer, plan, err);
}
